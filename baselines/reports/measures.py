"""What a report measures of a row, and the view that says which of it to show."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from noniid_data.common import Result, own_accuracy, whole_number

from .rows import Row, Score, accuracy

LAST_ROUNDS = 5


class Measure(NamedTuple):
    """A column of means and deviations over seeds."""

    header: str
    score: Score
    decimals: int = 2


def _recorded(key: str, scale: float, run: Result) -> float | None:
    value = run["history"][-1].get(key)
    return None if value is None else scale * value


def _in_percent(header: str, key: str) -> Measure:
    return Measure(header, partial(_recorded, key, 100))


def _global_accuracy(run: Result) -> float | None:
    has_global_model = not run.get("personal", {}).get("private_layers")
    return _recorded("accuracy", 100, run) if has_global_model else None


def _mean_of_last(rounds: int, run: Result) -> float:
    after = run["history"][-1]["round"] - rounds
    return 100 * statistics.fmean(own_accuracy(e) for e in run["history"] if e["round"] > after)


ACCURACY = Measure("accuracy", accuracy)
SCORES = {
    "global": Measure("global model", _global_accuracy),
    "seen": _in_percent("seen", "seen_accuracy"),
    "unseen": _in_percent("unseen", "unseen_accuracy"),
    "balanced": _in_percent("balanced", "balanced_accuracy"),
    "auroc": Measure("AUROC", partial(_recorded, "auroc", 1), 3),
    "worst-tenth": _in_percent("worst tenth", "worst_tenth_accuracy"),
    "loss": Measure("loss", partial(_recorded, "loss", 1), 3),
    "validation": _in_percent("validation", "validation_accuracy"),
    "own-classes": _in_percent("own classes", "own_classes_accuracy"),
}


@dataclass(frozen=True)
class View:
    """What a report shows. The fields are the commands' options of the same names."""

    scores: Sequence[str] | None = None
    last: int = LAST_ROUNDS
    target: float | None = None
    select: str | None = None
    latex: bool = False

    def __post_init__(self) -> None:
        whole_number("last", self.last, 0)
        if self.target is not None and not 1 < self.target <= 100:
            raise ValueError(
                f"target is an accuracy in percent, above 1 and at most 100, not {self.target:g}"
            )

    def measures(self, rows: Sequence[Row]) -> list[Measure]:
        """The accuracy, its mean over the last rounds, and the `scores` or else the usual ones."""
        found = [ACCURACY]
        if self.last:
            found.append(Measure(f"last {self.last}", partial(_mean_of_last, self.last)))
        names = _usual_scores(rows) if self.scores is None else dict.fromkeys(self.scores)
        return found + [SCORES[name] for name in names]


def _usual_scores(rows: Sequence[Row]) -> list[str]:
    """Those without which the accuracy would mislead."""
    runs = [run for row in rows for run in row.ends]
    is_wanted = {
        "global": any("personal" in run and _global_accuracy(run) is not None for run in runs),
        "seen": any(row.values(SCORES["seen"].score) for row in rows),
        "unseen": any(row.values(SCORES["unseen"].score) for row in rows),
        "own-classes": any(row.figure for row in rows) or any(r["as_published"] for r in runs),
    }
    return [name for name, wanted in is_wanted.items() if wanted]


class Cost(NamedTuple):
    """The means over the seeds that `reached` a target, up to the first scored round that did."""

    reached: int
    rounds: float | None = None
    bytes: float | None = None  # both ways; None where nothing is counted


def cost_of_target(row: Row, percent: float) -> Cost:
    """What it took a row's seeds to reach an accuracy. One that diverged has not reached it."""
    paths = []
    for run in row.ends:
        for place, entry in enumerate(run["history"], start=1):
            if round(100 * own_accuracy(entry), 9) >= percent:
                paths.append(run["history"][:place])
                break
    if not paths:
        return Cost(0)
    rounds = statistics.fmean(path[-1]["round"] for path in paths)
    if not row.runs[0]["variant"] or "bytes_up" not in paths[0][0]:
        return Cost(len(paths), rounds)
    sent = (sum(entry["bytes_up"] + entry["bytes_down"] for entry in path) for path in paths)
    return Cost(len(paths), rounds, statistics.fmean(sent))
