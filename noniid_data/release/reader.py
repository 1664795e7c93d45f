"""Release: checked access to the files of a release, in a folder or on the Hub."""

import hashlib
import os
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..partitions.partition import Partition
from ..sources import PathLike
from .manifest import MANIFEST, Manifest, assignment_path, client_path

REPO_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")


class ReleaseError(ValueError):
    """A release's content is not what its manifest says."""


def sha256_of(path: Path) -> str:
    """The SHA-256 of the file at `path`, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_data_file(name: str) -> bool:
    """Whether a card's configs could pick up the file at this path within a release."""
    return name.startswith("data/") and name.endswith(".parquet")


def _homes(folder: Path) -> list[Path]:
    """The folders that a release's files may lie in, once links are followed."""
    folder = folder.resolve()
    repository = folder.parent.parent
    if folder.parent.name == "snapshots" and repository.name.startswith("datasets--"):
        # The Hub's cache keeps Xet files in a store for all repositories, and the rest with each.
        return [folder, repository / "blobs", repository.parent / "blobs"]
    return [folder]


class Release:
    """The release in the folder `repo`, or at `revision` of the Hub's repository `repo`.

    `on_hub` says that `repo` is a repository even if a folder has its name. `manifest` is read
    at once, and other files when they are asked for.
    """

    def __init__(self, repo: PathLike, revision: str | None = None, on_hub: bool = False) -> None:
        self.name, self._revision = os.fspath(repo), revision
        path = Path(repo).expanduser()
        self.folder = None if on_hub or not path.is_dir() else path
        if self.folder:
            if revision is not None:
                raise ValueError(f"{repo} is a folder, which has no revisions; leave revision out")
            if not (self.folder / MANIFEST).is_file():
                raise ValueError(f"{repo} is not a release: it has no {MANIFEST}")
            manifest = self.folder / MANIFEST
        elif isinstance(repo, str) and REPO_NAME.fullmatch(repo):
            manifest = self._download(MANIFEST)
            # The cache names a folder for the commit. A branch may move before the next file.
            self._revision = manifest.parent.name
        else:
            raise ValueError(f"{repo} is neither a folder nor a Hub repository's owner/name")
        self._homes = tuple(os.path.join(home, "") for home in _homes(manifest.parent))
        self._real_folders: dict[str, str] = {}
        try:
            self.manifest = Manifest.from_bytes(manifest.read_bytes(), self.name)
        except ValueError:
            self._forget(manifest)
            raise

    def fetch(self, name: str) -> Path:
        """The local path of the listed file `name`, once its content has been checked."""
        return self._checked(name)[0]

    def _checked(self, name: str) -> tuple[Path, bytes]:
        expected = self.manifest.files[name]
        path = self.folder / name if self.folder else self._download(name)
        if not path.is_file():
            raise ReleaseError(f"{name} is missing from {self.name}")
        if self.folder and not self._is_within(path):
            raise ReleaseError(f"{name} links to a file outside {self.name}")
        content = path.read_bytes() if path.stat().st_size == expected.bytes else None
        if content is None or hashlib.sha256(content).hexdigest() != expected.sha256:
            self._forget(path)
            raise ReleaseError(f"{name} in {self.name} is corrupt: its hash is not the manifest's")
        return path, content

    def _is_within(self, path: Path) -> bool:
        """Thousands of files share a folder, whose links are followed once."""
        if path.is_symlink():
            return os.path.realpath(path).startswith(self._homes)
        folder = os.path.dirname(path)
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.join(os.path.realpath(folder), "")
        return self._real_folders[folder].startswith(self._homes)

    def client_file(self, variant: str, split: str, client: int) -> pq.ParquetFile:
        """The file of one client's rows of one split, from the very bytes that were checked."""
        _, content = self._checked(client_path(variant, split, client))
        return pq.ParquetFile(pa.BufferReader(content), pre_buffer=False)

    def table(self, variant: str, split: str, client: int) -> pa.Table:
        """One client's rows of one split, as they are stored."""
        return self.client_file(variant, split, client).read(use_threads=False)

    def partition(self, variant: str) -> Partition:
        """A variant's assignment of rows to clients, checked against the manifest."""
        partition = Partition.load(self.fetch(assignment_path(variant)))
        listed = self.manifest.variants[variant]
        found = partition.fingerprint, partition.recipe, partition.source_digest
        if found != (listed.fingerprint, listed.recipe, self.manifest.source_digest):
            raise ReleaseError(
                f"{assignment_path(variant)} is not the partition that the manifest lists"
            )
        return partition

    def present_files(self) -> list[str]:
        """The path of every file that is there, whether the manifest lists it or not."""
        if self.folder:
            paths = (path for path in self.folder.rglob("*") if not path.is_dir())
            return sorted(path.relative_to(self.folder).as_posix() for path in paths)
        from huggingface_hub import list_repo_files

        return list_repo_files(self.name, revision=self._revision, repo_type="dataset")

    def _download(self, name: str) -> Path:
        from huggingface_hub import errors, hf_hub_download

        where = f"{self.name} at {self._revision or 'main'}"
        try:
            return Path(
                hf_hub_download(self.name, name, repo_type="dataset", revision=self._revision)
            )
        except errors.LocalEntryNotFoundError as error:
            raise ConnectionError(
                f"{name} of {where} is not in the cache, and the Hub cannot be reached"
            ) from error
        except errors.RepositoryNotFoundError as error:
            raise ValueError(
                f"{self.name} is neither a folder nor a Hub dataset that you can read; "
                "for a private one, run `hf auth login`"
            ) from error
        except errors.RevisionNotFoundError as error:
            raise ValueError(f"{self.name} has no revision {self._revision!r}") from error
        except errors.EntryNotFoundError as error:
            raise ReleaseError(f"{name} is missing from {where}") from error

    def _forget(self, path: Path) -> None:
        """Drop a bad download from the Hub's cache, so that the next call fetches it again."""
        if not self.folder:
            path.resolve().unlink()
            path.unlink(missing_ok=True)
