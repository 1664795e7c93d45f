"""Every feature of the data package in a fresh process, at a usual size and at ten times that."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from noniid_data.common.markup import markdown_table

from .measure import measure

SCALES = (1, 10)
_TABLES = {
    "CSV": "visits.csv",
    "CSV, gzipped": "visits.csv.gz",
    "CSV with `;`, decimal commas and quotes": "european.csv",
    "text with spaces between cells": "visits.txt",
    "Parquet": "visits.parquet",
    "JSON Lines": "visits.jsonl",
    "LIBSVM": "visits.libsvm",
    "npz": "visits.npz",
    "a CSV for each of 100 sites": "sites",
}
Feature = tuple[str, str, list[str]]  # its title, a function of `our_data`, and its arguments


def features(scale: int) -> Iterator[Feature]:
    """Titles give the usual size, and paths are within the inputs of this scale."""
    for title, name in _TABLES.items():
        yield f"read 50,000 rows: {title}", "read", [name]
    yield "read 5,000 rows: xlsx", "read", ["visits.xlsx"]
    yield "read 100 users of 50 rows: LEAF", "read", ["leaf.json"]
    yield "read 5,000 PNGs in class folders", "read", ["pictures"]
    yield "read 5,000 PNGs beside a labels CSV", "read", ["listed"]
    yield "read 50,000 rows: a DataFrame", "frame", []
    for use in ("pooled", "to_torch", "to_hf", "stats", "plot"):
        yield f"`{use}`, 50,000 rows, 100 clients", "use", [use, str(100 * scale)]

    table, clients = "visits.parquet", f"--clients {100 * scale}"
    held_out = "--test-fraction 0.2 --keep-together patient_id"
    images = f"images.npz dirichlet {clients}"
    commands = {
        "`show`, six schemes, 50,000 rows": "show visits.csv",
        "`show --plot`, the same": "show visits.csv --plot out/plot.png",
        "`show --plot`, six schemes, 5,000 PNGs": "show pictures --plot out/plot.png",
        "`show`, 20 JPEGs of 12 megapixels": "show photographs --clients 2",
        "`show`, `keep_together`, 50,000 rows": f"show {table} dirichlet {clients} {held_out}",
        "`show`, `natural`, 1,000 sites": "show visits.csv natural --by ward",
        "`show`, a given JSON of 100 clients": f"show {table} given.json",
        "`show`, NVFlare's files of 100 clients": f"show {table} nvflare",
        **{
            f"`export`, {name}, 6,000 images, 100 clients": (
                f"export {images} --format {name} --out out/{name}"
            )
            for name in ("json", "nvflare", "leaf", "pfllib")
        },
        "`build`, six schemes, 5,000 PNGs": "build pictures --out out/pictures",
        "`verify`, the same, with the source": "verify out/pictures --source pictures",
        "`build`, 50,000 rows, 1,000 clients": (
            f"build {table} --scheme iid --clients {1000 * scale} --out out/table"
        ),
        "`verify`, 50,000 rows, 1,000 clients": "verify out/table",
        "`verify`, 50,000 rows, 1,000 clients, with the source": (
            f"verify out/table --source {table}"
        ),
    }
    for title, command in commands.items():
        yield title, "command", command.split()


def print_features(work: str, match: str, repeats: int) -> None:
    """A table of the features whose titles hold `match`. `verify` needs `build` before it."""
    folders = [str(Path(work) / f"inputs-{scale}") for scale in SCALES]
    for folder, scale in zip(folders, SCALES, strict=True):
        measure("data_inputs.write_inputs", folder, scale)
    print("\n" + markdown_table(["work", "s", "MB", "ten times: s", "MB"], []))
    for sizes in zip(*map(features, SCALES), strict=True):
        cells = [sizes[0][0]]
        if match not in cells[0]:
            continue
        for folder, (_, function, arguments) in zip(folders, sizes, strict=True):
            turns = [measure(f"our_data.{function}", folder, *arguments) for _ in range(repeats)]
            cells.append(f"{statistics.median(turn.seconds for turn in turns):.2g}")
            cells.append(f"{max(turn.peak_bytes for turn in turns) / 1e6:,.0f}")
        print(f"| {' | '.join(cells)} |", flush=True)
