"""ReadOptions: all that a caller can say about how data is to be read."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..common.checks import known_name
from .source import Layout

TASKS = ("classification", "regression", "multilabel", "unlabelled")
Label = str | int | Sequence[str]


@dataclass
class ReadOptions:
    """docs/own-data.md describes the first four."""

    label: Label | None = None
    feature_columns: Sequence[str] | None = None
    task: str | None = None
    header: bool | None = None
    grouping: Mapping[str, str] = field(default_factory=dict)  # see Recipe.grouping_columns
    layout: Layout | None = None  # a release's, when the data is read to be joined to it
    format_1: bool = False  # choose the features as a partition of format 1 did: the numbers

    def __post_init__(self) -> None:
        if isinstance(self.feature_columns, str):
            self.feature_columns = [self.feature_columns]
        if self.feature_columns is not None:
            self.feature_columns = [str(name) for name in self.feature_columns]
        if self.task is not None:
            self.task = known_name("task", self.task, TASKS)
        if self.header not in (None, True, False):
            raise ValueError(f"header must be True or False, not {self.header!r}")
        if isinstance(self.label, numbers.Integral) and not isinstance(self.label, bool):
            self.label = int(self.label)
        elif isinstance(self.label, list | tuple) and self.label:
            self.label = [str(name) for name in self.label]
        elif not isinstance(self.label, str | None):
            raise ValueError(f"label must be a column's name or position, not {self.label!r}")
        if self.task == "unlabelled" and self.label is not None:
            raise ValueError("task='unlabelled' takes no label")

    @property
    def has_header(self) -> bool:
        """Whether a text file or a sheet starts with its columns' names."""
        return not isinstance(self.label, int) if self.header is None else self.header

    @property
    def label_names(self) -> Sequence[str]:
        """The label's column or columns, if they were given by name."""
        if isinstance(self.label, int | None):
            return ()
        return [self.label] if isinstance(self.label, str) else self.label

    def refuse_columns(self, what: str) -> None:
        """For data that is no table."""
        if self.label not in (None, "label") or self.feature_columns:
            raise ValueError(f"{what} is no table, so it has no columns to name")
