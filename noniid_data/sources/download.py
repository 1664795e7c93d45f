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
    """The bytes of each unpacked file, every one checked against its checksum."""
    folders = [root / entry.folder, root / entry.name, root, downloads] if root else [downloads]
    content: dict[str, bytes] = {}
    for file in entry.files:
        found = next(filter(None, (_read(entry, file, folder) for folder in folders)), None)
        if found is None and not download:
            raise FileNotFoundError(f"{file.name} is neither under root nor in the cache")
        if found is None:
            _download(entry, file, downloads)
        content |= found or _read(entry, file, downloads)
    return content


def _read(entry: Entry, file: OfficialFile, folder: Path) -> dict[str, bytes]:
    path = folder / file.name
    if file.members and all((folder / name).is_file() for name in file.members):
        content = {name: (folder / name).read_bytes() for name in file.members}
        places = {name: folder / name for name in content}
    elif path.is_file():
        content = _unpack(file, path)
        places = dict.fromkeys(content, path)
    else:
        return {}
    # Unpacked content is what counts, so a copy that was compressed again is accepted.
    for name, expected in (file.members or {file.name: file.md5}).items():
        found = hashlib.md5(content[name], usedforsecurity=False).hexdigest()
        if found != expected:
            raise ValueError(_mismatch(entry, file, places[name], found, expected))
    return content


def _unpack(file: OfficialFile, path: Path) -> dict[str, bytes]:
    if not file.members:
        return {file.name: path.read_bytes()}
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
    import pooch

    # Zenodo has answered 403 to the default agent of `requests`.
    downloader = pooch.HTTPDownloader(progressbar=True, headers={"User-Agent": USER_AGENT})
    # The caller holds the dataset's lock, so whatever is staged here is a killed download's.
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
