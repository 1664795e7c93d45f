import shutil

import numpy as np
import pytest
from fake_hub import DROP_REPLY

from noniid_data import Recipe
from noniid_data.publish import build, push, pushing


def content(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def assert_published(hub, repo, folder, tag="v1", others=(".gitattributes",)):
    files = hub.repos[repo].files(tag)
    assert {k: v for k, v in files.items() if k not in others} == content(folder)
    assert set(others) <= files.keys()


def test_push_is_one_private_commit_and_a_second_changes_nothing(hub, repo, small_releases, cli):
    assert "(private)" in cli("push", small_releases[0], repo, "--tag", "v1")
    assert_published(hub, repo, small_releases[0])
    assert hub.repos[repo].private and len(hub.repos[repo].commits) == 2
    hub.log.clear()
    assert "nothing changed" in cli("push", small_releases[0], repo, "--tag", "v1")
    assert not hub.requests("POST|PUT")


def test_public_is_asked_for(hub, repo, small_releases):
    assert not push(small_releases[0], repo, "v1", public=True).private
    assert not hub.repos[repo].private


def test_own_data_does_not_reach_a_public_repository_unasked(hub, repo, small_releases, tmp_path):
    push(small_releases[0], repo, "v1", public=True)
    build((np.eye(8), np.arange(8) % 2), tmp_path / "own", [Recipe.of("iid", num_clients=2)])
    hub.log.clear()
    with pytest.raises(ValueError, match="--public"):
        push(tmp_path / "own", repo, "v2")
    assert not hub.requests("POST|PUT")


def test_a_tag_with_other_content_is_refused_before_any_upload(hub, repo, small_releases):
    push(small_releases[0], repo, "v1")
    hub.log.clear()
    with pytest.raises(ValueError, match="immutable"):
        push(small_releases[1], repo, "v1")
    assert not hub.requests("POST|PUT")


def test_a_new_release_deletes_only_what_the_last_one_listed(hub, repo, small_releases, cli):
    push(small_releases[0], repo, "v1")
    hub.repos[repo].commit(hub.repos[repo].files() | {"data/notes.txt": b"mine"})
    hub.log.clear()
    plan = cli("push", small_releases[1], repo, "--tag", "v2", "--dry-run")
    assert "delete data/dirichlet-num_clients_2/train/client_0.parquet" in plan
    assert "upload data/quantity" in plan and "data/iid" not in plan and "notes" not in plan
    assert not hub.requests("POST|PUT")
    push(small_releases[1], repo, "v2")
    assert_published(hub, repo, small_releases[1], "v2", (".gitattributes", "data/notes.txt"))
    assert_published(hub, repo, small_releases[0], "v1")


def test_a_dry_run_creates_no_repository(hub, repo, small_releases):
    assert (
        push(small_releases[0], repo, "v1", dry_run=True).uploads.keys()
        == content(small_releases[0]).keys()
    )
    assert repo not in hub.repos


@pytest.mark.parametrize(
    "fault",
    [
        ("/commit/", 429),
        ("/commit/", 500),
        ("/commit/", DROP_REPLY),
        ("/tag/", 500),
        ("/tag/", DROP_REPLY),
        ("/repos/create", DROP_REPLY),
        ("/validate-yaml", 500),
        ("/refs", 429),
    ],
    ids=str,
)
def test_push_outlasts_a_fault_and_commits_once(hub, repo, small_releases, fault):
    hub.faults.append(fault)
    pushed = push(small_releases[0], repo, "v1")
    assert not hub.faults and not pushed.already_published
    assert_published(hub, repo, small_releases[0])
    assert len(hub.repos[repo].commits) == 2


def test_a_stale_parent_keeps_the_other_writers_file(hub, repo, small_releases):
    hub.faults.append(
        ("/commit/", lambda: hub.repos[repo].commit(hub.repos[repo].files() | {"theirs": b""}))
    )
    push(small_releases[0], repo, "v1")
    assert_published(hub, repo, small_releases[0], others=(".gitattributes", "theirs"))


def test_a_tag_set_by_another_writer_meanwhile_is_reported(hub, repo, small_releases):
    hub.faults.append(
        ("/tag/", lambda: hub.repos[repo].tags.update(v1=next(iter(hub.repos[repo].commits))))
    )
    with pytest.raises(ValueError, match="immutable"):
        push(small_releases[0], repo, "v1")


@pytest.mark.parametrize("step", ["/commit/", "/tag/"])
def test_retries_end_and_a_rerun_finishes(hub, repo, small_releases, step):
    hub.faults += [(step, 500)] * (pushing.ATTEMPTS + 1)
    with pytest.raises(ConnectionError, match="same command"):
        push(small_releases[0], repo, "v1")
    assert len(hub.faults) == 1 and not hub.repos[repo].tags
    push(small_releases[0], repo, "v1")
    assert_published(hub, repo, small_releases[0])
    assert len(hub.repos[repo].commits) == 2


def test_a_bad_token_is_named_but_not_shown(hub, repo, small_releases, monkeypatch, cli):
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    message = cli("push", small_releases[0], repo, "--tag", "v1", fails=True)
    assert "hf auth login" in message and "hf_wrong" not in message
    assert len(hub.requests("POST")) == 1


def test_a_corrupt_folder_is_not_pushed(hub, repo, small_releases, tmp_path):
    folder = shutil.copytree(small_releases[0], tmp_path / "copy")
    (folder / "data/iid-num_clients_2/test/client_1.parquet").write_bytes(b"PAR1")
    with pytest.raises(ValueError, match=r"test/client_1\.parquet"):
        push(folder, repo, "v1")
    assert not hub.log


@pytest.mark.parametrize("tag", ["main", "", "a b", "../v1", "0" * 40])
def test_unusable_tags(repo, small_releases, tag):
    with pytest.raises(ValueError, match="cannot be a tag"):
        push(small_releases[0], repo, tag)
