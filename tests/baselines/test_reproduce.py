import csv
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from baselines.algorithms import FedAvg
from baselines.options import grid_of, parser
from baselines.paper import figures as paper
from baselines.reports.comparison import best_counts, compare
from baselines.reports.measures import View
from baselines.reports.report import as_text
from baselines.reports.table import table_of
from noniid_data import Recipe, load_federation
from noniid_data.common.results import read_results

QUICK = "--dataset digits --model mlp --num-clients 2 --rounds 2"


def plans(line):
    return grid_of(parser().parse_args(line.split())).plans()


def test_the_shipped_figures_are_the_papers(real_data):
    with (real_data.parent / "paper-results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 174
    assert [figure.percent for figure in paper.figures().values()] == [
        float(r["accuracy_percent"]) for r in rows
    ]


def test_tables_expand_and_narrow():
    assert list(plans("--table all").values()) == [100] * 87
    narrowed = plans(
        "--table 5 --dataset CIFAR-10 --scheme dirichlet --epochs 1 --rounds 10 --seeds 0 1"
    )
    assert {
        (p.algorithm.name, p.recipe.seed, p.settings.seed, rounds) for p, rounds in narrowed.items()
    } == {(name, seed, seed, 10) for name in ("fedavg", "fedcurv") for seed in (0, 1)}
    assert {plan.recipe.num_clients for plan in plans("--table 2")} == {1}
    assert len(plans("")) == 12


def test_as_published_is_three_settings():
    common = "--dataset mnist --scheme dirichlet pathological --algorithm fedcurv"
    spelled_out = "--replay --fisher last-batch --lambda 1000 --capped --shards-per-client 3"
    assert plans(f"{common} --as-published") == plans(f"{common} {spelled_out}") != plans(common)
    assert not any(plan.settings.replay for plan in plans(f"{common} --as-published --no-replay"))
    (organ,) = plans(
        "--dataset organamnist-2022 --scheme pathological --algorithm fedavg --as-published"
    )
    assert organ.recipe == Recipe.of("pathological")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--algorithm fedavh", "Did you mean 'fedavg'"),
        ("--mu 0.1", "mu is not a setting"),
        ("--scheme iid --alpha 1", "alpha is not a parameter"),
        ("--table 6 --dataset mnist", "no cell"),
        ("--epochs 0", "epochs must be"),
        ("--rounds 0", "rounds must be"),
    ],
)
def test_mistakes_are_named(reproduce, line, message):
    assert message in reproduce(line, fails=True)


def test_a_dry_run_lists_and_estimates_without_the_data(reproduce, tmp_path):
    lines = reproduce(
        "--table 3 --dataset organamnist-2022 --algorithm fedavg --model lenet --dry-run"
    ).splitlines()
    assert [line.split()[4:7] for line in lines[1:4]] == [
        [epochs, "100", "0"] for epochs in ("1", "10", "30")
    ]
    assert lines[-1].startswith("3 runs, about") and not (tmp_path / "runs").exists()


def test_a_run_without_its_checkpoint_is_refused_before_any_other_trains(reproduce, tmp_path):
    line = f"{QUICK} --algorithm fedavg --scheme"
    finished = reproduce(f"{line} dirichlet")
    (checkpoint,) = (tmp_path / "runs").glob("*/checkpoint")
    shutil.rmtree(checkpoint)
    assert reproduce(f"{line} dirichlet") == finished
    for mode in ("", "--dry-run"):
        assert "no checkpoint" in reproduce(f"{line} iid dirichlet --rounds 3 {mode}", fails=True)
    assert len(read_results(tmp_path / "runs")) == 1


def test_the_report_gives_mean_and_deviation_over_seeds(reproduce, tmp_path):
    printed = reproduce(f"{QUICK} --scheme iid --algorithm fedavg centralized --seeds 0 1 2")
    runs = [run for run in read_results(tmp_path / "runs") if run["algorithm"] == "fedavg"]
    percents = [100 * run["history"][1]["accuracy"] for run in runs]
    with (tmp_path / "runs/report.csv").open() as file:
        _, row = csv.DictReader(file)
    expected = ["3", f"{statistics.mean(percents):.2f}", f"{statistics.stdev(percents):.2f}", ""]
    assert [row[name] for name in ("seeds", "accuracy", "deviation", "paper")] == expected
    assert (
        row["accuracy"] in printed and row["accuracy"] in (tmp_path / "runs/report.md").read_text()
    )
    assert (tmp_path / "runs/accuracy.png").stat().st_size > 5000


def made_up(algorithm, accuracy, departures=(), rounds=100):
    return {
        "name": algorithm,
        "dataset": "mnist",
        "in_catalogue": True,
        "variant": "iid",
        "algorithm": algorithm,
        "data": {"source_digest": "", "recipe": Recipe.of("iid").to_dict()},
        "settings": {
            "epochs": 1,
            "seed": 0,
            "lr": 1e-4,
            "precision": "float32",
            **dict(departures),
        },
        "hyperparameters": {},
        "training_version": 1,
        "as_published": False,
        "departures": dict(departures),
        "history": [
            {"round": k + 1, "accuracy": accuracy + k / 10_000, "own_classes_accuracy": None}
            for k in range(rounds)
        ],
    }


def test_cells_are_set_beside_the_papers_and_the_rest_are_blank():
    runs = [
        made_up("fedavg", 0.98),
        made_up("fedcurv", 0.97, rounds=10),
        made_up("fedavg", 0.5, {"lr": 1}, 10),
    ]
    rows = compare(
        runs, blanks=[cell for cell, figure in paper.figures().items() if figure.table == 3]
    )
    assert len(rows) == 37
    assert [(row.cell.algorithm, row.cell.rounds, row.difference) for row in rows if row.runs] == [
        ("fedavg", 10, pytest.approx(98.09 - 97.16)),
        ("fedavg", 10, None),
        ("fedcurv", 10, pytest.approx(97.09 - 97.17)),
        ("fedavg", 100, pytest.approx(98.99 - 97.66)),
    ]
    assert best_counts(rows) == [[3, "6 : 12", "0 : 1", "1 : 0", ""]]


def test_a_diverged_run_does_not_stop_the_others(reproduce, tmp_path):
    message = reproduce(
        f"{QUICK} --scheme iid --algorithm fedsgd fedavg --server-rate 1e30", fails=True
    )
    assert "fedsgd" in message and "NaN or infinite" in message
    assert [
        len(run["history"])
        for run in read_results(tmp_path / "runs")
        if run["algorithm"] == "fedavg"
    ] == [2]


def test_diverged_seeds_are_counted_in_every_table():
    def seed(number, run, diverged_in=None):
        run["settings"]["seed"] = number
        return run | ({"diverged": {"round": diverged_in}} if diverged_in else {})

    rows = compare(
        [
            seed(0, made_up("fedavg", 0.99)),
            seed(1, made_up("fedavg", 0.5, rounds=49), 50),
            seed(2, made_up("fedavg", 0.5, rounds=0), 1),
            seed(0, made_up("fedcurv", 0.9)),
        ]
    )
    counts = [(row.cell.rounds, len(row.runs), row.diverged) for row in rows]
    assert counts == [(10, 2, 1), (10, 1, 0), (100, 1, 2), (100, 1, 0)]
    assert best_counts(rows)[0][3:] == ["", "2 : 0"]
    assert as_text(rows, table_of(rows, View(), {})).count("diverged") == 3


def test_a_run_that_diverges_at_once_is_in_the_report(reproduce, tmp_path):
    reproduce(f"{QUICK} --scheme iid --algorithm fedavg --lr 1e30 --seeds 0 1", fails=True)
    assert "diverged" in reproduce("--report")
    with (tmp_path / "runs/report.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["seeds"], row["diverged"], row["accuracy"]) == ("2", "2", "")


def test_only_the_catalogues_data_is_compared_with_the_paper():
    for dataset in ("cifar10-lt", "path/to/mnist.npz"):
        with pytest.raises(ValueError, match="no cell"):
            plans(f"--table 3 --dataset {dataset}")
    (row,) = compare([made_up("fedavg", 0.9, rounds=10) | {"in_catalogue": False}])
    assert row.figure is None

    shipped = read_results(Path(__file__).parents[2] / "results")
    of_format_1 = [run for run in shipped if run["format_version"] == 1]
    assert {row.cell.dataset for row in compare(of_format_1) if row.figure} == {"mnist"}
    for run in of_format_1:
        run["data"]["source_digest"] = "a user's own file named mnist"
    assert not any(row.figure for row in compare(of_format_1))


def test_centralized_training_pools_natural_clients(reproduce, tmp_path):
    lines = [f"{k % 2 + k / 100},{k % 3},{k % 2}" for k in range(60)]
    (tmp_path / "visits.csv").write_text("\n".join(["dose,site,label", *lines]))
    data = f"--dataset {tmp_path}/visits.csv --by site --test-fraction 0.2"
    reproduce(f"{data} --algorithm centralized fedavg --rounds 1")
    pooled, federated = read_results(tmp_path / "runs")
    assert (pooled["algorithm"], pooled["data"]) == ("centralized", federated["data"])
    assert pooled["history"][0]["images"] == federated["history"][0]["images"]
    assert 3 * pooled["history"][0]["bytes_up"] == federated["history"][0]["bytes_up"]


def test_each_dataset_is_summarised_once_and_first(reproduce):
    printed = reproduce(f"{QUICK} --scheme iid dirichlet --algorithm fedavg")
    summary = load_federation("digits", "iid", num_clients=2).summary()
    assert printed.startswith(summary) and printed.count(summary) == 1


def test_other_tasks_are_refused_before_any_folder_is_made(reproduce, train, tmp_path):
    table = tmp_path / "doses.csv"
    table.write_text("\n".join(["age,label", *(f"{k},{k / 7}" for k in range(40))]))
    line = f"--dataset {table} --task regression --scheme iid --test-fraction 0.2"
    assert "train classifiers" in reproduce(line, fails=True)
    with pytest.raises(ValueError, match="doses is regression"):
        train(load_federation(table, "iid", task="regression", test_fraction=0.2), FedAvg())
    assert not (tmp_path / "runs").exists()


def test_a_result_says_whether_its_data_is_the_catalogues(reproduce, tmp_path):
    np.savez(tmp_path / "cifar10.npz", x=np.random.RandomState(0).rand(40, 3), y=np.arange(40) % 2)
    for dataset in (f"{tmp_path}/cifar10.npz --test-fraction 0.2", "digits"):
        reproduce(f"--dataset {dataset} --scheme iid --algorithm fedavg --model mlp --rounds 1")
    assert [run["in_catalogue"] for run in read_results(tmp_path / "runs")] == [False, True]


def test_a_card_takes_only_results_on_its_own_data(reproduce, cli, tmp_path):
    x, y = np.random.RandomState(0).rand(40, 3), np.arange(40) % 2
    for folder, features in (("ours", x), ("copy", x + 0.01)):
        (tmp_path / folder).mkdir()
        np.savez(tmp_path / folder / "=scans.npz", x=features, y=y)
    recipe = "--scheme iid --num-clients 2 --test-fraction 0.2"
    reproduce(f"--dataset {tmp_path}/ours/=scans.npz {recipe} --rounds 1 --as-published")
    reproduce(f"--dataset {tmp_path}/copy/=scans.npz {recipe} --algorithm fedprox --rounds 1")
    cli(
        "build",
        tmp_path / "ours/=scans.npz",
        *recipe.split(),
        "--out",
        tmp_path / "r",
        "--results",
        tmp_path / "runs",
    )
    card = (tmp_path / "r/README.md").read_text()
    assert "| fedavg |" in card and "### As published" in card and "fedprox" not in card
    assert "\n'=scans," in (tmp_path / "runs/report.csv").read_text()


def test_without_the_extra_it_says_what_to_install(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    done = subprocess.run(
        [sys.executable, "-m", "baselines.reproduce"],
        capture_output=True,
        text=True,
        env={"PYTHONPATH": str(tmp_path)},
    )
    assert (
        done.returncode == 1
        and "noniid-data[baselines]" in done.stderr
        and "Traceback" not in done.stderr
    )
