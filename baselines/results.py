"""Reading `result.json` files. docs/formats.md describes them."""

import json
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
Result = dict[str, Any]


def read_result(path: Path) -> Result:
    try:
        result: Result = json.loads(path.read_bytes())
        newer = result["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not a result file: {error!r}") from error
    if newer:
        raise ValueError(f"{path} was written by a newer noniid-data: upgrade the package")
    return result


def read_results(folder: Path) -> list[Result]:
    return [read_result(path) for path in sorted(folder.glob("*/result.json"))]
