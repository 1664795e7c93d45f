import hashlib
import json
import pickle
import struct

import numpy as np
import pytest

from noniid_data import Partition, Recipe, load_federation, partition


@pytest.fixture
def made():
    return partition(list("abc") * 20, "dirichlet", test_labels=list("abcd"), num_clients=4)


def test_the_fingerprint_is_the_documented_hash(made):
    train, test = (struct.pack(f"<{n}i", *made.owners(s)) for s, n in (("train", 60), ("test", 4)))
    form = b"noniid-data assignment 1\n4\ntrain 60\n" + train + b"test 4\n" + test
    assert made.fingerprint == hashlib.sha256(form).hexdigest()


def test_the_source_digest_is_the_documented_hash():
    x, y = np.arange(24, dtype=np.uint8).reshape(4, 2, 3), [3, 7, 3, 7]
    form = (
        b"noniid-data source 1\ntrain 4\n" + struct.pack("<4q", *y) + b"uint8 2,3\n" + x.tobytes()
    )
    assert (
        load_federation((x, y), "iid", num_clients=2).partition.source_digest
        == hashlib.sha256(form).hexdigest()
    )


def test_save_and_load(made, tmp_path):
    made.save(tmp_path / "split")
    loaded = Partition.load(tmp_path / "split")
    assert loaded == made and loaded.classes == ("a", "b", "c", "d")
    np.testing.assert_array_equal(loaded.label_counts("test"), made.label_counts("test"))


def test_damaged_changed_and_newer_files_are_refused(made, tmp_path):
    made.save(path := tmp_path / "p.npz")
    saved = dict(np.load(path))
    newer = json.loads(saved["header"].tobytes()) | {"format_version": 3}
    for change, message in [
        ({"train_owners": saved["train_owners"][::-1]}, "does not match its fingerprint"),
        ({"header": np.frombuffer(json.dumps(newer).encode(), np.uint8)}, "upgrade the package"),
        ({"train_labels": saved["train_labels"][::-1]}, "do not match its checksum"),
        ({"header": np.array([print], object)}, "pickle"),
    ]:
        np.savez(path, **saved | change)
        with pytest.raises(ValueError, match=message):
            Partition.load(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match=r"cannot open .*p\.npz"):
        Partition.load(path)


def test_changing_what_is_returned_changes_nothing_later():
    def results():
        federation = load_federation("digits", "dirichlet")
        client, made = federation.client(0), federation.partition
        return [
            client.x,
            client.y,
            client.indices,
            made.indices(0),
            made.owners(),
            made.labels(),
            made.sizes(),
        ]

    before = [array.copy() for array in results()]
    for array in results():
        array[...] = 0
    load_federation("digits", "dirichlet").partition.recipe.parameters["alpha"] = 9
    np.testing.assert_equal(results(), before)
    assert load_federation("digits", "dirichlet").partition.recipe == Recipe.of("dirichlet")


def test_variant_names():
    assert Recipe.of("Dirichlet", alpha=0.5).variant == "dirichlet"
    assert Recipe.of("dirichlet", seed=1, alpha=0.1).variant == "dirichlet-alpha_0.1-seed_1"
    assert Recipe.of("natural", by="../x").variant == "natural-by____x"


def test_a_pickled_partition_leaves_its_data_behind():
    x = np.random.RandomState(0).rand(100, 1000)
    made = load_federation((x, np.arange(100) % 2), "iid").partition
    assert len(pickle.dumps(made)) < x.nbytes / 100 and pickle.loads(pickle.dumps(made)) == made


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    made = partition([0, 1] * 10, "iid")
    made.save("~/iid.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["iid.npz"]
    assert Partition.load("~/iid.npz") == made
