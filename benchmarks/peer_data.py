"""The same work by flwr-datasets, `datasets` and scikit-learn."""

import tempfile
from time import perf_counter
from typing import Any

import numpy as np

from .fixtures import arrays, random_labels

_SCHEMES = ("iid", "quantity", "label_quantity", "dirichlet", "pathological")


def _partitioner(scheme: str, clients: int) -> Any:
    from flwr_datasets import partitioner as theirs

    return {
        "iid": lambda: theirs.IidPartitioner(clients),
        "quantity": lambda: theirs.LinearPartitioner(clients),
        "label_quantity": lambda: theirs.PathologicalPartitioner(
            clients, "label", 2, "first-deterministic"
        ),
        "dirichlet": lambda: theirs.DirichletPartitioner(
            clients, "label", 0.5, min_partition_size=2
        ),
        "pathological": lambda: theirs.ShardPartitioner(
            clients, "label", num_shards_per_partition=2
        ),
    }[scheme]()


def _federated(work: str, **partitioners: Any) -> Any:
    from flwr_datasets import FederatedDataset

    return FederatedDataset(dataset=f"{work}/hub", partitioners=partitioners)


def one_client(work: str) -> None:
    share = _federated(work, train=_partitioner("dirichlet", 10)).load_partition(3)
    assert share.with_format("numpy")[:]["image"].any()


def one_released_client(work: str) -> None:
    import datasets

    share = datasets.load_dataset(f"{work}/release", "dirichlet-client_3", split="train")
    assert share.with_format("numpy")[:]["image"].any()


def one_csv_client(work: str, name: str) -> None:
    import datasets

    partitioner = _partitioner("dirichlet", 10)
    with tempfile.TemporaryDirectory() as cache:  # neither side has seen the file before
        partitioner.dataset = datasets.Dataset.from_csv(f"{work}/{name}.csv", cache_dir=cache)
        assert partitioner.load_partition(3).remove_columns("label").to_pandas().to_numpy().any()


def all_clients(work: str, scheme: str, clients: int) -> float:
    partitioner = _partitioner(scheme, clients)
    started = perf_counter()
    federated = _federated(work, train=partitioner)
    shares = [federated.load_partition(k).with_format("numpy")[:] for k in range(clients)]
    assert sum(len(share["label"]) for share in shares) > 50_000
    return perf_counter() - started


def labels_only(work: str, scheme: str, rows: int, classes: int, clients: int) -> float:
    import datasets

    partitioner = _partitioner(scheme, clients)
    partitioner.dataset = datasets.Dataset.from_dict({"label": random_labels(rows, classes)})
    started = perf_counter()
    partitioner.load_partition(0)  # which works out every client's rows
    return perf_counter() - started


def skew(work: str, variant: str) -> float:
    """flwr-datasets takes sizes and draws none, so they are drawn here, off the clock."""
    import datasets
    from flwr_datasets import partitioner as theirs

    weights = np.exp(np.random.RandomState(0).randn(1000) * ("size_skew" in variant))
    sizes = np.diff(np.rint(np.cumsum([0, *weights]) / weights.sum() * 10**6)).astype(int).tolist()
    if variant.startswith("client_dirichlet"):
        partitioner = theirs.InnerDirichletPartitioner(sizes, "label", 0.5)
    else:
        partitioner = theirs.SizePartitioner(sizes)
    partitioner.dataset = datasets.Dataset.from_dict({"label": random_labels(10**6, 10)})
    started = perf_counter()
    shares = map(partitioner.load_partition, range(1000))
    if "local_test" in variant:
        shares = (share.train_test_split(0.25, seed=0)["train"] for share in shares)
    assert sum(len(share.with_format("arrow")[:]["label"].to_numpy()) for share in shares) > 10**5
    return perf_counter() - started


def covariate(work: str, name: str) -> float:
    from sklearn.decomposition import PCA

    x, y = arrays(work, name)
    started = perf_counter()
    for label in np.unique(y):
        rows = x[y == label]
        np.argsort(PCA(2).fit_transform(rows.reshape(len(rows), -1))[:, 0])
    return perf_counter() - started


def build(work: str) -> None:
    for scheme in _SCHEMES:
        federated = _federated(work, train=_partitioner(scheme, 10), test=_partitioner(scheme, 10))
        for split in ("train", "test"):
            for client in range(10):
                path = f"{work}/theirs/{scheme}/{split}/client_{client}.parquet"
                federated.load_partition(client, split).to_parquet(path, batch_size=100)
