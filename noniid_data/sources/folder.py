"""The files under a folder that may be data, and those that plainly are not."""

import json
import os
import re
import zipfile
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

EXPORT_RECORD = ".noniid-data-export"  # lists the files that an export wrote
_SYSTEM = re.compile(r"\..*|~\$.*|__macosx|__pycache__|thumbs\.db|desktop\.ini")
_DOCUMENT = re.compile(
    r"readme(\.\w+)?|(licen[cs]e|citation|changelog|copying|notice)(\.txt)?|dataset_infos?\.json"
    r"|.*\.(md|rst|pdf|docx?|html?|names|bib|cff|py|ipynb|r|sh|ya?ml|toml|log)"
)
_RUN = re.compile(r".*-[0-9a-f]{12}")
_REPORT = re.compile(r"(report|accuracy)(-[\w-]+)?\.\w+")


@dataclass
class Listing:
    """Paths are relative, and have / between their parts on every system."""

    files: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def list_folder(root: Path) -> Listing:
    """Every file, once: a link to a folder that is read anyway is skipped."""
    listing, exported = Listing(), set()
    visited = {os.fspath(parent) for parent in root.resolve().parents}
    folders, links = deque([""]), deque[str]()
    while folders or links:
        prefix = (folders or links).popleft()
        folder = os.path.realpath(root / prefix)
        if folder in visited:
            listing.skipped.append(prefix)
            continue
        visited.add(folder)
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        names = {entry.name for entry in entries}
        if "manifest.json" in names and _is_release(Path(folder)):
            if not prefix:
                raise ValueError(f"{root} is a release: load it with repo=")
            listing.skipped.append(prefix)
            continue
        if EXPORT_RECORD in names:
            exported |= {
                prefix + name for name in json.loads(Path(folder, EXPORT_RECORD).read_bytes())
            }
        runs = {entry.name for entry in entries if entry.is_dir() and _is_run(Path(entry))}
        for entry in entries:
            name, path = entry.name.lower(), prefix + entry.name
            if _SYSTEM.fullmatch(name):
                continue
            if entry.name in runs or (runs and _REPORT.fullmatch(name)):
                listing.skipped.append(path)
            elif entry.is_dir():
                (links if entry.is_symlink() else folders).append(path + "/")
            elif not entry.is_file():
                raise ValueError(f"{root / path} is a broken link, or no ordinary file")
            elif _DOCUMENT.fullmatch(name) or (name.endswith(".npz") and _is_partition(entry.path)):
                listing.skipped.append(path)
            else:
                listing.files.append(path)
    if not exported >= set(listing.files):  # else the export itself is what was asked for
        listing.skipped += sorted(exported.intersection(listing.files))
        listing.files = [path for path in listing.files if path not in exported]
    return listing


def _is_release(folder: Path) -> bool:
    with (folder / "manifest.json").open("rb") as file:
        return b'"noniid-data release"' in file.read(100)


def _is_run(folder: Path) -> bool:
    marks = ("result.json", ".lock", "checkpoint", "scratch")
    return bool(_RUN.fullmatch(folder.name)) and any((folder / mark).exists() for mark in marks)


def _is_partition(path: str) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {"header.npy", "train_owners.npy"} <= set(archive.namelist())
