"""Doing something for every client's file of a release, side by side."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

from ..release.manifest import Manifest, client_path

T = TypeVar("T")


def for_each_file(
    manifest: Manifest, action: Callable[[str, str, int], T], doing: str
) -> dict[str, T]:
    """By path, what `action` gives for the file's variant, split and client."""
    shares = [(name, *share) for name in manifest.variants for share in manifest.shares(name)]
    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        outcomes = pool.map(lambda share: action(*share), shares)
        shown = tqdm(outcomes, doing, len(shares), leave=False, unit="file", disable=None)
        return dict(zip((client_path(*share) for share in shares), shown, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
