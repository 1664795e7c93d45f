"""Publishing a release to the Hugging Face Hub as one commit and an immutable tag."""

import hashlib
import re
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..release.manifest import MANIFEST, Manifest
from ..release.reader import REPO_NAME, Release, sha256_of
from ..sources import PathLike
from .verifying import verify

ATTEMPTS = 6
FIRST_PAUSE = 1.0  # seconds; it doubles with each attempt
_WORTH_RETRYING = (408, 412, 429, 500, 502, 503, 504)  # 412: the head moved
_DATASET: dict[str, Any] = {"repo_type": "dataset"}


@dataclass(frozen=True)
class Pushed:
    """What a push did or, in a dry run, would do."""

    private: bool
    uploads: dict[str, int] = field(default_factory=dict)  # bytes by path
    deletions: list[str] = field(default_factory=list)
    commit: str | None = None
    already_published: bool = False


def push(
    folder: PathLike, repo: str, tag: str, *, public: bool = False, dry_run: bool = False
) -> Pushed:
    """Verify `folder`, then make it the content of `repo` and tag it. It is safe to run again.

    The token is the Hub client's own: `hf auth login`, or `HF_TOKEN`.
    """
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils import httpx

    if not REPO_NAME.fullmatch(repo):
        raise ValueError(f"the repository must be given as owner/name, not {repo!r}")
    if not re.fullmatch(r"(?!main$|[0-9a-f]{40}$)\w+([.-]\w+)*", tag, re.ASCII):
        raise ValueError(f"{tag!r} cannot be a tag; use one such as v1")
    if not Path(folder).expanduser().is_dir():
        raise ValueError(f"there is no folder {folder}")
    local = Path(folder).expanduser()
    publisher = _Publisher(local, verify(local).manifest, repo, tag, public)
    attempt = 1
    while True:
        try:
            return publisher.attempt(dry_run)
        except (httpx.HTTPError, RuntimeError, ConnectionError) as raised:
            # The client wraps a failed upload in a RuntimeError.
            error = raised.__cause__ if isinstance(raised, RuntimeError) else raised
            if not isinstance(error, httpx.HTTPError | ConnectionError):
                raise
            status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
            if status in (401, 403):
                raise PermissionError(
                    f"the Hub refused access to {repo} ({status}). Run `hf auth login` with a "
                    "token that may write there"
                ) from error
            if status not in (None, *_WORTH_RETRYING) or attempt == ATTEMPTS:
                raise ConnectionError(
                    f"could not push to {repo}: {error}\nThe same command takes up from here"
                ) from error
        time.sleep(FIRST_PAUSE * 2 ** (attempt - 1))
        attempt += 1


class _Publisher:
    """Each attempt starts from what the Hub holds: a commit can land though its reply is lost."""

    def __init__(self, folder: Path, manifest: Manifest, repo: str, tag: str, public: bool) -> None:
        from huggingface_hub import HfApi

        self._api, self._folder, self._manifest = HfApi(), folder, manifest
        self._repo, self._tag, self._public = repo, tag, public
        self._hashes = {name: file.sha256 for name, file in manifest.files.items()}
        self._hashes[MANIFEST] = sha256_of(folder / MANIFEST)
        self._sent: Pushed | None = None

    def attempt(self, dry_run: bool) -> Pushed:
        from huggingface_hub import CommitOperationAdd, CommitOperationDelete
        from huggingface_hub.errors import RepositoryNotFoundError

        api, repo = self._api, self._repo
        try:
            info = api.dataset_info(repo)
        except RepositoryNotFoundError:
            if dry_run:
                return Pushed(not self._public, self._differing({}))
            api.create_repo(repo, private=not self._public, exist_ok=True, **_DATASET)
            info = api.dataset_info(repo)
        private = bool(info.private)
        if commit := self._tagged_commit():
            done = self._sent or Pushed(private, already_published=True)
            return replace(done, commit=commit)
        if not (private or self._public or self._manifest.in_catalogue):
            raise ValueError(
                f"{repo} is public and this is your own data; add --public to publish it"
            )

        commit, remote = str(info.sha), self._tree(str(info.sha))
        earlier = Release(repo, commit, on_hub=True).manifest.files if MANIFEST in remote else {}
        deletions = sorted((earlier.keys() & remote.keys()) - self._hashes.keys())
        plan = Pushed(private, self._differing(remote), deletions)
        if dry_run:
            return plan
        if plan.uploads or plan.deletions:
            self._sent = plan
            operations: list[CommitOperationAdd | CommitOperationDelete] = [
                *(CommitOperationAdd(name, self._folder / name) for name in plan.uploads),
                *(CommitOperationDelete(name) for name in plan.deletions),
            ]
            commit = api.create_commit(
                repo,
                operations,
                commit_message=f"Release {self._tag}",
                parent_commit=commit,
                **_DATASET,
            ).oid
        api.create_tag(repo, tag=self._tag, revision=commit, exist_ok=True, **_DATASET)
        # exist_ok is silent when someone else has just set the tag.
        return replace(self._sent or plan, commit=self._tagged_commit())

    def _tagged_commit(self) -> str | None:
        """The tag's commit, if the tag exists; an error if it holds another release."""
        tags = self._api.list_repo_refs(self._repo, **_DATASET).tags
        commit = next((tag.target_commit for tag in tags if tag.name == self._tag), None)
        if commit and self._differing(self._tree(self._tag)):
            raise ValueError(
                f"{self._repo} already has the tag {self._tag}, with other content. Releases are "
                "immutable: push this one under a new tag"
            )
        return commit

    def _tree(self, revision: str) -> dict[str, Any]:
        entries = self._api.list_repo_tree(
            self._repo, revision=revision, recursive=True, **_DATASET
        )
        return {entry.path: entry for entry in entries if hasattr(entry, "blob_id")}

    def _differing(self, remote: dict[str, Any]) -> dict[str, int]:
        def is_there(name: str) -> bool:
            if name not in remote or remote[name].lfs:
                return name in remote and remote[name].lfs.sha256 == self._hashes[name]
            content = (self._folder / name).read_bytes()
            git_hash = hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False)
            return bool(remote[name].blob_id == git_hash.hexdigest())

        return {k: (self._folder / k).stat().st_size for k in self._hashes if not is_there(k)}
