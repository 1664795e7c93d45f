"""Pictures of a partition: labels by client, sample images, and one class's PCA view."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..common.files import atomic_path
from ..common.images import is_images
from ..common.markup import printable
from ..partitions.partition import Partition
from .sampling import Sample

_MAX_BARS, _MAX_NAMED_CLASSES, _MAX_CELLS, _GRID, _MAX_POINTS = 40, 20, 500, 10, 3000
_PANEL = 3.3  # inches
# Class and dataset names are the user's text: a dollar sign must not start a formula.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def save(figure: Figure, path: str | os.PathLike[str] | None) -> Figure:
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
    has_images = all(sample and _is_drawable(sample.x) for sample in samples)
    panels = 1 + has_images + all(samples)
    alone = len(partitions) == 1
    size = (4.4 * panels + 1, 4.2) if alone else (2.5 * len(partitions) + 1, 2.5 * panels)
    figure = Figure(figsize=size, layout="constrained")
    shape = (1, panels) if alone else (panels, len(partitions))
    grid = figure.subplots(*shape, squeeze=False)
    for axes, partition, sample in zip(grid if alone else grid.T, partitions, samples, strict=True):
        _labels(axes[0], partition, names, with_key=partition is partitions[-1])
        if sample and has_images:
            _images(axes[1], sample)
        if sample and all(samples):
            _components(axes[-1], sample, [names[value] for value in partition.classes])
    figure.suptitle(_short(title, 60), fontsize=11)
    return figure


@matplotlib.rc_context(_STYLE)
def label_grid(partitions: Sequence[Partition], names: Mapping[int, str]) -> Figure:
    columns = min(3, len(partitions))
    rows = -(-len(partitions) // columns)
    figure = Figure(figsize=(_PANEL * columns + 1.4, 2.6 * rows), layout="constrained")
    for number, partition in enumerate(partitions):
        axes = figure.add_subplot(rows, columns, number + 1)
        _labels(axes, partition, names, with_key=number == columns - 1)
    return figure


def _labels(axes: Axes, partition: Partition, names: Mapping[int, str], with_key: bool) -> None:
    counts = partition.label_counts()
    clients, classes = counts.shape
    shown = [_short(names[value], 22) for value in partition.classes]
    axes.set(title=_short(partition.recipe.variant, 44), xlabel="client")
    axes.xaxis.set_major_locator(
        MaxNLocator(10 if clients <= 20 else 5, integer=True, steps=[1, 2, 5, 10])
    )
    if clients <= _MAX_BARS and classes <= _MAX_NAMED_CLASSES:
        colours = matplotlib.colormaps["tab10" if classes <= 10 else "tab20"]
        # One outline a class, with gaps between clients, draws much faster than a patch a bar.
        edges = (np.arange(clients)[:, None] + [-0.42, 0.42]).ravel()
        tops = np.cumsum(counts, axis=1)
        steps = np.kron(np.column_stack([np.zeros(clients), tops]).T, [1, 0])[:, :-1]
        bars = [
            axes.stairs(
                steps[k + 1], edges, baseline=steps[k], fill=True, color=colours(k), linewidth=0
            )
            for k in range(classes)
        ]
        axes.set(ylabel="training rows", xlim=(-0.6, clients - 0.4))
        if with_key:
            axes.legend(bars[::-1], shown[::-1], title="class", frameon=False, loc="upper left",
                        bbox_to_anchor=(1, 1.05), labelspacing=0.2, handlelength=1)  # fmt: skip
        return
    if clients > _MAX_BARS:  # in client order the picture is only noise
        counts = counts[np.lexsort((-counts.max(axis=1), counts.argmax(axis=1)))]
        axes.set_xlabel("clients, grouped by largest class")
    cells = _pooled(_pooled(counts).T)
    extent = (-0.5, clients - 0.5, -0.5, classes - 0.5)
    image = axes.imshow(cells, "Blues", PowerNorm(0.5, 0), aspect="auto", origin="lower",
                        extent=extent, interpolation="nearest")  # fmt: skip
    axes.set_ylabel("class")
    if classes <= _MAX_NAMED_CLASSES:
        axes.set_yticks(range(classes), shown)
    axes.figure.colorbar(image, ax=axes, label="training rows")


def _pooled(counts: np.ndarray) -> np.ndarray:
    """Means of neighbouring rows, where there are more than a picture has pixels."""
    step = -(-len(counts) // _MAX_CELLS)
    starts = np.arange(0, len(counts), step)
    return np.asarray(np.add.reduceat(counts, starts) / np.diff([*starts, len(counts)])[:, None])


def _is_drawable(x: np.ndarray) -> bool:
    return is_images(x) or (x.ndim >= 3 and x.shape[3:] in ((), (3,)))


def _images(axes: Axes, sample: Sample) -> None:
    """A row of images for each of ten clients, spread over its classes as its rows are."""
    present = np.unique(sample.owners)
    clients = present[np.unique(np.linspace(0, len(present) - 1, _GRID).round().astype(int))]
    height, width = sample.x.shape[1:3]
    low, high = float(sample.x.min()), float(sample.x.max())
    sheet = np.ones((len(clients), height + 1, _GRID, width + 1, 3))
    for line, client in zip(sheet, clients, strict=True):
        rows = np.flatnonzero(sample.owners == client)
        rows = rows[np.argsort(sample.labels[rows], kind="stable")]
        picks = np.unique(((np.arange(_GRID) + 0.5) * len(rows) / _GRID).astype(int))
        for place, image in enumerate(sample.x[rows[picks]]):
            line[:height, place, :width] = (np.atleast_3d(image)[..., :3] - low) / (high - low or 1)
    flat = sheet.reshape(len(clients) * (height + 1), -1, 3)
    axes.imshow(flat, extent=(0, _GRID * (width + 1) / (height + 1), len(clients) - 0.5, -0.5))
    axes.set(xticks=[], ylabel="client", title="sample images")
    axes.set_yticks(range(len(clients)), map(str, clients))
    axes.spines[:].set_visible(False)


def _components(axes: Axes, sample: Sample, names: list[str]) -> None:
    """The largest class on its first two principal components, with each client's mean."""
    from sklearn.utils.extmath import randomized_svd

    label = int(np.bincount(sample.labels).argmax())
    rows = np.random.RandomState(0).permutation(np.flatnonzero(sample.labels == label))
    x = sample.x[rows].reshape(len(rows), -1).astype(np.float32)
    left, scale, _ = randomized_svd(x - x.mean(axis=0), 2, random_state=0)
    points = np.pad(left * scale, ((0, 0), (0, 2 - len(scale))))
    clients, owners = np.unique(sample.owners[rows], return_inverse=True)
    means = np.stack([np.bincount(owners, axis) / np.bincount(owners) for axis in points.T])
    few = clients.max() < 10
    colours = matplotlib.colormaps["tab10"](clients % 10)
    x, y = points[:_MAX_POINTS].T
    axes.scatter(x, y, 4, colours[owners[: len(x)]] if few else "0.7", alpha=0.45, linewidths=0)
    size, outline = (45, 0.8) if few else (max(4, 45 / len(clients) ** 0.3), 0)
    axes.scatter(
        means[0], means[1], size, colours if few else "C3", edgecolors="k", linewidths=outline
    )
    axes.set(xticks=[], yticks=[], xlabel="first component", ylabel="second component")
    axes.set_title(f"class {_short(names[label], 20)}; dots mark clients' means")


def _short(text: str, limit: int) -> str:
    text = printable(text)
    return text if len(text) <= limit else text[: limit - 1] + "…"
