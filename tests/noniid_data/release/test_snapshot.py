"""The Hub's cache as Xet downloads leave it, laid out here since the loopback Hub has no Xet."""

from pathlib import Path

import pytest
from huggingface_hub import constants, snapshot_download
from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store

from noniid_data.publish import push, verify

FILE = "data/iid-num_clients_2/train/client_1.parquet"


@pytest.fixture
def snapshot(repo, small_releases, tmp_path, monkeypatch):
    cache = tmp_path / "hub"
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    push(small_releases[0], repo, "v1")
    folder = Path(snapshot_download(repo, repo_type="dataset", revision="v1"))
    for blob in {path.resolve() for path in folder.rglob("*.parquet")}:
        assert publish_blob_to_shared_store(
            blob_path=str(blob),
            xet_hash=blob.name,
            cache_dir=cache,
            expected_size=blob.stat().st_size,
        )
    assert (folder / FILE).resolve().is_relative_to(cache / "blobs")
    return folder


def test_a_snapshot_is_verified_and_pushed(hub, snapshot, repo, small_releases):
    assert verify(snapshot).regenerated
    push(snapshot, f"{repo}-copy", "v1")
    assert hub.repos[f"{repo}-copy"].files("v1") == hub.repos[repo].files("v1")


def test_a_snapshot_may_not_link_elsewhere(snapshot, small_releases):
    (snapshot / FILE).unlink()
    (snapshot / FILE).symlink_to(small_releases[0] / FILE)
    with pytest.raises(ValueError, match="links to a file outside"):
        verify(snapshot)


def test_a_damaged_file_of_the_shared_store_is_fetched_again(snapshot, repo):
    stored = (snapshot / FILE).resolve()
    stored.chmod(0o644)
    stored.write_bytes(bytes(stored.stat().st_size))
    with pytest.raises(ValueError, match="corrupt"):
        verify(repo, "v1")
    assert verify(repo, "v1").regenerated
