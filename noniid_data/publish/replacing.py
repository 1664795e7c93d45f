"""Putting a new release in a folder's place, whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from ..release.manifest import CARD, MANIFEST
from ..release.reader import Release, sha256_of


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Yield an empty folder, which becomes `out` if the block succeeds."""
    out = out.expanduser().resolve()
    if Path.cwd().is_relative_to(out):
        raise ValueError(f"{out} would be replaced while you are in it; name a new folder")
    new, old, lock = (out.with_name(f".{out.name}.{part}") for part in ("partial", "old", "lock"))
    out.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        if old.exists() and not out.exists():  # killed between the two renames below
            old.rename(out)
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
        _check_replaceable(out)
        new.mkdir()
        try:
            yield new
            _check_replaceable(out)
            if out.exists():
                out.rename(old)
            new.rename(out)
        finally:
            if old.exists() and not out.exists():
                old.rename(out)
            for leftover in (new, old):
                shutil.rmtree(leftover, ignore_errors=True)


def _check_replaceable(out: Path) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not (out / MANIFEST).is_file():
        raise ValueError(f"{out} exists and is not a release, so it will not be overwritten")
    release = Release(out)
    if (out / CARD).is_file() and sha256_of(out / CARD) != release.manifest.files[CARD].sha256:
        raise ValueError(
            f"{out / CARD} was edited by hand, and a rebuild would discard that. Move it out of "
            "the folder, and give your text as --description"
        )
    for name in release.present_files():
        if name not in release.manifest.files and Path(name).name not in (MANIFEST, ".DS_Store"):
            raise ValueError(
                f"{out} holds {name}, which is not part of the release and would be lost"
            )
