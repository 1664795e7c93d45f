"""Figures of partitions, put together from panels."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..common.checks import known_name
from ..common.files import atomic_path
from ..common.markup import shortened
from ..partitions.partition import Partition
from .feature_panels import draw_components, draw_images, is_drawable
from .label_panel import client_labels, draw_labels
from .sampling import Sample

PANELS = ("labels", "images", "features")
# Class and dataset names are the user's text: a dollar sign must not start a formula.
_TEXT: dict[Any, Any] = {"text.parse_math": False, "pdf.fonttype": 42}
_STYLE: dict[Any, Any] = _TEXT | {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def save(figure: Figure, path: str | os.PathLike[str] | None) -> Figure:
    """Write the figure, if there is a path, in the format that its suffix names."""
    if path is not None:
        with atomic_path(path) as partial, matplotlib.rc_context(_STYLE):
            figure.savefig(partial, format=Path(path).suffix[1:].lower() or "png", dpi=110)
    return figure


@matplotlib.rc_context(_STYLE)
def overview(
    title: str,
    names: Mapping[int, str],
    partitions: Sequence[Partition],
    samples: Sequence[Sample | None],
) -> Figure:
    """The panels side by side for one partition, and a column of them each for several."""
    possible = True, all(map(is_drawable, samples)), all(samples)
    panels = [panel for panel, is_possible in zip(PANELS, possible, strict=True) if is_possible]
    alone = len(partitions) == 1
    if alone:
        size, shape = (4.4 * len(panels) + 1, 4.2), (1, len(panels))
    else:
        size = 2.5 * len(partitions) + 1, 2.5 * len(panels) + 0.4
        shape = len(panels), len(partitions)
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(*shape, squeeze=False)
    for line, partition, sample in zip(grid if alone else grid.T, partitions, samples, strict=True):
        with_key = partition is partitions[-1]
        draw_labels(line[0], partition, names, with_key, title_width=50 if alone else 28)
        for axes, panel in zip(line[1:], panels[1:], strict=True):
            _draw_sample(axes, panel, partition, names, sample)
    figure.suptitle(shortened(title, 60), fontsize=11)
    return figure


def one_panel(
    panel: str,
    partition: Partition,
    names: Mapping[int, str],
    sample: Sample | None,
    axes: Axes | None,
) -> Figure:
    """One panel on the user's own axes and in their style, or else in a figure of its own."""
    panel = known_name("panel", panel, PANELS)
    with matplotlib.rc_context(_TEXT if axes else _STYLE):
        axes = axes or Figure(figsize=(5, 3.4), layout="constrained").add_subplot()
        if panel == "labels":
            draw_labels(axes, partition, names, with_key=True, title_width=45)
        else:
            _draw_sample(axes, panel, partition, names, sample)
    figure = axes.figure.figure  # the axes may be in a subfigure
    assert isinstance(figure, Figure)
    return figure


def _draw_sample(
    axes: Axes, panel: str, partition: Partition, names: Mapping[int, str], sample: Sample | None
) -> None:
    if sample is None or (panel == "images" and not is_drawable(sample)):
        needed = "images" if panel == "images" else "numeric features without gaps"
        raise ValueError(f"the {panel} panel needs {needed}")
    if panel == "images":
        draw_images(axes, sample, client_labels(partition))
    else:
        strata = [f"class {names[k]}" if k in names else str(k) for k in partition.classes]
        draw_components(axes, sample, strata)


@matplotlib.rc_context(_STYLE)
def label_grid(partitions: Sequence[Partition], names: Mapping[int, str]) -> Figure:
    """The labels panel of each partition, three to a row."""
    columns = min(3, len(partitions))
    rows = -(-len(partitions) // columns)
    figure = Figure(figsize=(3.3 * columns + 1.4, 2.8 * rows), layout="constrained")
    for number, partition in enumerate(partitions):
        axes = figure.add_subplot(rows, columns, number + 1)
        draw_labels(axes, partition, names, with_key=number == columns - 1, title_width=40)
    return figure
