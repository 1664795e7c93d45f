"""Splits in and out. Each export is read as its tool reads it."""

import json
import pickle

import numpy as np
import pytest

from noniid_data import load_federation, load_partition, partition
from noniid_data.publish import build, verify

X = np.random.RandomState(0).randint(0, 256, (80, 6, 5, 3), np.uint8)
X[0, 0, 0] = 0, 255, 0
Y = np.array([3, 7] * 40)
DATA = {"train": (X[:60], Y[:60]), "test": (X[60:], Y[60:])}
LISTS = {0: [0, 2, 4, 6], 1: list(range(10, 50))}


def by_label(labels, num_clients, random):
    return np.where(random.rand(len(labels)) < 0.1, -1, labels % num_clients)


def forms(folder):
    (folder / "split.json").write_text(json.dumps(LISTS))
    for client, rows in LISTS.items():
        np.save(folder / f"site-{client + 1}.npy", rows[::-1])
    return LISTS, {"train": LISTS}, folder / "split.json", str(folder)


def test_every_form_of_a_list_of_rows_is_one_partition(tmp_path):
    first, *others = (load_federation(DATA, form) for form in forms(tmp_path))
    assert all(other.partition == first.partition for other in others)
    assert [client.indices.tolist() for client in first] == list(LISTS.values())
    assert first.stats()["unused_rows"] == {"train": 16, "test": 0}
    assert first.partition.label_counts("test")[0].tolist() in ([1, 0], [2, 0])


def test_named_clients_and_options():
    federation = load_federation(DATA, {"north": range(20), "south": range(20, 60)}, label_noise=1)
    assert len(federation["south"]) == len(federation[-1]) == 40
    assert (federation["south"].y != federation["south"].true_y).all()
    assert load_partition(DATA, {"a": [1], "b": [2]}, "b").indices.tolist() == [2]
    for key in ("west", 2):
        with pytest.raises((IndexError, KeyError)):
            federation[key]


def test_a_function_deals_under_the_seed():
    made = [load_federation(DATA, by_label, num_clients=2, seed=s).partition for s in (0, 0, 1)]
    assert made[0] == made[1] != made[2] and -1 in made[0].owners()
    assert made[0].label_counts("test").tolist() == [[10, 0], [0, 10]]


def test_a_saved_partition_and_a_variants_name(tmp_path):
    made = load_federation(DATA, "dirichlet", alpha=1e-05, num_clients=3, noise=0.1)
    made.partition.save(tmp_path / "p.npz")
    for scheme in (made.partition, tmp_path / "p.npz", made.partition.recipe.variant):
        again = load_federation(DATA, scheme)
        assert again.partition == made.partition
        np.testing.assert_array_equal(again[2].x, made[2].x)
    bare = partition(Y[:60], "dirichlet", alpha=1e-05, num_clients=3, noise=0.1)
    assert load_federation(DATA, bare).partition == made.partition


@pytest.mark.parametrize(
    ("scheme", "options", "message"),
    [
        ({0: [1, 2], 1: [2]}, {}, "row 2 is given twice, to clients 0 and 1"),
        ({0: [60]}, {}, "row 60, which is out of range"),
        ({0: [-1]}, {}, "row -1, which is out of range"),
        ({0: [0.5]}, {}, "whole numbers"),
        ({0: [True, False]}, {}, "whole numbers"),
        ({"train": [0, 1], "test": [2]}, {}, "under each a dict of client to rows"),
        (LISTS, {"num_clients": 3}, "has 2"),
        (lambda labels, clients, random: labels + 9, {}, "client 10, which is out of range"),
        (lambda labels, clients, random: labels[1:], {}, "each of the 60 labels"),
        (partition(Y[:59], "iid"), {}, "other data"),
        (partition(np.sort(Y[:60]), "iid"), {}, "other data"),
        (load_federation((X[1:61], Y[:60]), "iid").partition, {}, "other data"),
        (partition(Y[:60], "iid"), {"seed": 1}, "leave out seed=1"),
        ("iid-seed_1", {"seed": 2}, "has seed=1"),
        ("absent.json", {}, "no scheme, file or folder"),
    ],
)
def test_a_wrong_split_is_refused(scheme, options, message):
    with pytest.raises(ValueError, match=message):
        load_federation(DATA, scheme, **options)


def test_a_pickle_is_never_read(tmp_path):
    (tmp_path / "split.pkl").write_bytes(pickle.dumps(LISTS))
    np.save(tmp_path / "site-1.npy", np.array([{}], object))
    for path in (tmp_path / "split.pkl", tmp_path):
        with pytest.raises(ValueError, match="pickle"):
            load_federation(DATA, path)


def test_a_given_split_makes_a_release(cli, tmp_path):
    np.savez(tmp_path / "scans.npz", x=X[:60], y=Y[:60])
    path = forms(tmp_path)[2]
    assert "16 in train" in cli("show", tmp_path / "scans.npz", path, "--plot", tmp_path / "p.pdf")
    cli("build", tmp_path / "scans.npz", "--scheme", path, "--out", tmp_path / "r")
    checked = verify(tmp_path / "r", source=tmp_path / "scans.npz")
    assert checked.has_source and not checked.regenerated
    for scheme in (path, *checked.manifest.variants):
        client = load_partition("scans", scheme, 0, repo=tmp_path / "r")
        np.testing.assert_array_equal(client.x, X[LISTS[0]])
    build(DATA, tmp_path / "f", [by_label])
    assert verify(tmp_path / "f", source=DATA).has_source


@pytest.mark.parametrize(
    "options", [{}, {"local_test_fraction": 0.2, "validation_fraction": 0.2, "long_tail": 2}]
)
def test_json_comes_back_with_the_same_identity(options, tmp_path):
    federation = load_federation(DATA, "dirichlet", num_clients=3, **options)
    federation.export(tmp_path)
    content = json.loads((tmp_path / "partition.json").read_text())
    assert content["test"]["2"] == federation.client(2, "test").indices.tolist()
    for path in (tmp_path, tmp_path / "partition.json"):
        assert load_federation(DATA, path).partition == federation.partition
    content["train"]["0"].pop()
    (tmp_path / "partition.json").write_text(json.dumps(content))
    with pytest.raises(ValueError, match="do not match the file's fingerprint"):
        load_federation(DATA, tmp_path)


def test_nvflare(cli, tmp_path):
    cli("export", "digits", "iid", "--clients", 11, "--format", "nvflare", "--out", tmp_path)
    cli("export", "digits", "dirichlet", "--format", "nvflare", "--out", tmp_path)
    federation = load_federation("digits", "dirichlet")
    assert {p.name for p in tmp_path.glob("site*")} == {f"site-{k}.npy" for k in range(1, 11)}
    assert np.load(tmp_path / "site-1.npy").tolist() == federation[0].indices.tolist()
    assert (
        load_federation("digits", tmp_path).partition.fingerprint
        == federation.partition.fingerprint
    )


def test_leaf(tmp_path):
    federation = load_federation(DATA, "iid", num_clients=11, label_noise=0.5)
    federation.export(tmp_path, "leaf")
    for split in ("train", "test"):
        (content,) = (json.loads(file.read_text()) for file in (tmp_path / split).glob("*.json"))
        assert len(content["users"]) == 11
        for number, user in enumerate(sorted(content["users"])):
            rows, share = content["user_data"][user], federation.client(number, split)
            assert rows["y"] == share.y.tolist() and content["num_samples"][number] == len(share)
            np.testing.assert_allclose(rows["x"], share.x.reshape(len(share), -1) / 255, atol=1e-6)
    assert load_federation(tmp_path, "natural")[10].y.tolist() == federation[10].y.tolist()


def test_pfllib(tmp_path):
    federation = load_federation(DATA, "iid", num_clients=3, unseen_clients=1)
    federation.export(tmp_path, "pfllib")
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["num_clients"], config["num_classes"]) == (3, 2)
    for client in range(3):
        train, test = (
            np.load(tmp_path / split / f"{client}.npz", allow_pickle=True)["data"].tolist()
            for split in ("train", "test")
        )
        share = federation.client(client, "test")
        assert test["x"].dtype == np.float32 and test["y"].tolist() == (share.y == 7).tolist()
        np.testing.assert_allclose(test["x"], share.x.transpose(0, 3, 1, 2) / 127.5 - 1, atol=1e-6)
        assert len(train["y"]) == (0 if client in federation.unseen else 20)
        counts = config["Size of samples for labels in clients"][client]
        assert sum(count for _, count in counts) == len(train["y"]) + len(test["y"])


@pytest.mark.parametrize("format", ["json", "nvflare"])
@pytest.mark.parametrize("option", ["noise", "rotation", "label_noise", "concept_groups"])
def test_an_index_cannot_carry_changes(format, option, tmp_path):
    federation = load_federation(DATA, "iid", **{option: 2 if option == "concept_groups" else 0.5})
    with pytest.raises(ValueError, match="cannot carry"):
        federation.export(tmp_path / "out", format)
    assert not list(tmp_path.iterdir())


def test_an_export_overwrites_nothing_else(tmp_path):
    (tmp_path / "test").mkdir()
    (tmp_path / "test" / "mine.txt").write_text("mine")
    with pytest.raises(ValueError, match=r"test/mine\.txt"):
        load_federation(DATA, "iid").export(tmp_path, "leaf")
    assert [path.name for path in tmp_path.rglob("*")] == ["test", "mine.txt"]


def test_pooled_rows_are_the_clients_in_the_sources_order():
    federation = load_federation(DATA, "dirichlet", num_clients=3, rotation=180, concept_groups=2)
    pooled = federation.pooled("test")
    assert pooled.indices.tolist() == list(range(20)) and pooled.true_y.tolist() == list(Y[60:])
    for client in range(3):
        share = federation.client(client, "test")
        np.testing.assert_array_equal(pooled.x[share.indices], share.x)
        np.testing.assert_array_equal(pooled.y[share.indices], share.y)
    assert list(pooled.to_hf()["client_id"]) == federation.partition.owners("test").tolist()
