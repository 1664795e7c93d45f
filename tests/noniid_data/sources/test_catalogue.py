import os
import shutil
import subprocess
import sys
from pathlib import Path

import medmnist
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split
from torchvision import datasets as vision

from noniid_data import CATALOGUE, PAPER_SCHEMES, load_federation, load_partition
from noniid_data.cli.arguments import expand
from noniid_data.partitions import pins
from noniid_data.sources import open_source

FASHION = Path(os.environ.get("NONIID_DATA_TEST_FASHION", "/usr/share/datasets/fashion-mnist"))


def assert_pinned(name, source, schemes=PAPER_SCHEMES):
    found = {
        recipe.variant: load_federation(
            source, recipe.scheme, **recipe.options
        ).partition.fingerprint
        for recipe in expand(schemes, {"seed": [0, 1, 2]})
    }
    assert found == {k: v for k, v in pins.read_pins()[name].items() if k != "source_digest"}


def test_pins_of_digits():
    assert_pinned("digits", "digits")


@pytest.mark.parametrize(
    "name", ["mnist", "organamnist", "retinamnist", "breastmnist", "heart-disease"]
)
def test_pins_and_sizes_of_official_files(name, real_data):
    source = open_source(name, real_data, download=False)
    assert_pinned(name, source)
    assert source.digest == pins.read_pins()[name]["source_digest"]
    assert {split: len(rows) for split, rows in source.splits.items()} == CATALOGUE[name].rows
    assert list(source.splits["train"].x.shape[1:]) == CATALOGUE[name].shape


@pytest.mark.skipif(not FASHION.is_dir(), reason="Debian's dataset-fashion-mnist is not installed")
def test_pins_of_fashion_mnist():
    assert_pinned("fashion-mnist", open_source("Fashion_MNIST", FASHION, download=False))


def test_pins_of_cifar10s_label_only_schemes(real_data):
    assert_pinned("cifar10", open_source(real_data / "cifar10-jpeg"), PAPER_SCHEMES[:5])


def test_a_partition_that_misses_its_pin_is_refused(monkeypatch, cold_cache):
    monkeypatch.setattr(pins, "read_pins", lambda: {"digits": {"iid": "0" * 64}})
    with pytest.raises(pins.PinError, match="digits iid"):
        load_federation("digits", "iid")


def test_the_pin_command_gives_the_shipped_pins(monkeypatch, tmp_path, cli):
    shipped = pins.read_pins()["digits"]
    (tmp_path / "pins.json").write_text("{}")
    monkeypatch.setattr(pins, "PINS_FILE", tmp_path / "pins.json")
    cli("pin", "digits")
    assert pins.read_pins() == {"digits": shipped}


def test_the_catalogue_agrees_with_torchvision_and_medmnist():
    for name, theirs in (
        ("mnist", vision.MNIST),
        ("fashion-mnist", vision.FashionMNIST),
        ("kmnist", vision.KMNIST),
    ):
        assert [(file.name, file.md5) for file in CATALOGUE[name].files] == theirs.resources
        assert all(
            file.url.removesuffix(file.name) in theirs.mirrors for file in CATALOGUE[name].files
        )
    assert CATALOGUE["kmnist"].classes == vision.KMNIST.classes
    for name, cifar in (("cifar10", vision.CIFAR10), ("cifar100", vision.CIFAR100)):
        (archive,) = CATALOGUE[name].files
        assert (archive.url, archive.md5) == (cifar.url, cifar.tgz_md5)
        assert archive.members == {
            f"{cifar.base_folder}/{k}": v for k, v in cifar.train_list + cifar.test_list
        }
    assert [[file.url, file.name, file.md5] for file in CATALOGUE["svhn"].files] == [
        vision.SVHN.split_list[split] for split in ("train", "test")
    ]
    for subset, classes in vision.EMNIST.classes_split_dict.items():
        entry = CATALOGUE[f"emnist-{subset}"]
        assert [(f.url, f.md5) for f in entry.files] == [(vision.EMNIST.url, vision.EMNIST.md5)]
        assert entry.classes == [name for name in classes if name != "N/A"]
    assert [(file.url, file.md5) for file in CATALOGUE["mnist"].supplements[0].files] == [
        vision.QMNIST.resources[split][1] for split in ("train", "test")
    ]
    single_label = {
        k: v for k, v in medmnist.INFO.items() if "3d" not in k and "multi-label" not in v["task"]
    }
    assert len(single_label) == 11
    for name, info in single_label.items():
        entry = CATALOGUE[name]
        assert (entry.files[0].url, entry.files[0].md5) == (info["url"], info["MD5"])
        assert entry.classes == list(info["label"].values())
        assert entry.rows == {
            k.replace("val", "validation"): n for k, n in info["n_samples"].items()
        }
        assert entry.license == info["license"].lower().replace(" ", "-")


def assert_equal_to(name, root, split, x, y):
    client = load_partition(name, "iid", 0, split, num_clients=1, root=root, download=False)
    np.testing.assert_array_equal(client.x, np.asarray(x), strict=True)
    np.testing.assert_array_equal(client.y, np.ravel(y))


def test_mnist_reads_as_torchvision_does(real_data, tmp_path):
    for file in (real_data / "MNIST/raw").glob("*.gz"):
        vision.utils.extract_archive(str(file), str(tmp_path))
    for split, prefix in (("train", "train"), ("test", "t10k")):
        x = vision.mnist.read_image_file(str(tmp_path / f"{prefix}-images-idx3-ubyte"))
        y = vision.mnist.read_label_file(str(tmp_path / f"{prefix}-labels-idx1-ubyte"))
        assert_equal_to("mnist", real_data, split, x, y.numpy())


def test_the_two_releases_of_organamnist_are_told_apart(real_data, cold_cache):
    with pytest.raises(ValueError, match="'organamnist', not of 'organamnist-2022'"):
        open_source("organamnist-2022", real_data, download=False)


def test_heart_disease_is_flambys(real_data):
    """Counts as FLamby's recipe gives them; features by that recipe, in pandas."""
    fed = load_federation("heart-disease", "natural", by="hospital", root=real_data, download=False)
    hospitals = ["cleveland", "hungarian", "switzerland", "va"]
    assert fed.partition.sizes("train").tolist() == [199, 172, 30, 85]
    assert fed.partition.sizes("test").tolist() == [104, 89, 16, 45]
    assert list(fed.partition.client_names) == hospitals

    names = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num"
    files = {name: real_data / f"heart-disease/processed.{name}.data" for name in hospitals}
    table = pd.concat(
        {k: pd.read_csv(file, names=names.split(","), na_values="?") for k, file in files.items()}
    )
    table = table.drop(columns=["slope", "ca", "thal"]).dropna().astype({"cp": int, "restecg": int})
    ill = table.pop("num") > 0
    table = pd.get_dummies(table, columns=["cp", "restecg"], drop_first=True)
    source = open_source("heart-disease")
    assert list(source.feature_names) == list(table) and source.client_column == "hospital"
    for client, name in enumerate(hospitals):
        x, y = table.loc[name].to_numpy(np.float32), ill.loc[name].to_numpy(int)
        assert y.sum() == [139, 98, 45, 101][client]
        strata = None if name == "switzerland" else y
        chosen = train_test_split(
            range(len(y)), train_size=0.66, test_size=1.0 - 0.66, random_state=43, stratify=strata
        )
        for split, rows in zip(("train", "test"), map(sorted, chosen), strict=True):
            np.testing.assert_array_equal(fed.client(client, split).x, x[rows], strict=True)
            np.testing.assert_array_equal(fed.client(client, split).y, y[rows])


def test_mnists_writers_are_read_only_when_asked_for(real_data, tmp_path, cold_cache):
    root = tmp_path / "root"
    shutil.copytree(real_data / "MNIST", root / "MNIST")
    source = open_source("mnist", root, download=False)
    with pytest.raises(FileNotFoundError, match="qmnist-train-labels"):
        source.splits["train"].column("writer")
    shutil.copytree(real_data / "QMNIST", root / "QMNIST")
    for split, writers in (("train", 539), ("test", 297)):
        rows, file = source.splits[split], f"QMNIST/raw/qmnist-{split}-labels-idx2-int.gz"
        vision.utils.extract_archive(str(real_data / file), str(tmp_path))
        theirs = vision.mnist.read_sn3_pascalvincent_tensor(str(tmp_path / Path(file).stem))
        np.testing.assert_array_equal(rows.y, theirs[: len(rows), 0])
        np.testing.assert_array_equal(rows.column("writer"), theirs[: len(rows), 2])
        assert len(set(rows.column("writer"))) == writers
    later = open_source("mnist", download=False)
    assert len(later.splits["train"].column("writer")) == 60_000
    assert later.digest == pins.read_pins()["mnist"]["source_digest"]


def test_mistakes_are_named(tmp_path):
    for arguments, options, message in [
        (("mnsit", "iid", 0), {}, "Did you mean 'mnist'"),
        (("digits", "iid", 10), {}, "client must be from 0 to 9"),
        (("digits", "iid", -1), {}, "client must be from 0 to 9"),
        (("digits", "iid", 0, "validation"), {}, "only train, test"),
        (("digits", "iid", 0), {"root": tmp_path / "absent"}, "not a folder"),
        (("digits", "iid", 0), {"test_fraction": 0.2}, "this has one"),
    ]:
        with pytest.raises(ValueError, match=message):
            load_partition(*arguments, **options)


def test_a_warm_load_imports_nothing_heavy():
    load_partition("digits", "covariate", 0)
    program = "import sys, noniid_data as n; n.load_partition('digits', 'covariate', 0).x"
    program += "; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {
        "torch",
        "baselines",
        "datasets",
        "pyarrow",
        "sklearn",
        "matplotlib",
        "pooch",
    } & set(imported)
