"""A report's rows as the cells of a table, whatever it is then written in."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .labels import differing, option_names, option_of, shared, sortable, spelled
from .measures import ACCURACY, SCORES, Measure, View, cost_of_target
from .rows import Row

Columns = dict[str, list[str]]
_ALWAYS = ("algorithm", "accuracy")


class Table(NamedTuple):
    """The first `labels` columns say what a row is, and the others how it did."""

    header: list[str]
    lines: list[tuple[str, ...]]
    labels: int
    caption: str


def table_of(rows: Sequence[Row], view: View, tuned: Mapping[str, Sequence[Any]]) -> Table:
    """The table to read. What is the same in every row is in its caption.

    `tuned` has the values that were tried of each option that was chosen.
    """
    labels, constant = {}, {}
    for name, cells in _label_columns(rows, [*differing(rows), *tuned]).items():
        values = set(filter(None, cells))
        if len(values) == 1 and all(cells) and name not in (*_ALWAYS, *tuned, "diverged"):
            constant[name] = cells[0]
        elif values:
            labels[name] = cells
    scores = {each.header: [_spread(row, each) for row in rows] for each in view.measures(rows)}
    scores |= _target_columns(rows, view.target) | _paper_columns(rows)
    scores = {name: cells for name, cells in scores.items() if any(cells) or name in _ALWAYS}
    constant |= {name: value for name, value in shared(rows).items() if name not in labels}
    lines = list(zip(*labels.values(), *scores.values(), strict=True))
    return Table([*labels, *scores], lines, len(labels), _caption(rows, view, constant, tuned))


def all_columns(rows: Sequence[Row], view: View) -> tuple[Columns, Columns]:
    """For a spreadsheet: a column for every option, and every measure beside its deviation."""
    scores = {}
    for each in View(list(SCORES), view.last).measures(rows):
        deviation = "deviation" if each is ACCURACY else f"{each.header} deviation"
        scores[each.header] = [_number(row.mean(each.score), each.decimals) for row in rows]
        scores[deviation] = [_number(row.deviation(each.score), each.decimals) for row in rows]
    if view.target is not None:
        costs = [cost_of_target(row, view.target) for row in rows]
        scores["seeds at target"] = [str(cost.reached) for cost in costs]
        scores["rounds to target"] = [_number(cost.rounds, 1) for cost in costs]
        scores["bytes to target"] = [_number(cost.bytes, 0) for cost in costs]
    labels = _label_columns(rows, option_names(rows)) | {"protocol": [row.protocol for row in rows]}
    return labels, scores | _paper_columns(rows)


def _label_columns(rows: Sequence[Row], options: Sequence[str]) -> Columns:
    columns = {
        "dataset": [row.cell.dataset for row in rows],
        "scheme": [row.cell.scheme for row in rows],
        "algorithm": [row.cell.algorithm for row in rows],
        **{name: [option_of(row, name) for row in rows] for name in options},
    }
    return columns | {
        "epochs": [option_of(row, "epochs") or str(row.cell.epochs or "") for row in rows],
        "rounds": [str(row.cell.rounds) for row in rows],
        "seeds": [str(len(row.seeds) or "") for row in rows],
        "diverged": [str(row.diverged or "") for row in rows],
    }


def _target_columns(rows: Sequence[Row], percent: float | None) -> Columns:
    if percent is None:
        return {}
    costs = [cost_of_target(row, percent) for row in rows]
    most = max((cost.bytes or 0 for cost in costs), default=0)
    unit, size = ("GB", 1e9) if most >= 1e10 else ("MB", 1e6) if most >= 1e6 else ("kB", 1e3)
    rounds = []
    for row, cost in zip(rows, costs, strict=True):
        cell = _number(cost.rounds, 1)
        if cost.reached < len(row.seeds):
            cell = f"{cell} ({cost.reached} of {len(row.seeds)})" if cost.reached else "never"
        rounds.append(cell)
    return {
        f"rounds to {percent:g}%": rounds,
        f"{unit} to {percent:g}%": [_number(cost.bytes and cost.bytes / size, 1) for cost in costs],
    }


def _paper_columns(rows: Sequence[Row]) -> Columns:
    return {
        "paper": [_number(row.figure.percent if row.figure else None, 2) for row in rows],
        "difference": [_number(row.difference, 2, "+") for row in rows],
    }


def _number(value: float | None, decimals: int, sign: str = "") -> str:
    return "" if value is None else f"{value:{sign}.{decimals}f}"


def _spread(row: Row, measure: Measure) -> str:
    figures = row.mean(measure.score), row.deviation(measure.score)
    return " ± ".join(_number(each, measure.decimals) for each in figures if each is not None)


def _caption(
    rows: Sequence[Row], view: View, constant: dict[str, str], tuned: Mapping[str, Sequence[Any]]
) -> str:
    runs = [run for row in rows for run in row.seeds]
    what = "Test accuracy in percent"
    if any("personal" in run for run in runs):
        what += ", with each client's own model where it has one"
    if any(len(row.runs) > 1 for row in rows):
        what += ": mean ± deviation over seeds"
    words = [f"{name}={value}" for name, value in constant.items()]
    if runs and all(run["as_published"] for run in runs):
        words.append("as published")
    sentences = [what, f"With {', '.join(words)}" if words else ""]
    if any(row.diverged for row in rows):
        sentences.append("The means leave out the seeds that diverged")
    if tuned:
        tried = (
            f"{name} among {', '.join(map(spelled, sorted(values, key=sortable)))}"
            for name, values in tuned.items()
        )
        sentences.append(f"Chosen on validation rows: {'; '.join(tried)}")
    if any(len(values) > 1 for row in rows for values in row.options.values()):
        sentences.append("Each seed has its own test rows, and so made its own choice")
    return ". ".join(filter(None, sentences)) + "."
