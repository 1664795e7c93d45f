"""The tables of baseline results on a card: one for each protocol, with seeds averaged."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..common.markup import escaped, markdown_table
from ..common.results import Result, own_accuracy, rounds_done, until_round
from ..partitions.partition import Partition
from ..partitions.recipe import Recipe

MAX_ROWS = 60  # of one table
_PROTOCOLS = ("default", "published", "other")


class _Setup(NamedTuple):
    """All that the runs in one row of a table share, other than their seeds."""

    variant: str
    rounds: int
    epochs: int  # 0 for boosting
    changes: str
    model: str
    trained: str


def unseeded_name(recipe: Recipe) -> str:
    """The variant's name that all seeds of a recipe share."""
    return replace(recipe, seed=0).variant


def result_tables(partitions: Sequence[Partition], runs: Iterable[Result]) -> dict[str, str]:
    """Markdown for each protocol (default, published, other) that has runs on these partitions."""
    by_protocol: dict[str, list[tuple[_Setup, Result]]] = defaultdict(list)
    for recipe, run in _on_this_data(partitions, runs):
        setup = _setup(recipe, run)
        protocol = "other" if setup.changes else "published" if run["as_published"] else "default"
        by_protocol[protocol].append((setup, run))
    return {name: _table(_cells(by_protocol[name])) for name in _PROTOCOLS if name in by_protocol}


def _on_this_data(
    partitions: Sequence[Partition], runs: Iterable[Result]
) -> Iterator[tuple[Recipe, Result]]:
    """Runs with a partition's assignment, recipe and source; then those on its rows, pooled."""
    runs = list({run["name"]: run for run in runs}.values())
    identities = [partition.identity for partition in partitions]
    for partition, identity in zip(partitions, identities, strict=True):
        yield from ((partition.recipe, run) for run in runs if run["data"] == identity)
    has_all_rows = any(_only_deals(partition.recipe) for partition in partitions)
    for run in runs:
        data = run["data"]
        is_pooled = run["variant"] is None and data not in identities
        if has_all_rows and is_pooled and data["source_digest"] == partitions[0].source_digest:
            recipe = Recipe(**data["recipe"])
            if _only_deals(recipe):
                yield recipe, run


def _only_deals(recipe: Recipe) -> bool:
    """Whether the clients together hold the source's splits as they are."""
    alters_rows = recipe.shifts_features or recipe.changes_labels
    return not (alters_rows or recipe.holds_out or recipe.may_drop_rows or recipe.unseen_clients)


def _setup(recipe: Recipe, run: Result) -> _Setup:
    settings, hardware = run["settings"], run["hardware"]
    changes = [
        f"{name.rstrip('_')}={value:g}" if type(value) is float else f"{name.rstrip('_')}={value}"
        for name, value in run["departures"].items()
        if name not in recipe.changes  # the variant's name says those
    ]
    if "epochs" not in settings:
        changes.append("boosting")
    if run["variant"] and recipe.seed != settings["seed"]:
        changes.append(f"the partition of seed {recipe.seed}")
    if changes and run["as_published"]:
        changes.insert(0, "as published")
    is_on_cpu = settings.get("device", "cpu") == "cpu"
    trained = f"on CPU ({hardware['cpu']})" if is_on_cpu else f"on GPU ({hardware['gpu']})"
    if precision := settings.get("precision"):
        trained = f"in {precision}{'' if precision == 'float32' else ' mixed precision'} {trained}"
    return _Setup(
        unseeded_name(recipe) if run["variant"] else "all rows",
        run["diverged"]["round"] if "diverged" in run else rounds_done(run),
        settings.get("epochs", 0),
        ", ".join(changes),
        settings["model"],
        trained,
    )


def _cells(runs: Sequence[tuple[_Setup, Result]]) -> dict[tuple[_Setup, str], list[Result]]:
    """The runs of each setup and algorithm. A run also counts at the rounds where its peers end."""
    ends = defaultdict(set)
    for setup, run in runs:
        if "diverged" not in run:
            ends[setup.epochs, setup.changes].add(setup.rounds)
    cells = defaultdict(list)
    for setup, run in runs:
        peers_end = ends[setup.epochs, setup.changes]
        scored = peers_end & {entry["round"] for entry in run["history"]}
        at_round = {end: until_round(run, end) for end in scored}
        if "diverged" in run:  # so that no mean hides a lost seed
            missed = [end for end in peers_end if end >= setup.rounds]
            at_round |= dict.fromkeys(missed or [setup.rounds], run)
        for rounds, result in at_round.items():
            cells[setup._replace(rounds=rounds), run["algorithm"]].append(result)
    return cells


def _table(cells: dict[tuple[_Setup, str], list[Result]]) -> str:
    """A column for each algorithm. Figures share a row only if they share their seeds too."""
    rows: dict[tuple[_Setup, str], dict[str, str]] = defaultdict(dict)
    for (setup, algorithm), runs in cells.items():
        rows[setup, _seeds(runs)][algorithm] = _outcome(runs)
    shown = sorted(rows, key=lambda key: (key[0].epochs, key[0].rounds))[:MAX_ROWS]
    algorithms = sorted({name for key in shown for name in rows[key]})
    columns: dict[str, list[object]] = {
        name: [getattr(setup, name) or "" for setup, _ in shown] for name in _Setup._fields
    }
    columns["seeds"] = [seeds for _, seeds in shown]
    notes = []
    for name, sentence in (("model", "The model is {}."), ("trained", "All were trained {}.")):
        if len(set(columns[name])) == 1:
            notes.append(sentence.format(escaped(columns.pop(name)[0])))
    if len(rows) > len(shown):
        notes.append(f"The {len(rows) - len(shown):,} rows with the longest training are left out.")
    columns = {name: values for name, values in columns.items() if set(values) != {""}}
    lines = [
        [*setup, *(rows[key].get(name, "") for name in algorithms)]
        for key, setup in zip(shown, zip(*columns.values(), strict=True), strict=True)
    ]
    return f"{markdown_table([*columns, *algorithms], lines)}\n\n{' '.join(notes)}".strip()


def _seeds(runs: Sequence[Result]) -> str:
    seeds = sorted(run["settings"]["seed"] for run in runs)
    is_range = len(seeds) > 2 and seeds == list(range(seeds[0], seeds[-1] + 1))
    return f"{seeds[0]} to {seeds[-1]}" if is_range else ", ".join(map(str, seeds))


def _outcome(runs: Sequence[Result]) -> str:
    scores = [100 * own_accuracy(run["history"][-1]) for run in runs if "diverged" not in run]
    if not scores:
        return "diverged"
    spread = f" ± {statistics.stdev(scores):.2f}" if len(scores) > 1 else ""
    lost = f" ({len(runs) - len(scores)} diverged)" if len(scores) < len(runs) else ""
    return f"{statistics.fmean(scores):.2f}{spread}{lost}"
