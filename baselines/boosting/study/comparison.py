"""Our scores beside the published ones, and the CSV that holds both."""

import csv
import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from noniid_data.common import atomic_path, text_table

from .tables import SEEDS, Cell

_HEADER = [
    *Cell._fields,
    *(f"seed_{seed}" for seed in SEEDS),
    *("polato_2022_mean", "polato_2022_deviation"),
]


class Comparison(NamedTuple):
    """One cell's accuracies, from 0 to 1: ours by seed, and theirs over as many seeds."""

    cell: Cell
    ours: Sequence[float]
    their_mean: float
    their_deviation: float

    @property
    def difference(self) -> float:
        """Our mean less theirs."""
        return statistics.fmean(self.ours) - self.their_mean

    @property
    def standard_error(self) -> float:
        """Of the difference of two independent means."""
        variances = statistics.variance(self.ours) + self.their_deviation**2
        return math.sqrt(variances / len(self.ours))

    @property
    def agrees(self) -> bool:
        """Whether the difference is within two standard errors."""
        return abs(self.difference) <= 2 * self.standard_error


def write_csv(path: Path, comparisons: Sequence[Comparison]) -> None:
    """Write one line a cell."""
    with atomic_path(path) as partial, partial.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_HEADER)
        for cell, ours, *theirs in comparisons:
            writer.writerow([*cell, *(f"{value:.6f}" for value in (*ours, *theirs))])


def read_csv(path: Path) -> list[Comparison]:
    """The comparisons that `write_csv` wrote."""
    with path.open(newline="", encoding="utf-8") as file:
        _, *lines = csv.reader(file)
    return [
        Comparison(Cell(table, scheme, algorithm), list(map(float, ours)), float(mean), float(std))
        for table, scheme, algorithm, *ours, mean, std in lines
    ]


def summary(comparisons: Sequence[Comparison]) -> str:
    """How many cells agree, by scheme and in all, and the cells that do not."""
    groups: dict[str, list[Comparison]] = {}
    for each in comparisons:
        groups.setdefault(each.cell.scheme or "centralized", []).append(each)
    counts = [
        [
            name,
            len(group),
            sum(each.agrees for each in group),
            f"{100 * statistics.fmean(each.difference for each in group):+.2f}",
        ]
        for name, group in (groups | {"all": list(comparisons)}).items()
    ]
    apart = [
        [*each.cell, f"{100 * each.difference:+.2f}", f"{100 * each.standard_error:.2f}"]
        for each in comparisons
        if not each.agrees
    ]
    return "\n\n".join([
        text_table(["scheme", "cells", "agree", "mean difference, points"], counts),
        text_table([*Cell._fields, "difference", "standard error"], apart),
    ])  # fmt: skip
