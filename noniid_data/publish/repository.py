"""A dataset repository on the Hub: what it holds, and changing its main branch all at once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tqdm import tqdm

FILES_PER_COMMIT = 100  # the Hub's advice: a commit times out after 60 s
_DATASET: dict[str, Any] = {"repo_type": "dataset"}

Tree = dict[str, Any]  # the client's RepoFile, by path
Changes = Mapping[str, Path | None]  # by path: the file to upload, or None to delete


class Repository:
    """The Hub's dataset `name`, given as owner/name. `commits_made` counts this object's."""

    def __init__(self, name: str) -> None:
        from huggingface_hub import HfApi

        self.name, self._api, self.commits_made = name, HfApi(), 0

    def is_private(self) -> bool | None:
        """Whether the repository is private, or None if there is none."""
        from huggingface_hub.errors import RepositoryNotFoundError

        try:
            return bool(self._api.dataset_info(self.name).private)
        except RepositoryNotFoundError:
            return None

    def create(self, private: bool) -> None:
        """Make the repository. One that exists keeps its visibility."""
        self._api.create_repo(self.name, private=private, exist_ok=True, **_DATASET)

    def validate_card(self, card: str) -> None:
        """Raise a ValueError if the Hub refuses this README.md. The repository need not exist."""
        from huggingface_hub.utils import build_hf_headers, get_session, hf_raise_for_status

        # The client's public check, RepoCard.validate, ignores HF_ENDPOINT.
        response = get_session().post(
            f"{self._api.endpoint}/api/validate-yaml",
            json={"content": card, "repoType": "dataset"},
            headers=build_hf_headers(),
        )
        if response.status_code == 400:
            reasons = [str(error.get("message")) for error in response.json().get("errors", [])]
            raise ValueError(f"the Hub refuses this release's card: {'; '.join(reasons)}")
        hf_raise_for_status(response)

    def commit_of(self, revision: str = "main") -> str:
        """The commit that a branch, tag or pull request's ref points to."""
        # Not from the list of refs, which gives an annotated tag's own id.
        return str(self._api.dataset_info(self.name, revision=revision).sha)

    def has_tag(self, tag: str) -> bool:
        """Whether the repository has this tag."""
        tags = self._api.list_repo_refs(self.name, **_DATASET).tags
        return any(found.name == tag for found in tags)

    def set_tag(self, tag: str, commit: str) -> None:
        """Tag `commit`. A tag that exists is left, in silence, where it is."""
        self._api.create_tag(self.name, tag=tag, revision=commit, exist_ok=True, **_DATASET)

    def tree(self, commit: str) -> Tree:
        """The files at `commit`."""
        entries = self._api.list_repo_tree(self.name, revision=commit, recursive=True, **_DATASET)
        return {entry.path: entry for entry in entries if hasattr(entry, "blob_id")}

    def read(self, path: str, commit: str) -> bytes:
        """The content of one file at `commit`."""
        saved = self._api.hf_hub_download(self.name, path, revision=commit, **_DATASET)
        return Path(saved).read_bytes()

    def commit(self, changes: Changes, message: str, parent: str, branch: str = "main") -> str:
        """Apply `changes` to `branch`, whose head must be `parent`. Gives the new head."""
        from huggingface_hub import CommitOperationAdd, CommitOperationDelete

        names = list(changes)
        starts = range(0, len(names), FILES_PER_COMMIT)
        hide_bar = True if len(starts) == 1 else None
        for start in tqdm(starts, "uploading", leave=False, unit="commit", disable=hide_bar):
            operations: list[CommitOperationAdd | CommitOperationDelete] = []
            for name in names[start : start + FILES_PER_COMMIT]:
                if file := changes[name]:
                    operations.append(CommitOperationAdd(name, file))
                else:
                    operations.append(CommitOperationDelete(name))
            parent = self._api.create_commit(
                self.name,
                operations,
                commit_message=message,
                revision=branch,
                parent_commit=parent,
                **_DATASET,
            ).oid
            self.commits_made += 1
        return parent

    def own_pull_requests(self) -> list[Any]:
        """The client's Discussion for each unfinished pull request of the token's user."""
        # Anyone may open one on a public repository, under any title.
        user = self._api.whoami(cache=True)["name"]
        found = self._api.get_repo_discussions(
            self.name, author=user, discussion_type="pull_request", **_DATASET
        )
        return [request for request in found if request.status in ("draft", "open")]

    def draft_pull_request(self, title: str, description: str) -> Any:
        """Start a pull request from the head of main. Gives the client's Discussion."""
        return self._api.create_pull_request(self.name, title, description=description, **_DATASET)

    def close(self, request: Any) -> None:
        """Give up a pull request."""
        self._api.change_discussion_status(self.name, request.num, "closed", **_DATASET)

    def merge(self, request: Any) -> None:
        """Merge a pull request into main. The Hub merges no draft, so that is opened first."""
        if request.status == "draft":
            self._api.change_discussion_status(self.name, request.num, "open", **_DATASET)
        self._api.merge_pull_request(self.name, request.num, **_DATASET)
