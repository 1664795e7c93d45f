"""Panels that show a sample of the features: some images, and one class's PCA view."""

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from ..common.markup import shortened
from ..schemes.projection import first_component
from .sampling import Sample

_GRID, _MAX_POINTS = 10, 3000
_TOLERANCE = 1e-3  # finer than a picture shows


def is_drawable(sample: Sample | None) -> bool:
    """Whether the rows have the shape of images."""
    return sample is not None and sample.x.ndim >= 3 and sample.x.shape[3:] in ((), (3,), (4,))


def draw_images(axes: Axes, sample: Sample, client_names: list[str]) -> None:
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
    axes.set_yticks(range(len(clients)), [shortened(client_names[k], 16) for k in clients])
    axes.spines[:].set_visible(False)


def _two_components(rows: np.ndarray) -> np.ndarray:
    """Each row's scores on the first principal component, and on the first of what that leaves."""
    rest, scores = rows - rows.mean(axis=0, dtype=np.float64), []
    for _ in range(2):
        component = first_component(rest, _TOLERANCE)
        scores.append(rest @ component)
        rest -= np.outer(scores[-1], component)
    return np.column_stack(scores)


def draw_components(axes: Axes, sample: Sample, names: list[str]) -> None:
    """The largest class on its first two principal components, with each client's mean."""
    label = int(np.bincount(sample.labels).argmax())
    rows = np.random.RandomState(0).permutation(np.flatnonzero(sample.labels == label))
    points = _two_components(sample.x[rows].reshape(len(rows), -1))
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
    axes.set_title(f"{shortened(names[label], 26)}; dots mark clients' means")
