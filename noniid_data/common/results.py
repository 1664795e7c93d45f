"""Reading the `result.json` files of training runs. docs/formats.md describes them."""

import json
from pathlib import Path
from typing import Any

from .checks import check_format_version

RESULT_FORMAT_VERSION = 2
Result = dict[str, Any]


def read_result(path: Path) -> Result:
    """The content of one `result.json`. Raises ValueError if it is none, or too new."""
    try:
        result: Result = json.loads(path.read_bytes())
        version = result["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not a result file: {error!r}") from error
    check_format_version(version, RESULT_FORMAT_VERSION, str(path))
    return result


def read_results(folder: Path) -> list[Result]:
    """The runs in an output folder."""
    folder = folder.expanduser()
    if not folder.is_dir():
        raise ValueError(f"there is no folder of runs {folder}")
    return [read_result(path) for path in sorted(folder.glob("*/result.json"))]


def rounds_done(result: Result) -> int:
    """The last round that a run finished; 0 if it diverged in its first."""
    return int(result["history"][-1]["round"]) if result["history"] else 0


def own_accuracy(entry: dict[str, Any]) -> float:
    """A `history` entry's accuracy, with each client's own model where clients have one."""
    return float(entry.get("personal_accuracy", entry["accuracy"]))


def until_round(result: Result, round: int) -> Result:
    """The result as it stood after `round`. Raises ValueError if that round was not scored."""
    history = [entry for entry in result["history"] if entry["round"] <= round]
    if not history or history[-1]["round"] != round:
        raise ValueError(f"the run {result['name']} has no score for round {round}")
    of_later_rounds = ["diverged"]
    if round < rounds_done(result):
        of_later_rounds += ["checkpoint", "model_sha256", "clients"]
    kept = {key: value for key, value in result.items() if key not in of_later_rounds}
    return kept | {"history": history}
