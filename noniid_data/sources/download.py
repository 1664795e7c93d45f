"""Getting a dataset's official files, verified: from the user's folder, or else by download."""

import gzip
import hashlib
import io
import shutil
import tarfile
import zlib
from pathlib import Path

from .catalogue import CATALOGUE, Entry, OfficialFile

RETRIES = 3
USER_AGENT = "noniid-data (a Python package of datasets for federated learning)"


class DownloadError(OSError):
    """An official file could not be fetched."""


def official_content(
    entry: Entry, root: Path | None, downloads: Path, download: bool = True
) -> dict[str, bytes]:
    """The bytes of each of `entry`'s files, unpacked and checked against its checksum, by name.

    A file is looked for under `root`, then in the folder `downloads`, and is fetched into that
    if it is in neither. With `download` off, that is a FileNotFoundError.
    """
    folders = [root / entry.folder, root / entry.name, root, downloads] if root else [downloads]
    content: dict[str, bytes] = {}
    for file in entry.files:
        for folder in folders:
            if found := _read(entry, file, folder):
                break
        else:
            if not download:
                raise FileNotFoundError(f"{file.name} is neither under root nor in the cache")
            _download(entry, file, downloads)
            found = _read(entry, file, downloads)
        content |= found
    return content


def _read(entry: Entry, file: OfficialFile, folder: Path) -> dict[str, bytes]:
    """Empty if `folder` does not hold the file."""

    def checked(raw: bytes, expected: str, place: Path) -> bytes:
        found = hashlib.md5(raw, usedforsecurity=False).hexdigest()
        if found != expected:
            raise ValueError(_mismatch(entry, file, place, found, expected))
        return raw

    path, members = folder / file.name, file.members.items()
    if members and all((folder / name).is_file() for name in file.members):
        return {
            name: checked((folder / name).read_bytes(), md5, folder / name) for name, md5 in members
        }
    if not path.is_file():
        return {}
    if members:
        # Unpacked content is what counts, so a copy that was compressed again is accepted.
        unpacked = _unpack(file, path)
        return {name: checked(unpacked[name], md5, path) for name, md5 in members}
    raw = checked(path.read_bytes(), file.md5, path)
    if path.suffix == ".gz":
        return {path.stem: gzip.decompress(raw)}
    return {file.name: raw}


def _unpack(file: OfficialFile, path: Path) -> dict[str, bytes]:
    try:
        unzipped = gzip.decompress(path.read_bytes())
        if not file.name.endswith(".tar.gz"):
            return dict.fromkeys(file.members, unzipped)
        with tarfile.open(fileobj=io.BytesIO(unzipped)) as archive:
            return {
                name: (archive.extractfile(name) or io.BytesIO()).read() for name in file.members
            }
    except (gzip.BadGzipFile, EOFError, zlib.error, tarfile.TarError, KeyError) as error:
        raise ValueError(f"{path} is damaged ({error}); replace it with {file.url}") from error


def _mismatch(entry: Entry, file: OfficialFile, path: Path, found: str, expected: str) -> str:
    for other in CATALOGUE.values():
        if any(found in (known.md5, *known.members.values()) for known in other.files):
            return (
                f"{path} is a file of {other.name!r}, not of {entry.name!r}, and their row numbers "
                f"differ. Ask for {other.name!r}, or use a root that holds {file.url}"
            )
    return (
        f"{path} is not the official {entry.name} file: its MD5 is {found}, not {expected}. "
        f"Replace it with {file.url}, or give its path as the dataset to use it as your own data"
    )


def _download(entry: Entry, file: OfficialFile, downloads: Path) -> None:
    from filelock import FileLock

    downloads.mkdir(parents=True, exist_ok=True)
    with FileLock(downloads / "lock"):
        # Datasets that share an archive share this folder, and another may have just fetched it.
        if not (downloads / file.name).is_file():
            _fetch(entry, file, downloads)


def _fetch(entry: Entry, file: OfficialFile, downloads: Path) -> None:
    import pooch

    # Zenodo has answered 403 to the default agent of `requests`.
    downloader = pooch.HTTPDownloader(
        progressbar=True, chunk_size=2**16, headers={"User-Agent": USER_AGENT}
    )
    # The caller holds the folder's lock, so whatever is staged here is a killed download's.
    staging = downloads / "partial"
    shutil.rmtree(staging, ignore_errors=True)
    fetcher = pooch.Pooch(
        staging, "", {file.name: f"md5:{file.md5}"}, {file.name: file.url}, retry_if_failed=RETRIES
    )
    try:
        Path(fetcher.fetch(file.name, downloader=downloader)).replace(downloads / file.name)
    except (OSError, ValueError) as error:
        raise DownloadError(
            f"could not download {entry.name} from {file.url}: {error}\n"
            f"Fetch it by hand and save it as {downloads / file.name}"
        ) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
