"""noniid-data's side of the data benchmarks."""

import os
from time import perf_counter

import noniid_data as nd


def one_client(work: str) -> None:
    assert nd.load_partition("mnist", "dirichlet", 3).x.any()


def one_released_client(work: str) -> None:
    assert nd.load_partition("mnist", "dirichlet", 3, repo=f"{work}/release").x.any()


def one_csv_client(work: str, name: str) -> None:
    assert nd.load_partition(f"{work}/{name}.csv", "dirichlet", 3).x.any()


def all_clients(work: str, scheme: str, clients: int) -> float:
    started = perf_counter()
    shares = [
        (client.x, client.y) for client in nd.load_federation("mnist", scheme, num_clients=clients)
    ]
    assert sum(len(x) for x, _ in shares) == 60_000
    return perf_counter() - started


def labels_only(work: str, scheme: str, rows: int, classes: int, clients: int) -> float:
    from .fixtures import random_labels

    labels = random_labels(rows, classes)
    started = perf_counter()
    made = nd.partition(labels, scheme, num_clients=clients)
    assert sum(len(made.indices(client)) for client in range(clients)) == rows
    return perf_counter() - started


def skew(work: str, variant: str) -> float:
    from .fixtures import random_labels

    labels = random_labels(10**6, 10)
    started = perf_counter()
    federation = nd.load_federation((labels[:, None], labels), variant, num_clients=1000)
    assert sum(len(client.y) for client in federation) > 10**5
    return perf_counter() - started


def covariate(work: str, name: str) -> float:
    from .fixtures import arrays

    x, y = arrays(work, name)
    started = perf_counter()
    nd.partition(y, "covariate", features=x)
    return perf_counter() - started


def build(work: str) -> None:
    from noniid_data.publish import build

    build("mnist", f"{work}/ours", nd.PAPER_SCHEMES[:5])


def read(folder: str, name: str) -> None:
    assert all(client.x.any() for client in nd.load_federation(f"{folder}/{name}", "dirichlet"))


def frame(folder: str) -> float:
    import pandas as pd

    table = pd.read_parquet(f"{folder}/visits.parquet")
    started = perf_counter()
    assert all(client.x.any() for client in nd.load_federation(table, "dirichlet"))
    return perf_counter() - started


def use(folder: str, method: str, clients: str) -> float:
    """One method of a federation that is loaded, or of each of its clients."""
    path = f"{folder}/visits.parquet"
    federation = nd.load_federation(path, "dirichlet", num_clients=int(clients))
    if method.startswith("to_"):
        getattr(federation[0], method)()  # which imports the other library, off the clock
    started = perf_counter()
    if method == "plot":
        federation.plot(f"{folder}/out/plot.pdf")
    elif method == "pooled":
        assert federation.pooled().x.any()
    elif method == "stats":
        federation.stats()
    else:
        assert all(len(getattr(client, method)()[0]) for client in federation)
    return perf_counter() - started


def command(folder: str, *words: str) -> None:
    from noniid_data.cli import main

    os.chdir(folder)
    try:
        main(words)
    except SystemExit as ending:
        if ending.code:
            raise
