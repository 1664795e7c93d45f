"""Publishing a release to the Hugging Face Hub, whole or not at all, under an immutable tag."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..release.manifest import CARD, MANIFEST, Manifest
from ..release.reader import REPO_NAME, Release, is_data_file, sha256_of
from ..sources import PathLike
from . import repository
from .hub_rules import check_card
from .repository import Changes, Repository, Tree
from .retrying import with_retries
from .verifying import verify

_NOT_DATA = {".gitattributes", "LICENSE"}
_BLANK_CARD = re.compile(rb"(---\s+license: \S+\s+---)?\s*")  # as the Hub's web form makes it


@dataclass(frozen=True)
class Pushed:
    """What a push did or, in a dry run, would do. `commit` is the one that the tag points to."""

    private: bool
    uploads: dict[str, int] = field(default_factory=dict)  # bytes by path
    deletions: list[str] = field(default_factory=list)
    commit: str | None = None
    already_published: bool = False
    published: list[str] = field(default_factory=list)  # what the release holds, in sentences


def push(
    folder: PathLike, repo: str, tag: str, *, public: bool = False, dry_run: bool = False
) -> Pushed:
    """Verify the release in `folder`, then make it the content of `repo` and tag it `tag`.

    `repo` is owner/name; a new one is private unless `public`. `dry_run` sends nothing. Gives what
    was, or would be, uploaded and deleted. Calling it again finishes an interrupted push. The
    token is the Hub client's own: `hf auth login`, or `HF_TOKEN`.
    """
    if not REPO_NAME.fullmatch(repo):
        raise ValueError(f"the repository must be given as owner/name, not {repo!r}")
    if not re.fullmatch(r"(?!main$|[0-9a-f]{40}$)\w+([.-]\w+)*", tag, re.ASCII):
        raise ValueError(f"{tag!r} cannot be a tag; use one such as v1")
    local = Path(folder).expanduser()
    if not local.is_dir():
        raise ValueError(f"there is no folder {folder}")
    hub = Repository(repo)
    manifest = verify(local).manifest
    publisher = _Publisher(local, manifest, hub, tag, public)
    pushed = with_retries(lambda: publisher.attempt(dry_run), lambda: hub.commits_made, repo)
    return replace(pushed, published=manifest.published())


class _Publisher:
    """Each attempt starts from what the Hub holds: a commit can land though its reply is lost."""

    def __init__(
        self, folder: Path, manifest: Manifest, hub: Repository, tag: str, public: bool
    ) -> None:
        self._folder, self._manifest, self._hub = folder, manifest, hub
        self._tag, self._public = tag, public
        self._card = (folder / CARD).read_text("utf-8")
        check_card(self._card)
        self._hashes = {name: file.sha256 for name, file in manifest.files.items()}
        self._hashes[MANIFEST] = sha256_of(folder / MANIFEST)
        self._sent: Pushed | None = None

    def attempt(self, dry_run: bool) -> Pushed:
        hub = self._hub
        private = hub.is_private()
        is_new = private is None
        if is_new:
            if dry_run:
                return Pushed(not self._public, self._sizes(self._differing({})))
            hub.validate_card(self._card)
            hub.create(private=not self._public)
            private = hub.is_private()
        if private and self._public:
            raise ValueError(
                f"{hub.name} is private, and --public does not change that: its history may hold "
                "more than this release. Push to a new repository, or make this one public in "
                "its settings on the Hub"
            )
        if commit := self._tagged_commit():
            done = self._sent or Pushed(bool(private), already_published=True)
            return replace(done, commit=commit)
        if not (private or self._public or self._manifest.in_catalogue):
            raise ValueError(
                f"{hub.name} is public and this is your own data; add --public to publish it"
            )

        head = hub.commit_of("main")
        tree = hub.tree(head)
        deletions = sorted(self._earlier_release(head, tree) - self._hashes.keys())
        plan = Pushed(bool(private), self._sizes(self._differing(tree)), deletions)
        if dry_run:
            return plan
        if changes := self._changes(tree, deletions):
            if not is_new:
                hub.validate_card(self._card)
            self._sent = plan
            if len(changes) <= repository.FILES_PER_COMMIT:
                head = hub.commit(changes, f"Release {self._tag}", head)
            else:
                head = self._commit_by_pull_request(head, deletions)
        hub.set_tag(self._tag, head)
        # Someone else may have just set the tag.
        return replace(self._sent or plan, commit=self._tagged_commit())

    def _commit_by_pull_request(self, head: str, deletions: list[str]) -> str:
        """Gather several commits in a draft, so that main gets them at once. Gives main's head."""
        hub, heading = self._hub, f"Release {self._tag}"
        # A draft is taken up only for the same release and the same main, so it cannot conflict.
        prefix = f"{heading} (noniid-data "
        title = f"{prefix}{self._hashes[MANIFEST][:12]} on {head[:12]})"
        request = None
        for unfinished in hub.own_pull_requests():
            if unfinished.title == title and request is None:
                request = unfinished
            elif unfinished.title.startswith(prefix):
                hub.close(unfinished)
        if request is None:
            request = hub.draft_pull_request(title, "`noniid-data push` merges this once complete.")

        draft = hub.commit_of(request.git_reference)
        hub.commit(self._changes(hub.tree(draft), deletions), heading, draft, request.git_reference)
        moved = ConnectionError("someone else committed to it meanwhile")
        if hub.commit_of("main") != head:
            raise moved
        hub.merge(request)
        merged = hub.commit_of("main")
        # A merge, unlike a commit, cannot insist on its parent.
        tree = hub.tree(merged)
        if self._changes(tree, deletions) or any(map(is_data_file, tree.keys() - self._hashes)):
            raise moved
        return merged

    def _earlier_release(self, commit: str, tree: Tree) -> set[str]:
        """The files of the release at `commit`, if any; an error if there is other data."""
        hub, ours = self._hub, self._manifest
        listed: set[str] = set()
        if MANIFEST in tree:
            earlier = Release(hub.name, commit, on_hub=True).manifest
            if earlier.dataset != ours.dataset and earlier.source_digest != ours.source_digest:
                raise ValueError(
                    f"{hub.name} holds a release of {earlier.dataset!r}, and this is one of "
                    f"{ours.dataset!r}. Give each dataset a repository of its own"
                )
            listed = tree.keys() & {MANIFEST, *earlier.files}
            # Other files may stay, unless they would be overwritten or be read as a client's.
            unlisted = tree.keys() - listed
            other = {name for name in unlisted if name in self._hashes or is_data_file(name)}
        else:
            other = tree.keys() - _NOT_DATA
            if other == {CARD} and _BLANK_CARD.fullmatch(hub.read(CARD, commit)):
                other = set()
        if other:
            raise ValueError(
                f"{hub.name} holds other data, such as {min(other)}, which a push would replace "
                "or mix with the release. Push to a new repository, or delete those files first"
            )
        return listed

    def _tagged_commit(self) -> str | None:
        """The tag's commit, if the tag exists; an error if it holds another release."""
        if not self._hub.has_tag(self._tag):
            return None
        commit = self._hub.commit_of(self._tag)
        if self._differing(self._hub.tree(commit)):
            raise ValueError(
                f"{self._hub.name} already has the tag {self._tag}, with other content. Releases "
                "are immutable: push this one under a new tag"
            )
        return commit

    def _changes(self, tree: Tree, deletions: list[str]) -> Changes:
        """What is still to be done to `tree`."""
        uploads = {name: self._folder / name for name in self._differing(tree)}
        return {**uploads, **{name: None for name in deletions if name in tree}}

    def _differing(self, tree: Tree) -> list[str]:
        return [name for name in self._hashes if not self._is_in(tree, name)]

    def _is_in(self, tree: Tree, name: str) -> bool:
        if name not in tree:
            return False
        if tree[name].lfs:
            return bool(tree[name].lfs.sha256 == self._hashes[name])
        content = (self._folder / name).read_bytes()
        git_hash = hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False)
        return bool(tree[name].blob_id == git_hash.hexdigest())

    def _sizes(self, names: list[str]) -> dict[str, int]:
        return {name: (self._folder / name).stat().st_size for name in names}
