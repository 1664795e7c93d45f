"""`python -m baselines.boosting`, and its results in the shared reports."""

import csv
import statistics

import numpy as np
import pytest

from baselines.boosting.learners import Trees
from noniid_data import load_federation
from noniid_data.common import read_results


@pytest.fixture
def table(tmp_path):
    """The options that read a CSV of 24 classes, with a gap, and a column of sites."""
    random = np.random.RandomState(0)
    lines = [
        f"{k % 24 + random.rand():.3f},{'' if k == 7 else random.randint(9)},s{k % 5},c{k % 24}"
        for k in range(480)
    ]
    (tmp_path / "ward.csv").write_text("\n".join(["a,b,site,outcome", *lines]))
    return f"--dataset {tmp_path / 'ward.csv'} --label outcome --test-fraction 0.2 --rounds 2"


def test_results_go_through_the_shared_reports(boosting, reproduce, tmp_path):
    printed = boosting("--scheme dirichlet --algorithm samme adaboost --rounds 3 --seeds 0 1")
    assert printed.startswith(load_federation("digits", "iid").summary())
    results = read_results(tmp_path / "runs")
    assert len(results) == 4
    reproduce("--dataset digits --scheme iid --algorithm fedavg --model mlp --rounds 1")
    reports = [printed, boosting("--report"), reproduce("--report")]
    with (tmp_path / "runs/report.csv").open() as file:
        rows = {row["algorithm"]: row for row in csv.DictReader(file)}
    assert rows.keys() == {"samme", "adaboost", "fedavg"}
    for name in ("samme", "adaboost"):
        scores = [
            100 * run["history"][2]["accuracy"] for run in results if run["algorithm"] == name
        ]
        mean = f"{statistics.fmean(scores):.2f}"
        assert (rows[name]["accuracy"], rows[name]["seeds"]) == (mean, "2")
        assert all(mean in report for report in reports)
    assert (tmp_path / "runs/accuracy.png").exists()


def test_finished_runs_are_skipped(boosting, table, monkeypatch):
    line = f"{table} --scheme iid --local-rounds 2"
    first = boosting(line)
    monkeypatch.delattr(Trees, "fit")
    assert boosting(line) == first


def test_as_published_takes_the_authors_parameters_unless_others_are_given(
    boosting, table, tmp_path
):
    schemes = "quantity label_quantity pathological dirichlet quantity-alpha_3"
    boosting(f"{table} --as-published --algorithm preweak --local-rounds 1 --scheme {schemes}")
    boosting(f"{table} --algorithm preweak --local-rounds 1 --scheme iid")
    found = {
        run["variant"].removesuffix("-test_fraction_0.2"): (
            run["as_published"],
            run["hyperparameters"]["errors"],
            run["settings"]["resample_seed"],
        )
        for run in read_results(tmp_path / "runs")
    }
    assert found == {
        "quantity-alpha_4": (True, "sampled", 42),
        "label_quantity-classes_per_client_3": (True, "sampled", 42),
        "pathological-shards_per_client_3": (True, "sampled", 42),
        "dirichlet": (True, "sampled", 42),
        "quantity-alpha_3": (False, "sampled", 42),
        "iid": (False, "exact", None),
    }


def test_samme_runs_once_unless_the_clients_see_other_rows(boosting, table, tmp_path):
    boosting(f"{table} --algorithm samme --scheme iid dirichlet --clients 3 4")
    assert [run["variant"] for run in read_results(tmp_path / "runs")] == [None]
    boosting(f"{table} --algorithm samme --scheme iid dirichlet --unseen-clients 2")
    assert len(read_results(tmp_path / "runs")) == 3


def test_default_schemes_that_the_table_does_not_allow_are_left_out(boosting, table, tmp_path):
    boosting(f"{table} --algorithm adaboost")
    schemes = {run["data"]["recipe"]["scheme"] for run in read_results(tmp_path / "runs")}
    assert schemes == {"iid", "quantity", "dirichlet", "pathological"}
    assert "finite" in boosting(f"{table} --scheme covariate", fails=True)


def test_clients_from_a_column_or_a_saved_partition(boosting, table, tmp_path):
    options = {"label": "outcome", "test_fraction": 0.2}
    saved = load_federation(tmp_path / "ward.csv", "dirichlet", seed=3, **options).partition
    saved.save(tmp_path / "saved.npz")
    boosting(f"{table} --algorithm distboost --as-published --scheme {tmp_path / 'saved.npz'}")
    assert [run["data"] for run in read_results(tmp_path / "runs")] == [saved.identity]
    printed = boosting(f"{table} --algorithm samme adaboost --by site")
    assert "scheme=natural" in printed and len(read_results(tmp_path / "runs")) == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--algorithm fedavg", "adaboost"),
        ("--algorithm samme --local-rounds 3", "local_rounds is not a setting"),
        ("--rounds 0", "rounds must be"),
        ("--scheme iid --alpha 1", "alpha is not a parameter"),
        ("--report", "no folder"),
    ],
)
def test_mistakes_are_named(boosting, line, message):
    assert message in boosting(line, fails=True)
