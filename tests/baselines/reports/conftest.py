import json
from itertools import count

import pytest

from noniid_data import Recipe


@pytest.fixture
def store(tmp_path):
    """Write a made-up run into `runs`. `scores` has a list of values, by round, for each key."""
    numbers = count()

    def store(algorithm, scores, seed=0, recipe=None, hyperparameters=(), more=(), **settings):
        recipe = Recipe.of(**{"scheme": "iid", "seed": seed} | (recipe or {}))
        history = [
            {"round": number, "bytes_up": 1000, "bytes_down": 3000, "seconds": 0.5}
            | dict(zip(scores, values, strict=True))
            for number, values in enumerate(zip(*scores.values(), strict=True), start=1)
        ]
        result = {
            "format_version": 2,
            "name": f"run-{next(numbers):012}",
            "dataset": "wards",
            "in_catalogue": False,
            "variant": recipe.variant,
            "training_version": 1,
            "data": {"fingerprint": "f", "source_digest": "s", "recipe": recipe.to_dict()},
            "algorithm": algorithm,
            "hyperparameters": dict(hyperparameters),
            "settings": {"model": "mlp", "epochs": 1, "lr": 0.0001, "seed": seed} | settings,
            "as_published": False,
            "departures": settings,
            "history": history,
        } | dict(more)
        (tmp_path / "runs" / result["name"]).mkdir(parents=True)
        (tmp_path / "runs" / result["name"] / "result.json").write_text(json.dumps(result))

    return store


@pytest.fixture
def report(reproduce, tmp_path):
    """`--report` with these options. Gives the caption and the rows of the LaTeX table."""

    def report(line=""):
        reproduce(f"--report --latex {line}")
        text = (tmp_path / "runs/report.tex").read_text("utf-8")
        text = text.replace(r"$\pm$", "±").replace(r"\_", "_").replace(r"\%", "%")
        header, *lines = (
            [cell.strip() for cell in line.removesuffix(r"\\").split("&")]
            for line in text.splitlines()
            if line.endswith(r"\\")
        )
        (caption,) = (line for line in text.splitlines() if line.startswith(r"\caption"))
        return caption, [dict(zip(header, line, strict=True)) for line in lines]

    return report
