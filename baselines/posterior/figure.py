"""The study's figure: contours with trajectories above, and the densities as surfaces below."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from .gaussians import Gaussian, product, product_on_grid

_STRIDE = 8
_CLIENT_COLOURS = ("Blues", "Oranges", "Greens", "Purples")


def draw(
    clients: Sequence[Gaussian], points: np.ndarray, panels: Mapping[str, Mapping[str, np.ndarray]]
) -> Figure:
    """The figure over the grid `points`. `panels` has each panel's paths, by title and name."""
    figure = Figure(figsize=(13, 8.4), layout="constrained")
    x, y = points[..., 0], points[..., 1]
    whole, densities = product(clients), [client.density(points) for client in clients]
    colours = [_CLIENT_COLOURS[k % len(_CLIENT_COLOURS)] for k in range(len(clients))]
    for number, (title, paths) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(2, 3, number, title=title, xlabel="w1", ylabel="w2")
        for density, colour in zip(densities, colours, strict=True):
            axes.contour(x, y, density, 4, cmap=colour, linewidths=0.8, vmin=-density.max() / 2)
        axes.contour(
            x, y, whole.density(points), 4, colors="0.45", linewidths=0.8, linestyles="dashed"
        )
        for name, path in paths.items():
            (line,) = axes.plot(
                *path.T,
                linewidth=1.3,
                label=name,
            )
            axes.plot(*path[-1], "o", color=line.get_color(), markeredgecolor="black", zorder=4)
        axes.plot(
            *whole.mean, "k*", markersize=15, fillstyle="none", label="true optimum", zorder=5
        )
        axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
        axes.legend(loc="upper right", fontsize=8)
    surfaces = {
        "the clients' posteriors": list(zip(densities, colours, strict=True)),
        "their product, in closed form": [(whole.density(points), "Greys")],
        "their product, on a grid": [(product_on_grid(clients, points), "Greys")],
    }
    for number, (title, layers) in enumerate(surfaces.items(), start=4):
        space = figure.add_subplot(
            2, 3, number, projection="3d", title=title, xlabel="w1", ylabel="w2"
        )
        # One surface, coloured by whichever is on top: matplotlib cannot let two cross.
        heights = np.array([height[::_STRIDE, ::_STRIDE] for height, _ in layers])
        top = heights.max(axis=0)
        shades = np.array([colormaps[colour](0.2 + 0.8 * top / top.max()) for _, colour in layers])
        faces = np.take_along_axis(shades, heights.argmax(axis=0)[None, ..., None], axis=0)[0]
        coarse = points[::_STRIDE, ::_STRIDE].transpose(2, 0, 1)
        space.plot_surface(*coarse, top, facecolors=faces, rstride=1, cstride=1, shade=False)
        space.view_init(28, -25)
    return figure
