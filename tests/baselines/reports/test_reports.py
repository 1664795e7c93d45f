"""Tables, records and curves of made-up runs, against figures worked out by hand."""

import csv
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from baselines import load_results
from baselines.reports.comparison import compare
from baselines.reports.curves import curves
from noniid_data.common import read_results

DIVERGED = {"diverged": {"round": 2, "message": "NaN"}}


def test_means_last_rounds_and_the_cost_of_a_target(store, report):
    store("fedavg", {"accuracy": [0.5, 0.57, 0.6, 0.8]})
    store("fedavg", {"accuracy": [0.1, 0.2, 0.7, 0.9]}, seed=1)
    store("fedavg", {"accuracy": [0.1, 0.2, 0.3, 0.4]}, seed=2)
    store("fedavg", {"accuracy": [0.99]}, seed=3, more=DIVERGED)
    store("scaffold", {"accuracy": [0.1, 0.1, 0.1, 0.1]})
    _, (fedavg, scaffold) = report("--last 2 --target 57")
    assert fedavg == {
        "algorithm": "fedavg",
        "seeds": "4",
        "diverged": "1",
        "accuracy": "70.00 ± 26.46",
        "last 2": "61.67 ± 23.63",
        "rounds to 57%": "2.5 (2 of 4)",
        "kB to 57%": "10.0",
    }
    assert (scaffold["accuracy"], scaffold["rounds to 57%"]) == ("10.00", "never")
    assert report("--rounds 1")[1][0]["accuracy"] == "42.25 ± 42.27"


def test_a_personalised_run_is_reported_with_its_own_models(store, report):
    scores = {"accuracy": [0.46], "personal_accuracy": [0.82]}
    store("ditto", scores, more={"personal": {"private_layers": []}})
    store("fedper", scores | {"accuracy": [0.82]}, more={"personal": {"private_layers": ["fc"]}})
    caption, rows = report()
    assert [(row["accuracy"], row["global model"]) for row in rows] == [
        ("82.00", "46.00"),
        ("82.00", ""),
    ]
    assert "own model" in caption and "ditto_lambda=0.1" in caption


def test_whatever_differs_is_a_column_and_defaults_are_spelled_out(store, report):
    scores = {"accuracy": [0.5]}
    store("ditto", scores)
    store("ditto", scores, hyperparameters={"ditto_lambda": 2.0}, lr_decay=0.99)
    store("fedavg", scores, recipe={"size_skew": 1.5, "label_noise": 0.2}, lr=0.1)
    _, rows = report("--last 0")
    header = "algorithm", "ditto_lambda", "label_noise", "lr", "lr_decay", "size_skew", "accuracy"
    assert sorted(rows[0]) == sorted(header)
    assert sorted(tuple(map(row.get, header)) for row in rows) == [
        ("ditto", "0.1", "0", "0.0001", "1", "none", "50.00"),
        ("ditto", "2", "0", "0.0001", "0.99", "none", "50.00"),
        ("fedavg", "", "0.2", "0.1", "1", "1.5", "50.00"),
    ]


def test_rows_never_look_the_same(store, report):
    store("centralized", {"accuracy": [0.5]}, threads=8)
    for code in ("before", "after"):
        store("mine", {"accuracy": [0.5]}, hyperparameters={"code": code, "lr": 7}, threads=1)
    caption, rows = report()
    assert [row["code"] for row in rows] == ["", "after", "before"] and "threads" not in rows[0]
    assert "mine_lr=7" in caption


def test_a_table_of_awkward_names_compiles_and_shows_them(store, reproduce, tmp_path):
    names = [r"[a]\input{x}", "*b $1 & 5% #_^~", "=c--d<e>|", 'f"g']
    for name in names:
        store("fedavg", {"accuracy": [0.5]}, more={"dataset": name}, model="@m")
    reproduce("--report --latex")
    with (tmp_path / "runs/report.csv").open() as file:
        assert "'=c--d<e>|" in [row["dataset"] for row in csv.DictReader(file)]
    assert "<e>" not in (tmp_path / "runs/report.md").read_text("utf-8")
    assert r"\input" not in (tmp_path / "runs/report.tex").read_text("utf-8")
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex and pdftotext are not installed")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        r"\input{runs/report}\end{document}"
    )
    for command in ("pdflatex -halt-on-error paper", "pdftotext -layout paper.pdf"):
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True, input=b"")
    shown = (tmp_path / "paper.txt").read_text("utf-8")
    for part in (names[0], "*b $1 & 5% #", *names[2:]):
        assert part in shown


def test_curves_are_means_and_the_legend_is_clear_of_them(store, tmp_path):
    for scheme in ("iid", "dirichlet"):
        for lr in range(1, 13):
            store("fedavg", {"accuracy": [0.2, 0.4]}, recipe={"scheme": scheme}, lr=lr)
    store("fedavg", {"accuracy": [0.4, 0.8]}, seed=1, lr=1)
    store("_$mine", {"accuracy": []}, more=DIVERGED)
    figure = curves(compare(read_results(tmp_path / "runs")))
    figure.draw_without_rendering()
    (legend,), iid = figure.legends, figure.axes[0]
    assert iid.lines[0].get_xydata().tolist() == [[1, 30], [2, 60]]
    assert len({(line.get_color(), line.get_linestyle()) for line in iid.lines}) == 12
    assert "_$mine, lr=0.0001 (1 of 1 diverged)" in [text.get_text() for text in legend.texts]
    box = legend.get_window_extent()
    assert not any(box.overlaps(axes.get_tightbbox()) for axes in figure.axes)
    assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)


def test_runs_that_were_scored_now_and_then_are_reported(reproduce, report, tmp_path):
    line = "--dataset digits --scheme iid --algorithm fedavg --model logistic --clients 2"
    reproduce(f"{line} --rounds 11 --eval-every 4")
    reproduce(f"{line} --rounds 11 --eval-every 3 --seed 1")
    _, (row,) = report("--target 1.5 --scores loss worst-tenth")
    assert row["rounds to 1.5%"] == "3.5" and "±" in row["loss"] and "±" in row["worst tenth"]
    assert (tmp_path / "runs/accuracy.pdf").read_bytes().startswith(b"%PDF")
    assert "no run" in reproduce("--report --rounds 10", fails=True)
    assert "in percent" in reproduce("--report --target 0.8", fails=True)


def test_records_go_into_a_data_frame(store, tmp_path):
    store("ditto", {"accuracy": [0.3, 0.4], "personal_accuracy": [0.7, 0.8]}, seed=4)
    store("fedcurv", {"accuracy": [0.5]}, hyperparameters={"lambda_": 3.0}, more=DIVERGED)
    ditto, fedcurv = pd.DataFrame(load_results(tmp_path / "runs")).to_dict("records")
    expected = {"seed": 4, "round": 2, "personal_accuracy": 0.8, "accuracy": 0.4, "bytes_up": 2000}
    expected |= {"ditto_lambda": 0.1, "lr_decay": 1, "num_clients": 10, "label_noise": 0}
    assert expected.items() <= ditto.items()
    assert (fedcurv["diverged"], fedcurv["lambda"]) == (2, 3) and pd.isna(fedcurv["accuracy"])
    rounds = pd.DataFrame(load_results(tmp_path / "runs", every_round=True))
    assert rounds.personal_accuracy.tolist() == [0.7, 0.8, 0.5]
    assert rounds.bytes_down.tolist() == [3000, 6000, 3000]


def test_records_of_format_1_are_flat():
    records = load_results(Path(__file__).parents[3] / "results")
    assert len(records) >= 22
    for record in records:
        assert not any(isinstance(value, dict | list) for value in record.values())
        assert 0 <= record["client_accuracy_worst"] <= record["client_accuracy_mean"]
