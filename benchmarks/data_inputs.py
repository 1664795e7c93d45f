"""Invented data in each form that users have it, for `data_features`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import dump_svmlight_file


def write_inputs(folder: str, scale: int) -> None:
    root, random = Path(folder), np.random.RandomState(0)
    if (root / "done").exists():
        return
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir(parents=True)
    visits = _visits(50_000 * scale, 1000 * scale, random)
    _write_tables(root, visits, sites=100 * scale)
    _write_images(root, 5000 * scale, random)
    _write_photographs(root / "photographs", 20 * scale, random)
    _write_splits(root, np.array_split(random.permutation(len(visits)), 100 * scale))
    (root / "done").touch()


def _visits(rows: int, wards: int, random: np.random.RandomState) -> pd.DataFrame:
    """Twelve measurements, an age, a category, a date, two identifiers and the label."""
    patients = random.randint(rows // 5, size=rows)
    table = pd.DataFrame(random.randn(rows, 12).round(4)).add_prefix("x")
    return table.assign(
        age=random.randint(18, 90, rows),
        blood=random.choice(["A", "B", "AB", "O"], rows),
        day=(np.datetime64("2020-01-01") + random.randint(2000, size=rows)).astype(str),
        patient_id=patients,
        ward=np.char.add("ward", (patients % wards).astype(str)),
        label=random.choice(list("abcdefghij"), rows),
    )


def _write_tables(root: Path, visits: pd.DataFrame, sites: int) -> None:
    visits.to_csv(root / "visits.csv", index=False)
    visits.to_csv(
        root / "visits.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1}
    )
    european = visits.assign(blood=visits.blood + ";+")
    european.to_csv(root / "european.csv", sep=";", decimal=",", index=False, lineterminator="\r\n")
    visits.to_csv(root / "visits.txt", sep=" ", index=False)
    visits.to_parquet(root / "visits.parquet")
    visits.to_json(root / "visits.jsonl", orient="records", lines=True)
    visits[: len(visits) // 10].to_excel(root / "visits.xlsx", index=False)
    (root / "sites").mkdir()
    for site in range(sites):
        visits[site::sites].to_csv(root / "sites" / f"site{site}.csv", index=False)

    x, y = visits.filter(regex=r"^x\d").to_numpy(), pd.factorize(visits.label)[0]
    np.savez(root / "visits.npz", x=x, y=y)
    dump_svmlight_file(x, y, str(root / "visits.libsvm"), zero_based=False)
    users = {
        f"u{user}": {"x": x[user::sites][:50].tolist(), "y": y[user::sites][:50].tolist()}
        for user in range(sites)
    }
    (root / "leaf.json").write_text(json.dumps({"users": list(users), "user_data": users}))


def _write_images(root: Path, count: int, random: np.random.RandomState) -> None:
    """Like digits, four pixels in five are black."""
    shape = count + count // 5, 28, 28
    x = random.randint(256, size=shape, dtype=np.uint8) * (random.rand(*shape) < 0.2)
    y = random.randint(10, size=len(x))
    np.savez(
        root / "images.npz",
        x_train=x[:count],
        y_train=y[:count],
        x_test=x[count:],
        y_test=y[count:],
    )

    names = [f"{number}.png" for number in range(count)]
    (root / "listed" / "files").mkdir(parents=True)
    pd.DataFrame({"file": names, "label": y[:count]}).to_csv(root / "listed/all.csv", index=False)
    for name, label, pixels in zip(names, y, x, strict=False):
        file = root / "pictures" / str(label) / name
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(file)
        (root / "listed" / "files" / name).hardlink_to(file)


def _write_splits(root: Path, shares: list[np.ndarray]) -> None:
    lists = {client: rows.tolist() for client, rows in enumerate(shares)}
    (root / "given.json").write_text(json.dumps(lists))
    (root / "nvflare").mkdir()
    for site, rows in enumerate(shares, 1):
        np.save(root / "nvflare" / f"site-{site}.npy", rows)


def _write_photographs(root: Path, count: int, random: np.random.RandomState) -> None:
    """JPEGs of 12 megapixels in two classes. All are links to one file, to spare the disk."""
    files = [root / ("elm", "oak")[number % 2] / f"{number}.jpg" for number in range(count)]
    for file in files[:2]:
        file.parent.mkdir(parents=True)
    coarse = random.randint(256, size=(300, 400, 3), dtype=np.uint8)
    Image.fromarray(coarse).resize((4000, 3000)).save(files[0])
    for file in files[1:]:
        file.hardlink_to(files[0])
