import shutil

import numpy as np
import pytest
from fake_hub import DROP_REPLY, LATE_REPLY, QUOTA_SECONDS, PullRequest, Repo

from noniid_data import Recipe
from noniid_data.publish import build, hub_rules, push, repository, retrying, verify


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
        ("/commit/", 504),
        ("/commit/", LATE_REPLY),
        ("/validate-yaml", 504),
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
        ("/commit/", lambda: hub.repos[repo].commit(hub.repos[repo].files() | {"LICENSE": b""}))
    )
    push(small_releases[0], repo, "v1")
    assert_published(hub, repo, small_releases[0], others=(".gitattributes", "LICENSE"))


def test_a_tag_set_by_another_writer_meanwhile_is_reported(hub, repo, small_releases):
    hub.faults.append(
        ("/tag/", lambda: hub.repos[repo].tags.update(v1=next(iter(hub.repos[repo].commits))))
    )
    with pytest.raises(ValueError, match="immutable"):
        push(small_releases[0], repo, "v1")


@pytest.mark.parametrize("step", ["/commit/", "/tag/"])
def test_retries_end_and_a_rerun_finishes(hub, repo, small_releases, step):
    hub.faults += [(step, 500)] * (retrying.ATTEMPTS + 1)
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
    assert len(hub.requests("/repos/create")) == 1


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


def test_the_commit_that_is_printed_is_the_tags(hub, repo, small_releases, cli):
    for _ in range(2):
        printed = cli("push", small_releases[0], repo, "--tag", "v1")
        assert hub.repos[repo].tags["v1"] in printed


def test_a_spent_quota_is_waited_for(hub, repo, small_releases, pauses):
    hub.faults += [("/commit/", 429), ("/commit/", 500)]
    push(small_releases[0], repo, "v1")
    assert pauses == [QUOTA_SECONDS + 1, 2]


def test_a_gateways_page_in_place_of_the_clients_own_card_check(hub, repo, small_releases):
    hub.faults += [("/validate-yaml", None), ("/validate-yaml", 504)]
    push(small_releases[0], repo, "v1")
    assert not hub.faults
    assert_published(hub, repo, small_releases[0])


@pytest.mark.parametrize(
    ("step", "status", "words", "tries"),
    [
        ("/commit/", 504, "took too long", retrying.ATTEMPTS),
        ("/commit/", 413, "larger than the Hub takes", 1),
        ("/validate-yaml", 413, "larger than the Hub takes", 1),
        ("/commit/", 403, "may not write", 1),
        ("/repos/create", 403, "may not write", 1),
    ],
)
def test_lasting_faults_get_plain_words(hub, repo, small_releases, cli, step, status, words, tries):
    hub.faults += [(step, status)] * 10
    message = cli("push", small_releases[0], repo, "--tag", "v1", fails=True)
    assert words in message and "<" not in message and hub.address not in message
    assert len(hub.requests(step)) == tries


@pytest.mark.parametrize("tag", ["v1", "v2"])
@pytest.mark.parametrize("dry_run", [False, True])
def test_public_on_a_private_repository_is_refused(hub, repo, small_releases, tag, dry_run):
    push(small_releases[0], repo, "v1")
    hub.log.clear()
    with pytest.raises(ValueError, match=r"is private.*history"):
        push(small_releases[0], repo, tag, public=True, dry_run=dry_run)
    assert not hub.requests("POST|PUT")


def test_licence_identifiers():
    hub_rules.check_license("cc-by-nc-4.0")
    for wrong, hint in [("cc-by-4", "Did you mean 'cc-by-4.0'"), ("MIT", "'mit'"), ("x", "other")]:
        with pytest.raises(ValueError, match=hint):
            hub_rules.check_license(wrong)


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("noniid_data.publish.hub_rules.LICENSES", ("mit",), "unknown Hub license"),
        ("noniid_data.publish.hub_rules.MAX_CARD_BYTES", 1000, "the card has"),
        ("fake_hub.LICENSES", {"mit"}, "the Hub refuses this release's card.*license"),
        ("fake_hub.FakeHub.max_card_bytes", 1000, "larger than the Hub takes"),
    ],
)
def test_a_card_that_would_be_refused_leaves_no_repository(
    hub, repo, small_releases, monkeypatch, limit, value, message
):
    monkeypatch.setattr(limit, value)
    with pytest.raises((ValueError, ConnectionError), match=message):
        push(small_releases[0], repo, "v1")
    assert repo not in hub.repos


def holding(hub, repo, files):
    hub.repos[repo] = Repo(private=True)
    hub.repos[repo].commit({".gitattributes": b"*.parquet filter=lfs\n"} | files)


@pytest.mark.parametrize(
    "files",
    [
        {"README.md": b"---\nlicense: mit\n---\n# My survey\n"},
        {"data/train-00000-of-00001.parquet": b"PAR1"},
        {"survey.csv": b"a,b\n"},
        {"manifest.json": b'{"name": "mine"}'},
    ],
    ids=min,
)
def test_a_repository_of_other_data_is_left_alone(hub, repo, small_releases, files):
    holding(hub, repo, files)
    with pytest.raises(ValueError, match=r"holds other data|not that of a noniid-data release"):
        push(small_releases[0], repo, "v1")
    assert not hub.requests("POST|PUT")


def test_a_repository_fresh_from_the_web_form_is_used(hub, repo, small_releases):
    holding(hub, repo, {"README.md": b"---\r\nlicense: mit\r\n---\r\n"})
    push(small_releases[0], repo, "v1")
    assert_published(hub, repo, small_releases[0])


def test_other_data_beside_a_release_is_refused(hub, repo, small_releases, tmp_path):
    push(small_releases[0], repo, "v1")
    build((np.eye(8), np.arange(8) % 2), tmp_path / "own", [Recipe.of("iid", num_clients=2)])
    with pytest.raises(ValueError, match="holds a release of 'digits'"):
        push(tmp_path / "own", repo, "v2")
    hub.repos[repo].commit(hub.repos[repo].files() | {"data/more.parquet": b"PAR1"})
    with pytest.raises(ValueError, match=r"other data, such as data/more\.parquet"):
        push(small_releases[1], repo, "v2")


@pytest.fixture
def small_commits(hub, monkeypatch):
    monkeypatch.setattr(repository, "FILES_PER_COMMIT", 2)
    monkeypatch.setattr(hub, "max_commit_files", 2)
    monkeypatch.setattr(hub, "page_size", 10)


def assert_main_was_always_whole(hub, repo, *folders):
    whole = [{}, *map(content, folders)]
    for commit in hub.repos[repo].history:
        files = hub.repos[repo].files(commit)
        assert {k: v for k, v in files.items() if k not in (".gitattributes", "LICENSE")} in whole


def statuses(hub, repo):
    return [request.status for request in hub.repos[repo].pull_requests]


def test_large_releases_reach_main_at_once(hub, repo, small_releases, small_commits):
    for tag, folder in zip(("v1", "v2"), small_releases, strict=True):
        assert push(folder, repo, tag).commit == hub.repos[repo].head
        assert_published(hub, repo, folder, tag)
    assert statuses(hub, repo) == ["merged", "merged"]
    assert_main_was_always_whole(hub, repo, *small_releases)
    assert verify(repo, "v2").regenerated


@pytest.mark.parametrize("step", ["POST .*/discussions$", "/commit/", "/status", "/merge"])
@pytest.mark.parametrize("fault", [500, LATE_REPLY])
def test_a_large_push_outlasts_a_fault(hub, repo, small_releases, small_commits, step, fault):
    hub.faults.append((step, fault))
    pushed = push(small_releases[0], repo, "v1")
    assert not hub.faults and pushed.uploads.keys() == content(small_releases[0]).keys()
    assert_published(hub, repo, small_releases[0])
    assert statuses(hub, repo) == ["merged"]


def test_faults_between_batches_do_not_add_up(hub, repo, small_releases, small_commits):
    hub.faults += [("/commit/", 429), ("/commit/", None)] * (retrying.ATTEMPTS + 1)
    push(small_releases[0], repo, "v1")
    assert not hub.faults


def interrupt(hub, repo, folder):
    hub.faults += [("/commit/", None)] * 3 + [("/commit/", 500)] * retrying.ATTEMPTS
    with pytest.raises(ConnectionError, match="same command"):
        push(folder, repo, "v1")
    assert len(hub.repos[repo].history) == 1 and not hub.repos[repo].tags
    hub.log.clear()


def test_an_interrupted_push_sends_only_the_rest(hub, repo, small_releases, small_commits):
    interrupt(hub, repo, small_releases[0])
    push(small_releases[0], repo, "v1")
    assert len(hub.requests("/commit/")) == (len(content(small_releases[0])) + 1) // 2 - 3
    assert_published(hub, repo, small_releases[0])
    assert statuses(hub, repo) == ["merged"]


def test_the_draft_of_another_build_is_not_mixed_in(hub, repo, small_releases, small_commits):
    interrupt(hub, repo, small_releases[0])
    push(small_releases[1], repo, "v1")
    assert_published(hub, repo, small_releases[1])
    assert statuses(hub, repo) == ["closed", "merged"]


def test_someone_elses_pull_request_is_never_merged(hub, repo, small_releases, small_commits):
    interrupt(hub, repo, small_releases[0])
    (ours,) = hub.repos[repo].pull_requests
    hub.repos[repo].pull_requests[0] = PullRequest(ours.title, "another", ours.base, ours.head)
    push(small_releases[0], repo, "v1")
    assert statuses(hub, repo) == ["draft", "merged"]


@pytest.mark.parametrize("step", ["/commit/", "/merge"])
def test_main_may_move_during_a_large_push(hub, repo, small_releases, small_commits, step):
    hub.faults.append(
        (step, lambda: hub.repos[repo].commit(hub.repos[repo].files() | {"LICENSE": b""}))
    )
    push(small_releases[0], repo, "v1")
    assert_published(hub, repo, small_releases[0], others=(".gitattributes", "LICENSE"))
    assert_main_was_always_whole(hub, repo, small_releases[0])
