"""`python -m baselines.posterior`: client drift and its remedies, on two weights."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from noniid_data.cli import run_command
from noniid_data.common import atomic_path, text_table

from ..training.rounds import DivergedError
from .figure import draw
from .gaussians import Gaussian, grid_around, product, product_on_grid
from .study import COVARIANCES, MEANS, START, Study

_GRID_SIDE = 601


def report(arguments: argparse.Namespace) -> None:
    """Run the study that the arguments describe, print where its paths end, and save the figure."""
    means, covariances = arguments.mean or MEANS, arguments.covariance or COVARIANCES
    if len(means) != len(covariances):
        raise ValueError(
            f"{len(means)} means but {len(covariances)} covariances: give one of each a client"
        )
    clients = list(map(Gaussian.of, means, covariances))
    study, optimum = Study(clients, arguments.start), product(clients).mean
    panels = {
        "gradient descent on each client": study.alone(),
        "drift, and two corrections": study.short_rounds(),
        "averaging weights or posteriors": study.long_rounds(arguments.seed),
    }
    points = grid_around(clients, np.array([arguments.start, optimum]), _GRID_SIDE)
    peak = points.reshape(-1, 2)[product_on_grid(clients, points).argmax()]
    ends = {"true optimum, in closed form": optimum, "peak of the product on a grid": peak}
    ends |= {name: path[-1] for paths in panels.values() for name, path in paths.items()}
    rows = [
        [name, *(f"{v:.6f}" for v in (*end, np.linalg.norm(end - optimum)))]
        for name, end in ends.items()
    ]
    print(text_table(["", "w1", "w2", "distance"], rows))
    out = Path(arguments.out).expanduser()
    with atomic_path(out) as partial:
        draw(clients, points, panels).savefig(partial, format=out.suffix[1:] or "png", dpi=90)
    print(f"\nThe figure is in {out}")


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command on `argv`, by default the process's arguments, and exit."""
    parser = argparse.ArgumentParser("python -m baselines.posterior", description=__doc__)
    add = parser.add_argument
    add("--mean", nargs=2, type=float, action="append", metavar="W", help="once for each client")
    add(
        "--covariance",
        nargs=4,
        type=float,
        action="append",
        metavar="S",
        help="row by row, once for each client",
    )
    add("--start", nargs=2, type=float, default=START, metavar="W")
    add("--seed", type=int, default=0, help="of the gradient noise")
    add("--out", default="posterior.png", metavar="FILE", help="the figure; default posterior.png")
    arguments = parser.parse_args(argv)
    run_command(lambda: report(arguments), DivergedError)


if __name__ == "__main__":
    main()
