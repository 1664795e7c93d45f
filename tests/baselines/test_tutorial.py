"""The tutorial's commands run as they stand, and give the table that it shows."""

import csv
import re
import runpy
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def blocks(language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.S
    )


def test_from_a_hospital_table_to_a_tuned_latex_table(cli, reproduce, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make, show, train = (shlex.split(block.replace("\\\n", "")) for block in blocks("sh"))
    runpy.run_path(ROOT / make[1])
    assert "smoker=yes" in cli(*show[1:])
    assert train[:3] == ["python", "-m", "baselines.reproduce"]
    reproduce(" ".join(train[3:]))

    with open("runs/report-selected.csv") as file:
        rows = list(csv.DictReader(file))
    shown = re.findall(r"^(\w+) .*? (\d\d\.\d\d) ±", blocks("text")[0], re.M)
    assert len(shown) == 4
    for row, (algorithm, accuracy) in zip(rows, shown, strict=True):
        assert row["algorithm"] == algorithm
        assert float(row["accuracy"]) == pytest.approx(float(accuracy), abs=1)  # by another CPU
        assert rf"{row['accuracy']} $\pm$" in Path("runs/report.tex").read_text("utf-8")
    assert all(map(Path.exists, map(Path, re.findall(r"runs/[\w.-]+", blocks("latex")[0]))))

    names = {}
    exec(blocks("python")[0], names)
    assert len(names["runs"]) == 36 and names["tried"].shape == (4, 3)
