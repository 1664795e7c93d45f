"""Reading: what was read, as data and in words."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..common.markup import printable
from .source import Source

_LISTED = 20


@dataclass(frozen=True)
class Reading:
    """What a user should know of how their data was read."""

    dataset: str
    rows: dict[str, int]  # by split
    task: str
    label: str | None
    classes: list[str]
    feature_kind: str  # as in `Layout`
    feature_names: list[str]
    left_out: dict[str, str] = field(default_factory=dict)  # by column, the reason
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, source: Source) -> "Reading":
        """The account of how `source` was read."""
        layout = source.layout
        return cls(
            source.name,
            {split: len(rows) for split, rows in source.splits.items()},
            source.task,
            source.label,
            list(source.classes.values()),
            "matrix" if source.in_catalogue and source.feature_names else layout.kind,
            list(source.feature_names),
            dict(source.left_out),
            source.notes + ([f"x cannot be made: {layout.flaw}"] if layout.flaw else []),
        )

    def in_words(self) -> str:
        """A few lines, each under a heading."""
        rows = ", ".join(f"{count:,} {split}" for split, count in self.rows.items())
        lines = [("data", f"{self.dataset}: {rows} rows"), ("label", self._label())]
        lines.append(("features", self._features()))
        by_reason: dict[str, list[str]] = {}
        for column, reason in self.left_out.items():
            by_reason.setdefault(reason, []).append(column)
        lines += [("left out", f"{listed(names)} ({why})") for why, names in by_reason.items()]
        notes = list(dict.fromkeys(self.notes))
        lines += [("note", note) for note in notes[:_LISTED]]
        if len(notes) > _LISTED:
            lines.append(("note", f"and {len(notes) - _LISTED:,} more"))
        return "\n".join(f"{heading:<15}{printable(text)}" for heading, text in lines)

    def _label(self) -> str:
        if self.task == "unlabelled":
            return "none"
        if self.task == "regression":
            return f"{self.label}: numbers, for regression"
        kind = "labels, several to a row" if self.task == "multilabel" else "classes"
        return f"{self.label}: {len(self.classes):,} {kind}: {listed(self.classes)}"

    def _features(self) -> str:
        names = self.feature_names
        if self.feature_kind == "matrix":
            return f"{len(names):,}: {listed(names)}" if names else "none"
        if self.feature_kind == "cells":
            return f"the column {names[0]}, as it is" if names else "an array, as it is"
        return "images" if names in ([], ["image"]) else f"the images in the column {names[0]}"


def listed(names: Sequence[str]) -> str:
    """The first names, and how many more there are."""
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
