"""What every catalogue entry must satisfy. A new file format needs a writer in STAND_INS."""

import gzip
import pickle
import re
import tarfile
import tomllib
import zipfile
from dataclasses import replace
from hashlib import md5
from pathlib import Path

import medmnist
import numpy as np
import pytest
from scipy.io import savemat
from torchvision import datasets as vision

from noniid_data import CATALOGUE
from noniid_data.partitions.pins import read_pins
from noniid_data.publish.hub_rules import check_license
from noniid_data.sources import open_source

ROOT = Path(__file__).parents[3]
CARDS = tomllib.loads((ROOT / "hub_cards/datasets.toml").read_text("utf-8"))
ROWS = 30
# These are tested on their real data, in test_catalogue.py.
ON_REAL_DATA = ("digits", "heart_disease")


def drawn(entry, random):
    x = random.randint(0, 256, (ROWS, *entry.shape), np.uint8)
    return x, (np.arange(ROWS) + random.randint(100)) % len(entry.classes)


def idx_file(array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return header + array.astype(np.uint8).tobytes()


# Each writes an entry's files under `root`, in the official layout and as its usual library leaves
# them, and gives the x and y of each split as that library reads them.


def write_idx(entry, root, random):
    name = entry.folder.removesuffix("/raw")
    (root / entry.folder).mkdir(parents=True)
    for prefix in ("train", "t10k"):
        for kind, array in zip(("images-idx3", "labels-idx1"), drawn(entry, random), strict=True):
            path = root / entry.folder / f"{prefix}-{kind}-ubyte"
            path.write_bytes(idx_file(array))
            path.with_suffix(".gz").write_bytes(gzip.compress(idx_file(array)))
    read = {s: getattr(vision, name)(root, train=s == "train") for s in ("train", "test")}
    return {split: (theirs.data, theirs.targets) for split, theirs in read.items()}


def write_emnist(entry, root, random):
    subset = entry.name.removeprefix("emnist-")
    first = 1 if subset == "letters" else 0
    (root / "EMNIST/raw").mkdir(parents=True)
    with zipfile.ZipFile(root / "EMNIST/raw/gzip.zip", "w") as archive:
        for split in ("train", "test"):
            x, y = drawn(entry, random)
            for kind, array in (("images-idx3", x), ("labels-idx1", y + first)):
                name = f"emnist-{subset}-{split}-{kind}-ubyte"
                archive.writestr(f"gzip/{name}.gz", gzip.compress(idx_file(array)))
                (root / "EMNIST/raw" / name).write_bytes(idx_file(array))
    read = {s: vision.EMNIST(root, subset, train=s == "train") for s in ("train", "test")}
    # The two documented departures: upright images, and labels from 0.
    return {s: (theirs.data.transpose(1, 2), theirs.targets - first) for s, theirs in read.items()}


def write_cifar(entry, root, random):
    (official,) = entry.files
    with tarfile.open(root / official.name, "w:gz") as archive:
        for name in official.members:
            x, y = drawn(entry, random)
            labels = {"labels": y.tolist()}
            if entry.name == "cifar100":
                labels = {"fine_labels": y.tolist(), "coarse_labels": (y // 5).tolist()}
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_bytes(pickle.dumps({"data": x.reshape(ROWS, -1), **labels}, 2))
            archive.add(root / name, name)

    class Unchecked(getattr(vision, entry.name.upper())):
        def _check_integrity(self):
            return True

        def _load_meta(self):
            pass

    read = {split: Unchecked(root, train=split == "train") for split in ("train", "test")}
    return {split: (theirs.data, theirs.targets) for split, theirs in read.items()}


def write_svhn(entry, root, random):
    class Unchecked(vision.SVHN):
        def _check_integrity(self):
            return True

    read = {}
    for split in ("train", "test"):
        x, y = drawn(entry, random)
        saved = {"X": x.transpose(1, 2, 3, 0), "y": (y + 1).astype(np.uint8)[:, None]}
        savemat(root / f"{split}_32x32.mat", saved)
        theirs = Unchecked(root, split)
        read[split] = [np.asarray(image) for image, _ in theirs], theirs.labels
    return read


def write_medmnist(entry, root, random):
    arrays, splits = {}, {"train": "train", "validation": "val", "test": "test"}
    for split in splits.values():
        x, y = drawn(entry, random)
        arrays |= {f"{split}_images": x, f"{split}_labels": y.astype(np.uint8)[:, None]}
    path = root / entry.files[0].name
    np.savez(path, **arrays)
    dataset = getattr(medmnist, medmnist.INFO[path.stem]["python_class"])
    read = {ours: dataset(split, root=str(root)) for ours, split in splits.items()}
    return {split: (theirs.imgs, theirs.labels.ravel()) for split, theirs in read.items()}


STAND_INS = {
    "idx": write_idx,
    "emnist": write_emnist,
    "cifar": write_cifar,
    "svhn": write_svhn,
    "medmnist": write_medmnist,
}


def trusting(entry, root):
    """The entry, with the checksums of the files under `root`."""

    def checksum(name):
        return md5((root / entry.folder / name).read_bytes()).hexdigest()

    files = [
        replace(file, md5=checksum(file.name), members={k: checksum(k) for k in file.members})
        for file in entry.files
    ]
    return replace(entry, files=files)


@pytest.mark.parametrize("name", [k for k, v in CATALOGUE.items() if v.reader not in ON_REAL_DATA])
def test_an_entry_reads_as_its_usual_library_does(name, tmp_path, monkeypatch):
    entry, root = CATALOGUE[name], tmp_path / "root"
    root.mkdir()
    expected = STAND_INS[entry.reader](entry, root, np.random.RandomState(0))
    monkeypatch.setenv("NONIID_DATA_CACHE", str(tmp_path / "cache"))
    with monkeypatch.context() as patch:
        patch.setattr(pickle, "loads", lambda *a, **k: pytest.fail("unpickled unverified bytes"))
        with pytest.raises(ValueError, match=f"not the official {name} file"):
            open_source(name, root, download=False)

    monkeypatch.setitem(CATALOGUE, name, trusting(entry, root))
    sources = [open_source(name, root, download=False), open_source(name, download=False)]
    for member in (member for file in entry.files for member in file.members):
        (root / entry.folder / member).unlink()
    monkeypatch.setenv("NONIID_DATA_CACHE", str(tmp_path / "cache of the archives"))
    sources.append(open_source(name, root, download=False))
    for source in sources:
        assert source.splits.keys() == entry.rows.keys()
        for split, (x, y) in expected.items():
            rows = source.splits[split]
            np.testing.assert_array_equal(rows.x, np.asarray(x), strict=True)
            np.testing.assert_array_equal(rows.y, y)
            assert set(rows.y) <= source.classes.keys()
            assert all(len(rows.column(column)) == len(rows) for column in entry.columns)


def test_cifar100s_coarse_labels_stay_with_the_cache(tmp_path, monkeypatch, cold_cache):
    write_cifar(CATALOGUE["cifar100"], tmp_path, np.random.RandomState(0))
    monkeypatch.setitem(CATALOGUE, "cifar100", trusting(CATALOGUE["cifar100"], tmp_path))
    open_source("cifar100", tmp_path, download=False)
    for rows in open_source("cifar100", download=False).splits.values():
        np.testing.assert_array_equal(rows.column("coarse_label"), rows.y // 5)


@pytest.mark.parametrize("name", CATALOGUE)
def test_an_entry_is_well_formed(name):
    entry = CATALOGUE[name]
    assert len(set(entry.classes)) == len(entry.classes) >= 2 and "train" in entry.rows
    assert entry.client_column in (None, *entry.columns)
    assert len(entry.feature_names) == (entry.shape[0] if len(entry.shape) == 1 else 0)
    for part in (entry, *entry.supplements):
        check_license(part.license)
        for file in part.files:
            assert file.name in file.url
            assert all(re.fullmatch("[0-9a-f]{32}", s) for s in (file.md5, *file.members.values()))


def page_row(entry):
    card = CARDS["datasets"][entry.name]
    family = CARDS["families"].get(card.get("family"), {})
    pins = read_pins().get(entry.name, {})
    pinned = "yes" if "source_digest" in pins else "labels only" if pins else "no"
    cells = [
        f"`{entry.name}`",
        "x".join(map(str, entry.shape)),
        str(len(entry.classes)),
        *(f"{entry.rows[s]:,}" if s in entry.rows else "" for s in ("train", "test", "validation")),
        entry.license,
        pinned,
        ", ".join(f"[^{key}]" for key in [*family.get("cite", []), *card.get("cite", [])]),
    ]
    return f"| {' | '.join(cells)} |"


def test_the_page_of_datasets_is_up_to_date():
    """A failure shows the lines that the page should have."""
    lines = (ROOT / "docs/datasets.md").read_text("utf-8").splitlines()
    table = lines[lines.index("## The catalogue") : lines.index("## Notes")]
    rows = [page_row(entry) for entry in CATALOGUE.values()]
    assert [line for line in table if line.startswith("| `")] == rows
    cited = dict.fromkeys(re.findall(r"\[\^(\w+)\]", "".join(rows)))
    assert [line for line in lines if line.startswith("[^")] == [
        f"[^{key}]: {CARDS['citations'][key]}" for key in cited
    ]
