"""`python -m benchmarks`: us and the peers in turn, each in a fresh process."""

import argparse
import os
import statistics
from pathlib import Path

from baselines.core import machine
from noniid_data.common.markup import markdown_table

from .cases import GROUPS, Case
from .data_features import print_features
from .measure import Measurement, measure
from .our_training import memory_by_round
from .precision import compare
from .step_profile import print_profile


def row(case: Case, work: str, repeats: int) -> list[str]:
    turns = [
        [measure(name, work, *rest) for name, *rest in (case.ours, *case.others)]
        for _ in range(repeats)
    ]
    ours, *others = (
        Measurement(statistics.median(m.seconds for m in each), max(m.peak_bytes for m in each))
        for each in zip(*turns, strict=True)
    )
    cells = [case.title, f"{ours.seconds:.3g}", "", "", f"{ours.peak_bytes / 1e6:,.0f}", ""]
    if others:
        best = min(others, key=lambda other: other.seconds)
        cells[2:4] = f"{best.seconds:.3g}", f"{best.seconds / ours.seconds:.3g}x"
        cells[5] = f"{best.peak_bytes / 1e6:,.0f}"
    return cells


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    groups = [*GROUPS, "features", "memory", "precision", "profile"]
    add("--groups", nargs="+", choices=groups, default=groups)
    add("--match", default="", help="only the cases with this in their title")
    add("--root", help="a folder that already holds the official files")
    add("--cifar", metavar="PATH", help="a copy of CIFAR-10 to use in place of the official one")
    add("--repeats", type=int, default=3, help="the median counts; default 3")
    add("--work", default="build/benchmarks", metavar="DIR", help="for inputs and caches")
    arguments = parser.parse_args()
    work = Path(arguments.work).resolve()
    work.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        HF_HOME=str(work / "huggingface"), HF_HUB_OFFLINE="1", FLWR_TELEMETRY_ENABLED="0"
    )
    os.environ.update({"NONIID_DATA_ROOT": arguments.root} if arguments.root else {})
    measure("fixtures.prepare", str(work), arguments.cifar)

    print(machine.describe("cpu"), end="\n\n")
    header = ["work", "ours, s", "peer, s", "ratio", "ours, MB", "peer, MB"]
    print(markdown_table(header, []))
    for group in filter(GROUPS.__contains__, arguments.groups):
        for case in GROUPS[group]():
            if arguments.match in case.title:
                print(f"| {' | '.join(row(case, str(work), arguments.repeats))} |", flush=True)
    if "features" in arguments.groups:
        print_features(str(work), arguments.match, arguments.repeats)
    if "memory" in arguments.groups:
        memory_by_round(str(work), rounds=4)
    if "precision" in arguments.groups:
        compare(str(work), rows=3072, rounds=4, tests=1000, seeds=3)
    if "profile" in arguments.groups:
        print_profile((1, 28, 28))
        print_profile((3, 32, 32))


if __name__ == "__main__":
    main()
