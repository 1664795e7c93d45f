"""Choosing each algorithm's setting on validation rows. Nothing here reads a test score."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from noniid_data.common import Result

from .records import training_options
from .rows import Row, data_key

# These say which experiment it is, so they are compared and never chosen.
_CONDITIONS = ("model", "fraction", "code")


def contests(rows: Sequence[Row]) -> list[list[Row]]:
    """Together, the rows that are settings of one algorithm in one experiment."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        if row.seeds:
            run = row.seeds[0]
            conditions = [training_options(run).get(name) for name in _CONDITIONS]
            key = [data_key(run), run["algorithm"], run["training_version"], row.cell.rounds]
            groups.setdefault(json.dumps([key, conditions]), []).append(row)
    return list(groups.values())


def tuned_options(rows: Sequence[Row]) -> dict[str, list[Any]]:
    """The options that `select` chooses among these rows, each with the values that were tried."""
    tried: dict[str, list[Any]] = {}
    for rivals in contests(rows):
        for name, values in rivals[0].options.items():
            if any(row.options.get(name) != values for row in rivals):
                known = tried.setdefault(name, [])
                for row in rivals:
                    known += [value for value in row.options.get(name, []) if value not in known]
    return tried


def select(rows: Sequence[Row]) -> list[Row]:
    """One row for each of the `contests`: the setting with the best mean validation accuracy.

    Only seeds with the same test rows choose together, since otherwise one's validation rows are
    another's test rows. Raises ValueError if a run has no validation score.
    """
    return [_best_of(rivals) for rivals in contests(rows)]


def _best_of(rivals: Sequence[Row]) -> Row:
    winners = []
    for test_rows in dict.fromkeys(_test_rows(run) for row in rivals for run in row.seeds):
        shares = [
            replace(
                row,
                runs=[run for run in row.runs if _test_rows(run) == test_rows],
                failed=[run for run in row.failed if _test_rows(run) == test_rows],
            )
            for row in rivals
        ]
        entered = [row for row in shares if row.seeds]
        if len({frozenset(map(_seeds, row.seeds)) for row in entered}) > 1:
            raise ValueError(
                f"the settings of {rivals[0].cell.algorithm} were run with different seeds, so "
                "none can be chosen fairly; give the options of one grid, without --report"
            )
        winners.append(min(entered, key=_rank))
    first = winners[0]
    is_one_setting = all(
        (row.cell, row.protocol) == (first.cell, first.protocol) for row in winners
    )
    return Row(
        first.cell,
        " / ".join(dict.fromkeys(row.protocol for row in winners)),
        first.figure if is_one_setting else None,
        [run for row in winners for run in row.runs],
        [run for row in winners for run in row.failed],
    )


def _test_rows(run: Result) -> int | None:
    """The seed that drew the test rows, or None if they came with the data."""
    recipe = run["data"]["recipe"]
    return recipe["seed"] if recipe["test_fraction"] or recipe.get("local_test_fraction") else None


def _seeds(run: Result) -> tuple[int, int]:
    return run["data"]["recipe"]["seed"], run["settings"]["seed"]


def _rank(row: Row) -> tuple[float, ...]:
    """Least is best. A diverged seed weighs more than any score, and the loss settles ties."""
    if not row.runs:
        return (row.diverged,)
    for run in row.ends:
        if "validation_accuracy" not in run["history"][-1]:
            raise ValueError(
                f"the run {run['name']} has no validation score to choose by; train with "
                "--validation-fraction 0.2"
            )
    accuracy, loss = (
        statistics.fmean(run["history"][-1][name] for run in row.ends)
        for name in ("validation_accuracy", "validation_loss")
    )
    return row.diverged, -round(accuracy, 12), loss
