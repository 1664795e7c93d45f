import io
import os
import pickle
import subprocess
import sys
import tarfile
from dataclasses import replace
from hashlib import md5
from pathlib import Path

import medmnist
import numpy as np
import pytest
from torchvision import datasets as vision

from noniid_data import CATALOGUE, PAPER_SCHEMES, load_federation, load_partition
from noniid_data.cli.arguments import expand
from noniid_data.partitions import pins
from noniid_data.sources import open_source
from noniid_data.sources.catalogue import OfficialFile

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


def test_pins_of_mnist(real_data):
    assert_pinned("mnist", open_source("mnist", real_data, download=False))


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
    for name, theirs in (("mnist", vision.MNIST), ("fashion-mnist", vision.FashionMNIST)):
        assert [(file.name, file.md5) for file in CATALOGUE[name].files] == theirs.resources
        assert all(
            file.url.removesuffix(file.name) in theirs.mirrors for file in CATALOGUE[name].files
        )
    (archive,), cifar = CATALOGUE["cifar10"].files, vision.CIFAR10
    assert (archive.url, archive.md5) == (cifar.url, cifar.tgz_md5)
    assert archive.members == {
        f"{cifar.base_folder}/{k}": v for k, v in cifar.train_list + cifar.test_list
    }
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


@pytest.mark.parametrize("unpacked", [False, True])
def test_cifar10_reads_as_torchvision_does(tmp_path, monkeypatch, cold_cache, unpacked):
    random, (official,), sums = np.random.RandomState(0), CATALOGUE["cifar10"].files, {}
    (tmp_path / "root/cifar-10-batches-py").mkdir(parents=True)
    with tarfile.open(tmp_path / official.name, "w:gz") as archive:
        for name in official.members:
            batch = {
                "data": random.randint(0, 256, (4, 3072), np.uint8),
                "labels": random.randint(10, size=4).tolist(),
            }
            (tmp_path / "root" / name).write_bytes(raw := pickle.dumps(batch))
            archive.add(tmp_path / "root" / name, name)
            sums[name] = md5(raw).hexdigest()
    root = tmp_path / "root" if unpacked else tmp_path
    with pytest.raises(ValueError, match="not the official cifar10 file"):
        open_source("cifar10", root, download=False)
    monkeypatch.setitem(
        CATALOGUE, "cifar10", replace(CATALOGUE["cifar10"], files=[replace(official, members=sums)])
    )
    monkeypatch.setattr(vision.CIFAR10, "_check_integrity", lambda self: True)
    monkeypatch.setattr(vision.CIFAR10, "_load_meta", lambda self: None)
    for split in ("train", "test"):
        theirs = vision.CIFAR10(tmp_path / "root", train=split == "train")
        assert_equal_to("CIFAR-10", root, split, theirs.data, theirs.targets)


def test_medmnist_reads_as_medmnist_does_and_releases_are_told_apart(
    tmp_path, monkeypatch, cold_cache
):
    random, saved = np.random.RandomState(0), io.BytesIO()
    arrays = {}
    for split in ("train", "val", "test"):
        arrays[f"{split}_images"] = random.randint(0, 256, (6, 28, 28), np.uint8)
        arrays[f"{split}_labels"] = random.randint(0, 11, (6, 1), np.uint8)
    np.savez_compressed(saved, **arrays)
    (tmp_path / "organamnist.npz").write_bytes(saved.getvalue())
    file = OfficialFile("organamnist.npz", "", md5(saved.getvalue()).hexdigest())
    monkeypatch.setitem(CATALOGUE, "organamnist", replace(CATALOGUE["organamnist"], files=[file]))
    for ours, split in (("train", "train"), ("validation", "val"), ("test", "test")):
        theirs = medmnist.OrganAMNIST(split, root=str(tmp_path))
        assert_equal_to("OrganAMNIST", tmp_path, ours, theirs.imgs, theirs.labels)
    with pytest.raises(ValueError, match="'organamnist', not of 'organamnist-2022'"):
        open_source("organamnist-2022", tmp_path, download=False)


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
