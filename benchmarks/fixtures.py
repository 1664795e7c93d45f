"""The inputs of the benchmarks, made once in a work folder, and every cache warmed."""

from pathlib import Path

import numpy as np


def prepare(work: str, cifar: str | None) -> None:
    import datasets
    import pandas as pd
    from PIL import Image

    from noniid_data import load_partition
    from noniid_data.publish import build

    folder = Path(work)
    for name, source in (("mnist", "mnist"), ("cifar10", cifar or "cifar10")):
        if not (folder / f"{name}.npz").exists():
            whole = load_partition(source, "iid", 0, num_clients=1)
            np.savez(folder / f"{name}.npz", x=whole.x, y=whole.y)
    if (folder / "release").exists():
        return
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(10))
    for split in ("train", "test"):  # in the form that the Hub's MNIST has
        whole = load_partition("mnist", "iid", 0, split, num_clients=1)
        columns = {"image": list(map(Image.fromarray, whole.x)), "label": whole.y}
        datasets.Dataset.from_dict(columns, features).to_parquet(
            folder / "hub" / f"{split}.parquet"
        )
    datasets.load_dataset(str(folder / "hub"))
    random = np.random.RandomState(0)
    for name, shape in (("table", (500_000, 20)), ("wide", (500, 10_000))):
        table = pd.DataFrame(random.randn(*shape).round(4)).add_prefix("x")
        table = table.assign(label=random.choice(list("abcdefghij"), len(table)))
        table.to_csv(folder / f"{name}.csv", index=False)
    build("mnist", folder / "release")
    datasets.load_dataset(str(folder / "release"), "dirichlet-client_3")


def arrays(work: str, name: str) -> tuple[np.ndarray, np.ndarray]:
    with np.load(Path(work) / f"{name}.npz") as saved:
        return saved["x"], saved["y"]


def random_labels(rows: int, classes: int) -> np.ndarray:
    return np.random.RandomState(0).randint(classes, size=rows)
