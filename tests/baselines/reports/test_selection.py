"""`--select validation`: validation rows choose, and test rows never do."""

import csv

import numpy as np
import pytest

from baselines import load_results

SELECT = "--select validation"
DIVERGED = {"diverged": {"round": 1, "message": "NaN"}}


def scores(validation, test, loss=1.0):
    return {"validation_accuracy": [validation], "accuracy": [test], "validation_loss": [loss]}


def chosen(rows):
    return [(row["algorithm"], row["lr"], row["accuracy"]) for row in rows]


def test_the_best_mean_validation_accuracy_wins_and_the_loss_settles_a_tie(store, report):
    for seed, (low, high) in enumerate([(0.9, 0.8), (0.6, 0.8)]):
        store("fedavg", scores(low, 0.99), seed, lr=0.01)
        store("fedavg", scores(high, 0.5), seed, lr=0.1)
        store("local", scores(0.7, 0.2, loss=0.5), seed, lr=1.0)
        store("local", scores(0.7, 0.9, loss=0.6), seed, lr=0.1)
    caption, rows = report(SELECT)
    assert chosen(rows) == [("fedavg", "0.1", "50.00 ± 0.00"), ("local", "1", "20.00 ± 0.00")]
    assert "lr among 0.01, 0.1, 1" in caption


def test_seeds_with_other_test_rows_choose_apart(store, report):
    for seed, (low, high) in enumerate([(0.9, 0.8), (0.6, 0.8)]):
        store("fedavg", scores(low, 0.3), seed, {"local_test_fraction": 0.2}, lr=0.01)
        store("fedavg", scores(high, 0.5), seed, {"local_test_fraction": 0.2}, lr=0.1)
    caption, rows = report(SELECT)
    assert chosen(rows) == [("fedavg", "0.01 / 0.1", "40.00 ± 14.14")] and "own choice" in caption


def test_a_setting_that_diverged_loses_and_is_counted(store, report):
    for seed in (0, 1):
        store("fedavg", scores(0.5, 0.4), seed, lr=0.1)
        store("fedavg", {}, seed, lr=100.0, more=DIVERGED)
    store("fedavg", scores(0.9, 0.9), 0, lr=10.0)
    store("fedavg", {}, 1, lr=10.0, more=DIVERGED)
    caption, rows = report(SELECT)
    assert chosen(rows) == [("fedavg", "0.1", "40.00 ± 0.00")]
    assert "Of 6 runs tried, 3 diverged" in caption


def test_data_models_and_participation_are_compared_and_never_chosen(store, report):
    store("fedavg", scores(0.1, 0.1))
    store("fedavg", scores(0.2, 0.2), recipe={"num_clients": 5})
    store("fedavg", scores(0.3, 0.3), model="cnn")
    store("fedavg", scores(0.4, 0.4), fraction=0.5)
    store("fedavg", scores(0.5, 0.5), fraction=0.5, epochs=2)
    found = sorted((row["accuracy"], row["epochs"]) for row in report(SELECT)[1])
    assert found == [("10.00", "1"), ("20.00", "1"), ("30.00", "1"), ("50.00", "2")]


def test_what_cannot_be_chosen_fairly_is_refused(store, reproduce, tmp_path):
    assert "--validation-fraction" in reproduce(f"--scheme iid {SELECT}", fails=True)
    assert not (tmp_path / "runs").exists()
    (tmp_path / "runs").mkdir()
    assert "no runs" in reproduce(f"--report --table 2 {SELECT}", fails=True)
    store("fedavg", {"accuracy": [0.5]}, lr=0.1)
    assert "no validation score" in reproduce(f"--report {SELECT}", fails=True)
    store("fedavg", scores(0.5, 0.5), seed=1, lr=1.0)
    assert "different seeds" in reproduce(f"--report {SELECT}", fails=True)


@pytest.mark.parametrize("is_test_inverted", [False, True])
def test_real_runs_choose_alike_whatever_the_test_labels(reproduce, tmp_path, is_test_inverted):
    x = np.random.RandomState(0).randn(200, 3)
    y = (x.sum(1) > 0).astype(int)
    test_y = y[150:] ^ is_test_inverted
    np.savez(tmp_path / "d.npz", x_train=x[:150], y_train=y[:150], x_test=x[150:], y_test=test_y)
    reproduce(
        f"--dataset {tmp_path}/d.npz --scheme iid --clients 2 --validation-fraction 0.3 {SELECT} "
        "--algorithm fedavg --model mlp --optimizer sgd --lr 1e-6 0.3 1e30 --rounds 3"
    )
    with (tmp_path / "runs/report-selected.csv").open() as file:
        (row,) = csv.DictReader(file)
    (run,) = (run for run in load_results(tmp_path / "runs") if run["lr"] == 0.3)
    assert (row["lr"], row["accuracy"]) == ("0.3", f"{100 * run['accuracy']:.2f}")
    assert (run["accuracy"] < 0.2) == is_test_inverted
