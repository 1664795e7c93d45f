"""Draw the runs in this folder against the paper's figures, for docs/results.md.

python results/figure.py docs/figures/paper.png
"""

import sys
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

from baselines.paper import figures as paper
from baselines.reports.comparison import compare
from noniid_data.common import read_results

COPIES = {"cifar10-jpeg": "cifar10"}  # a report sets only official data beside the paper
STYLES = {
    True: {"label": "a seed, with replay as in the authors' code", "color": "#0072B2"},
    False: {"label": "a seed, without replay", "color": "#D55E00", "markerfacecolor": "none"},
}


def differences(folder):
    """For each cell and its published figure: each seed's lead, with replay and without."""
    found = defaultdict(lambda: {True: [], False: []})
    for row in compare(read_results(folder)):
        figure = row.figure
        if row.cell.dataset in COPIES:
            figure = paper.figures()[row.cell._replace(dataset=COPIES[row.cell.dataset])]
        if figure:
            leads = found[row.cell, figure.percent][row.runs[0]["settings"]["replay"]]
            leads += [percent - figure.percent for percent in row.values()]
    return found


def draw(found, path):
    datasets = defaultdict(list)
    for cell, percent in found:
        datasets[cell.dataset].append((cell, percent))
    heights = [len(cells) + 1 for cells in datasets.values()]
    figure = Figure(figsize=(9, 1.2 + 0.23 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(datasets), sharex=True, height_ratios=heights)
    for axes, (dataset, cells) in zip(panels, datasets.items(), strict=True):
        for replay, style in STYLES.items():
            dots = [(lead, k) for k, key in enumerate(cells) for lead in found[key][replay]]
            x, y = zip(*dots, strict=True) if dots else ((), ())
            axes.plot(x, y, "o", markersize=5, alpha=0.8, **style)
        names = [
            f"{cell.scheme} {cell.algorithm}, {cell.rounds} x {cell.epochs}: {percent:.1f}"
            for cell, percent in cells
        ]
        axes.set_yticks(range(len(cells)), names, fontsize=8)
        axes.set_ylim(len(cells) - 0.3, -0.7)
        axes.set_title(dataset, fontsize=10, loc="left")
        axes.axvline(0, color="0.2", linewidth=0.8)
        axes.grid(axis="y", color="0.92")
    figure.supylabel("rounds x local epochs: the paper's accuracy, %", fontsize=10)
    panels[-1].set_xlabel("our accuracy on the whole test set, less the paper's, in points")
    figure.legend(handles=panels[0].lines[:2], loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    draw(differences(Path(__file__).parent), sys.argv[1])
