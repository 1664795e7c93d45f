"""The panel of each client's labels: stacked bars for a few, and a heat map for many."""

from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator

from ..common.markup import printable, shortened
from ..partitions.partition import Partition
from .measures import strata_counts

_MAX_BARS, _MAX_NAMED, _MAX_CELLS = 40, 20, 500


def client_labels(partition: Partition) -> list[str]:
    """Each client's name, or else its number."""
    return list(map(str, partition.client_names or range(len(partition))))


def draw_labels(
    axes: Axes, partition: Partition, names: Mapping[int, str], with_key: bool, title_width: int
) -> None:
    """Training rows by client and class, and whatever else the recipe does to a client."""
    strata, counts = strata_counts(partition, names)
    recipe, shown = partition.recipe, [shortened(name, 22) for name in strata]
    if recipe.long_tail:
        shown = [f"{name} ({total:,})" for name, total in zip(shown, counts.sum(0), strict=True)]
    kind = printable(recipe.stratify or ("class" if partition.classes[0] in names else "stratum"))
    axes.set(title=_wrapped(printable(recipe.title), title_width), xlabel="client")
    ticks = MaxNLocator(10 if len(counts) <= _MAX_NAMED else 5, integer=True, steps=[1, 2, 5, 10])
    axes.xaxis.set_major_locator(ticks)
    if len(counts) > _MAX_BARS or len(shown) > _MAX_NAMED:
        _heat_map(axes, partition, counts, shown, kind)
        return
    key = _bars(axes, partition, counts, shown)
    _name_clients(axes, partition)
    if with_key:
        handles, texts = zip(*reversed(key), strict=True)
        axes.legend(handles, texts, title=kind, frameon=False, loc="upper left",
                    bbox_to_anchor=(1, 1.05), labelspacing=0.2, handlelength=1)  # fmt: skip


def _wrapped(title: str, width: int) -> str:
    """Lines break only at commas, so that a parameter stays with its value."""
    lines, *rest = title.split(", ")
    for phrase in rest:
        fits = len(lines.rpartition("\n")[2]) + len(phrase) + 2 <= width
        lines += f", {phrase}" if fits else f",\n{phrase}"
    return lines


def _bars(
    axes: Axes, partition: Partition, counts: np.ndarray, shown: list[str]
) -> list[tuple[Any, str]]:
    """Draw the bars, and give the key's entries."""
    recipe, clients = partition.recipe, len(counts)
    edges = (np.arange(clients)[:, None] + [-0.42, 0.42]).ravel()

    def band(bottom: np.ndarray, height: np.ndarray, **style: Any) -> Any:
        # One outline a class, with gaps between clients, draws much faster than a patch a bar.
        low, high = np.kron([bottom, bottom + height], [1, 0])[:, :-1]
        return axes.stairs(high, edges, baseline=low, fill=True, linewidth=0, **style)

    colours = matplotlib.colormaps["tab10" if len(shown) <= 10 else "tab20"]
    key, top = [], np.zeros(clients)
    for number, name in enumerate(shown):
        key.append((band(top, counts[:, number], color=colours(number)), name))
        top = top + counts[:, number]
    set_aside = {"validation": recipe.validation_fraction, "test": recipe.local_test_fraction}
    for (split, fraction), grey in zip(set_aside.items(), ("0.72", "0.88"), strict=True):
        if fraction:
            key.append((band(top, partition.sizes(split), color=grey), f"own {split} rows"))
            top = top + partition.sizes(split)
    if recipe.changes_labels:
        style = {"facecolor": "none", "edgecolor": "k", "hatch": "////"}
        key.append((band(0 * top, partition.changed_labels(), **style), "labels changed"))
    if recipe.unseen_clients:
        band(0 * top, top * np.isin(range(clients), partition.unseen), color="w", alpha=0.65)
    is_only_training = not any(set_aside.values())
    axes.set(ylabel="training rows" if is_only_training else "rows", xlim=(-0.6, clients - 0.4))
    return key


def _name_clients(axes: Axes, partition: Partition) -> None:
    recipe = partition.recipe
    if not (partition.client_names or recipe.concept_groups > 1 or recipe.unseen_clients):
        return
    texts, caption = [shortened(name, 16) for name in client_labels(partition)], "client"
    is_crowded = max(map(len, texts)) * len(texts) > 45
    if recipe.unseen_clients:
        texts = [f"{text}*" if k in partition.unseen else text for k, text in enumerate(texts)]
        caption += " (* unseen)"
    if recipe.concept_groups > 1:
        gap = " " if is_crowded else "\n"
        texts = [f"{text}{gap}({k % recipe.concept_groups})" for k, text in enumerate(texts)]
        caption += ", and in brackets its concept group"
    axes.set_xticks(range(len(texts)), texts, rotation=90 if is_crowded else 0, parse_math=False)
    axes.set_xlabel(caption)


def _heat_map(
    axes: Axes, partition: Partition, counts: np.ndarray, shown: list[str], kind: str
) -> None:
    recipe, (clients, classes) = partition.recipe, counts.shape
    order = np.arange(clients)
    if clients <= _MAX_BARS:
        _name_clients(axes, partition)
    elif not recipe.label_noise:  # in client order the picture is only noise
        order = np.lexsort((-counts.max(axis=1), counts.argmax(axis=1)))
        axes.set_xlabel(f"clients, grouped by largest {kind}")
    cells = _pooled(_pooled(counts[order]).T)
    extent = (-0.5, clients - 0.5, -0.5, classes - 0.5)
    image = axes.imshow(cells, "Blues", PowerNorm(0.5, 0), aspect="auto", origin="lower",
                        extent=extent, interpolation="nearest")  # fmt: skip
    axes.set_ylabel(kind)
    if classes <= _MAX_NAMED:
        axes.set_yticks(range(classes), shown, parse_math=False)
    if recipe.unseen_clients:
        places = np.flatnonzero(np.isin(order, partition.unseen))
        axes.plot(places, np.full(len(places), -0.5), "k^", markersize=3, clip_on=False)
        axes.set_xlabel(f"{axes.get_xlabel()}; ▲ unseen")
    if recipe.changes_labels:
        share = partition.changed_labels() / np.maximum(partition.sizes(), 1)
        twin = axes.twinx()
        twin.plot(100 * share[order], ".", color="C3", markersize=2)
        twin.set_ylim(0, 102)
        twin.set_ylabel("labels changed, %", color="C3")
    axes.figure.colorbar(image, ax=axes, label="training rows")


def _pooled(counts: np.ndarray) -> np.ndarray:
    """Means of neighbouring rows, where there are more than a picture has pixels."""
    step = -(-len(counts) // _MAX_CELLS)
    starts = np.arange(0, len(counts), step)
    return np.asarray(np.add.reduceat(counts, starts) / np.diff([*starts, len(counts)])[:, None])
