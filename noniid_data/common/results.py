"""Reading the `result.json` files of training runs. docs/formats.md describes them."""

import json
from pathlib import Path
from typing import Any

from .checks import check_format_version

RESULT_FORMAT_VERSION = 1
Result = dict[str, Any]


def read_result(path: Path) -> Result:
    try:
        result: Result = json.loads(path.read_bytes())
        version = result["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not a result file: {error!r}") from error
    check_format_version(version, RESULT_FORMAT_VERSION, str(path))
    return result


def read_results(folder: Path) -> list[Result]:
    """The runs in an output folder."""
    if not folder.is_dir():
        raise ValueError(f"there is no folder of runs {folder}")
    return [read_result(path) for path in sorted(folder.glob("*/result.json"))]
