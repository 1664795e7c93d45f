"""LEAF's JSON (Caldas et al., 2018), in which each user is a client."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ..options import ReadOptions
from ..parts import Part
from .text import read_text

_OTHER_JSON = (
    "it is not LEAF's JSON, with users and user_data. For JSON Lines, end its name in .jsonl; "
    "read any other JSON yourself, and pass a DataFrame"
)


def read(file: Path, name: str, options: ReadOptions) -> list[Part]:
    """A part for each user."""
    text = read_text(file)[0]
    try:
        content = json.loads(text)
        users = [str(user) for user in content["users"]]
        rows = {user: (data["x"], data["y"]) for user, data in content["user_data"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(_OTHER_JSON) from error
    odd = sorted(set(users) ^ rows.keys())
    if odd or len(users) != len(rows):
        raise ValueError(f"users and user_data do not list the same users, once each: {odd[:5]}")
    sizes = [len(rows[user][1]) for user in users]
    if content.get("num_samples", sizes) != sizes:
        raise ValueError("num_samples does not give each user's number of rows")
    return [
        Part(name, arrays=(_features(rows[user][0]), rows[user][1]), client=user) for user in users
    ]


def _features(rows: list[Any]) -> Any:
    """Numbers as floats, whether or not one user's happen to be whole."""
    try:
        x = np.array(rows)
    except ValueError:  # of different lengths
        return rows
    return x.astype(np.float64) if x.dtype.kind in "biuf" else rows
