import shutil
import subprocess
import sys

import datasets
import numpy as np
import pytest
from huggingface_hub import constants, snapshot_download

from noniid_data import PAPER_SCHEMES, Recipe, load_federation, load_partition
from noniid_data.publish import build, push, verify


def assert_same(ours, theirs):
    for name in ("x", "y", "indices"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)


@pytest.mark.parametrize("scheme", PAPER_SCHEMES)
def test_a_release_gives_what_generation_gives(release, published, scheme):
    local = load_federation("digits", scheme)
    for where in ({"repo": release}, {"repo": published, "revision": "v1"}):
        read = load_federation("Digits", scheme, **where)
        assert read.partition == local.partition and read.classes == local.classes
        for split in ("train", "test"):
            assert_same(read.client(3, split), local.client(3, split))
    assert read.client(3).to_hf().to_dict() == local.client(3).to_hf().to_dict()


def test_one_client_downloads_its_file_and_the_manifest(hub, repo, release):
    push(release, repo, "v1")
    hub.log.clear()
    load_partition("digits", "covariate", 3, repo=repo, revision="v1")
    names = "manifest.json", "data/covariate/train/client_3.parquet"
    assert [size for _, size in hub.requests(f"GET .*{repo}")] == [
        (release / n).stat().st_size for n in names
    ]


def test_offline_gives_the_pinned_revision_or_an_error(hub, repo, small_releases, monkeypatch):
    for tag, folder in zip(("v1", "v2"), small_releases, strict=True):
        push(folder, repo, tag)
    options = {"num_clients": 2, "repo": repo}
    online = load_partition("digits", "dirichlet", 0, revision="v1", **options)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    hub.log.clear()
    assert_same(load_partition("digits", "dirichlet", 0, revision="v1", **options), online)
    for client, revision in ((1, "v1"), (0, "v2")):
        with pytest.raises(ConnectionError, match="not in the cache"):
            load_partition("digits", "dirichlet", client, revision=revision, **options)
    assert not hub.log


def test_a_moving_branch_does_not_mix_releases(repo, small_releases):
    push(small_releases[0], repo, "v1")
    federation = load_federation("digits", "dirichlet", num_clients=2, repo=repo)
    push(small_releases[1], repo, "v2")
    assert_same(federation.client(1), load_partition("digits", "dirichlet", 1, num_clients=2))


def test_a_corrupt_download_is_refused_and_not_kept(hub, repo, small_releases):
    push(small_releases[0], repo, "v1")
    files, name = hub.repos[repo].files("v1"), "data/iid-num_clients_2/train/client_1.parquet"
    good = files[name]
    files[name] = good[:100] + bytes([good[100] ^ 1]) + good[101:]
    for attempt in (
        lambda: verify(repo, "v1"),
        lambda: load_partition("digits", "iid", 1, num_clients=2, repo=repo),
    ):
        with pytest.raises(ValueError, match=f"{name}.*corrupt"):
            attempt()
    files[name] = good
    assert len(verify(repo, "v1").regenerated) == 2


def test_mistakes_are_named(published, release):
    def load(dataset="digits", **options):
        return load_partition(dataset, "dirichlet", 0, **{"repo": published} | options)

    for options, message in [
        ({"alpha": 0.1}, "no dirichlet-alpha_0.1. It has: iid, quantity, label_quantity"),
        ({"dataset": "mnist"}, "release of 'digits', not of mnist"),
        ({"revision": "v9"}, "no revision 'v9'"),
        ({"repo": "owner/absent"}, "neither a folder nor a Hub dataset"),
        ({"repo": release, "revision": "v1"}, "no revisions"),
        ({"repo": release.parent}, "not a release"),
        ({"repo": None, "revision": "v1"}, "revision needs repo"),
    ]:
        with pytest.raises(ValueError, match=message):
            load(**options)


def test_a_snapshot_of_the_hub_is_a_release_folder(repo, small_releases):
    push(small_releases[0], repo, "v1")
    assert verify(snapshot_download(repo, repo_type="dataset", revision="v1")).regenerated


@pytest.mark.parametrize("streaming", [False, True])
def test_stock_datasets_loads_a_client(published, streaming):
    loaded = datasets.load_dataset(
        published, "covariate-client_3", revision="v1", streaming=streaming
    )
    assert set(loaded) == {"train", "test"}
    for split, share in loaded.items():
        ours, rows = load_partition("digits", "covariate", 3, split), list(share)
        assert isinstance(share.features["image"], datasets.Image)
        assert share.features["label"] == datasets.ClassLabel(names=list("0123456789"))
        np.testing.assert_array_equal([np.asarray(row["image"]) for row in rows], ours.x)
        assert [(r["label"], r["row"], r["client_id"]) for r in rows] == [
            (label, row, 3) for label, row in zip(ours.y, ours.indices, strict=True)
        ]


def test_stock_datasets_needs_nothing_of_ours(release):
    program = f"""
import sys, datasets
sys.modules["noniid_data"] = None
whole = datasets.load_dataset({str(release)!r}, "dirichlet")
one = datasets.load_dataset({str(release)!r}, "dirichlet-client_3")
print(sorted(whole["train"]["row"]) == list(range(1438)), len(one["train"]))
"""
    done = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", program], capture_output=True, text=True
    )
    assert done.stdout.split() == ["True", str(len(load_partition("digits", "dirichlet", 3)))], (
        done.stderr
    )


def test_an_empty_test_share_loads(tmp_path, repo):
    images = np.arange(13 * 16, dtype=np.uint8).reshape(13, 4, 4)
    data = {"train": (images[:12], np.arange(12) % 2), "test": (images[12:], [0])}
    build(data, tmp_path / "r", [Recipe.of("iid", num_clients=3)], name="tiny")
    push(tmp_path / "r", repo, "v1")
    federation = load_federation("tiny", "iid", num_clients=3, repo=repo, revision="v1")
    client = int(federation.partition.sizes("test").argmin())
    empty = federation.client(client, "test")
    assert empty.x.shape == (0, 4, 4) and empty.x.dtype == np.uint8 and len(empty.to_hf()) == 0
    assert_same(empty, load_partition(data, "iid", client, "test", num_clients=3))
    config = f"iid-num_clients_3-client_{client}"
    assert list(datasets.load_dataset(repo, config, revision="v1")) == ["train"]


def test_index_only_joins_to_the_verified_source(tmp_path):
    random = np.random.RandomState(0)
    x, y = random.randint(0, 256, (40, 6, 6), np.uint8), np.arange(40) % 4
    np.savez(tmp_path / "scans.npz", x=x, y=y)
    options = {"num_clients": 2, "noise": 0.1, "test_fraction": 0.25}
    build(tmp_path / "scans.npz", tmp_path / "r", [Recipe.of("iid", **options)], index_only=True)
    share = datasets.load_dataset(str(tmp_path / "r"), split="train")
    assert share.column_names == ["label", "client_id", "row"]
    for source in (shutil.copy(tmp_path / "scans.npz", tmp_path / "renamed.npz"), (x, y)):
        for split in ("train", "test"):
            joined = load_partition(source, "iid", 1, split, repo=tmp_path / "r", **options)
            assert_same(joined, load_partition((x, y), "iid", 1, split, **options))
    with pytest.raises(ValueError, match="built from other data"):
        load_partition((255 - x, y), "iid", 1, repo=tmp_path / "r", **options)
    with pytest.raises(ValueError, match="index-only"):
        load_partition("scans", "iid", 1, repo=tmp_path / "r", **options)
