import uuid

import pytest

from noniid_data import Recipe
from noniid_data.publish import build, push, retrying


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds for which a push would have waited."""
    seconds = []
    monkeypatch.setattr(retrying, "sleep", seconds.append)
    return seconds


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The six schemes on digits. Tests that change it take a copy."""
    folder = tmp_path_factory.mktemp("release") / "digits"
    build("digits", folder)
    return folder


@pytest.fixture(scope="session")
def small_releases(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("small") / name for name in ("first", "second")]
    build("digits", folders[0], [Recipe.of(s, num_clients=2) for s in ("iid", "dirichlet")])
    build("digits", folders[1], [Recipe.of(s, num_clients=2) for s in ("iid", "quantity")])
    return folders


@pytest.fixture
def repo():
    return f"owner/r{uuid.uuid4().hex}"


@pytest.fixture(scope="session")
def published(release):
    push(release, "owner/digits", "v1", public=True)
    return "owner/digits"
