import json
import os
import pickle
import shutil
from dataclasses import replace
from hashlib import md5

import numpy as np
import pytest

from noniid_data import CATALOGUE, Recipe, load_partition
from noniid_data.publish import build, verify
from noniid_data.sources import cache, official, open_source
from noniid_data.sources.catalogue import OfficialFile
from noniid_data.sources.source import Source

IMAGES = np.random.RandomState(0).randint(1, 256, (40, 28, 28), np.uint8)
RECIPES = [Recipe.of("iid", num_clients=2)]


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


@pytest.fixture
def folder(root, cold_cache, monkeypatch):
    """The filled cache of `scans`, whose official file is only under `root`."""
    root.mkdir()
    arrays = {"images": IMAGES, "labels": np.arange(40) % 2}
    path = root / "scans.npz"
    np.savez(path, **{f"{s}_{k}": v for s in ("train", "val", "test") for k, v in arrays.items()})

    def with_sites(content):
        return {k: v | {"site": np.arange(40) % 3} for k, v in official.medmnist(content).items()}

    monkeypatch.setitem(official.READERS, "scans", with_sites)
    files = [OfficialFile(path.name, "", md5(path.read_bytes()).hexdigest())]
    changes = {"name": "scans", "reader": "scans", "files": files, "columns": ["site"]}
    monkeypatch.setitem(CATALOGUE, "scans", replace(CATALOGUE["breastmnist"], **changes))
    open_source("scans", root, download=False)
    return cold_cache / "arrays/scans"


@pytest.fixture
def hashed(monkeypatch):
    """Grows whenever a source's arrays are hashed."""
    names, compute = [], Source.digest.func
    monkeypatch.setattr(Source.digest, "func", lambda s: names.append(s.name) or compute(s))
    return names


def blacken(path):
    """Zero some bytes in place, and put the file's dates back."""
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # the file system's clock is coarse
        with path.open("rb+") as file:
            file.seek(200)
            file.write(bytes(100))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def assert_sound(**options):
    client = load_partition("scans", "iid", 0, num_clients=1, download=False, **options)
    np.testing.assert_array_equal(client.x, IMAGES)
    np.testing.assert_array_equal(client.y, np.arange(40) % 2)


def as_released(folder):
    """Version 0.1.0 recorded the digest alone."""
    digest = json.loads((folder / "source.json").read_text())["digest"]
    (folder / "source.json").write_text(json.dumps({"digest": digest}))


def make_read_only(monkeypatch):
    """Permissions do not bind a superuser, who may be running the tests."""

    def refuse(path):
        raise PermissionError(f"{path} is read-only")

    monkeypatch.setattr(cache, "atomic_path", refuse)


def test_a_plain_load_hashes_nothing(folder, hashed):
    assert_sound()
    assert not hashed


@pytest.mark.parametrize("name", ["train-x.npy", "train-y.npy"])
@pytest.mark.parametrize("released", [False, True])
def test_a_changed_file_is_made_again(folder, root, name, released, caplog):
    if released:
        as_released(folder)
    blacken(folder / name)
    assert_sound(root=root)
    assert "damaged" in caplog.text
    assert_sound()


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"digest": null}', '{"digest": "0"}'])
def test_a_damaged_record_is_made_again(folder, root, text):
    (folder / "source.json").write_text(text)
    assert_sound(root=root)


def test_no_flipped_byte_of_a_header_or_column_gets_through(folder, root):
    random = np.random.RandomState(0)
    for name in ["train-x.npy", "site.npz"] * 15:
        content = bytearray((folder / name).read_bytes())
        place = random.randint(128 if name.endswith(".npy") else len(content))
        content[place] ^= 1 << random.randint(8)
        (folder / "changed").write_bytes(content)
        (folder / "changed").replace(folder / name)
        rows = open_source("scans", root, download=False).splits["train"]
        np.testing.assert_array_equal(rows.x, IMAGES, strict=True)
        np.testing.assert_array_equal(rows.column("site"), np.arange(40) % 3)


@pytest.mark.parametrize("released", [False, True])
def test_a_copied_or_older_cache_is_hashed_once(folder, tmp_path, monkeypatch, hashed, released):
    if released:
        as_released(folder)
    else:
        shutil.copytree(folder.parents[1], tmp_path / "copy")
        monkeypatch.setenv("NONIID_DATA_CACHE", str(tmp_path / "copy"))
    assert_sound()
    assert_sound()
    assert hashed == ["scans"]


def test_a_read_only_cache_opens_unless_it_is_damaged(folder, root, monkeypatch):
    as_released(folder)
    make_read_only(monkeypatch)
    assert_sound()
    blacken(folder / "train-x.npy")
    with pytest.raises(ValueError, match=r"damaged.*read-only"):
        assert_sound(root=root)


def test_build_and_verify_refill_or_refuse(folder, root, tmp_path):
    sound = build("scans", tmp_path / "sound", RECIPES)
    blacken(folder / "train-x.npy")
    with pytest.raises(ValueError, match="damaged, and could not be made again"):
        verify(tmp_path / "sound")
    assert build("scans", tmp_path / "again", RECIPES, root=root).files == sound.files
    assert verify(tmp_path / "sound").regenerated


def test_damage_that_leaves_the_stamps_alone_is_caught_by_hashing(
    folder, tmp_path, monkeypatch, cli
):
    build("scans", tmp_path / "sound", RECIPES)
    stamps = json.loads((folder / "source.json").read_text())["stamps"]
    monkeypatch.setattr(cache._Cached, "_stamps", lambda self: stamps)
    blacken(folder / "train-x.npy")
    pins = tmp_path / "pins.json"
    pins.write_text("{}")
    monkeypatch.setattr("noniid_data.partitions.pins.PINS_FILE", pins)
    for arguments in (
        ["build", "scans", "--out", tmp_path / "damaged", "--scheme", "iid"],
        ["verify", tmp_path / "sound"],
        ["pin", "scans"],
    ):
        message = cli(*arguments, fails=True)
        assert "damaged" in message and str(folder) in message
    assert not (tmp_path / "damaged").exists() and pins.read_text() == "{}"


def test_a_source_with_further_columns_can_go_to_another_process(folder):
    rows = pickle.loads(pickle.dumps(open_source("scans", download=False))).splits["test"]
    np.testing.assert_array_equal(rows.column("site"), np.arange(40) % 3)
