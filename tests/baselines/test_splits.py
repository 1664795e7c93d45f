"""The baselines on splits made elsewhere, and under the options that change rows or labels."""

import json

import numpy as np
import pytest
import torch

from baselines.reports.comparison import compare
from noniid_data import load_federation
from noniid_data.common import read_results

QUICK = "--dataset digits --model logistic --rounds 1"


def test_a_variant_a_saved_partition_and_its_json_are_one_run(reproduce, tmp_path):
    federation = load_federation("digits", "dirichlet", alpha=0.3, num_clients=3, seed=2)
    federation.partition.save(tmp_path / "saved.npz")
    federation.export(tmp_path / "json")
    for scheme in (federation.partition.recipe.variant, tmp_path / "saved.npz", tmp_path / "json"):
        reproduce(f"{QUICK} --algorithm fedavg --scheme {scheme}")
    (run,) = read_results(tmp_path / "runs")
    assert run["data"] == federation.partition.identity and run["settings"]["seed"] == 2

    line = f"{QUICK} --algorithm fedavg --scheme {tmp_path}/saved.npz"
    reproduce(f"{line} --seeds 0 1 2")
    (row,) = compare(read_results(tmp_path / "runs"))
    assert sorted(each["settings"]["seed"] for each in row.runs) == [0, 1, 2]
    assert all(each["data"] == run["data"] for each in row.runs)
    assert "complete as it is" in reproduce(f"{line} --clients 4", fails=True)


def test_lists_of_rows_train_and_centralized_uses_only_those(reproduce, tmp_path):
    (tmp_path / "lists.json").write_text(json.dumps({"a": [0, 1, 2, 3], "b": [9, 8, 7]}))
    (tmp_path / "sites").mkdir()
    for site, rows in enumerate(np.arange(10).reshape(2, 5), start=1):
        np.save(tmp_path / f"sites/site-{site}.npy", rows)
    schemes = f"{tmp_path}/lists.json {tmp_path}/sites"
    reproduce(f"{QUICK} --algorithm fedavg centralized --scheme {schemes}")
    runs = read_results(tmp_path / "runs")
    assert sorted((run["history"][0]["images"], run["algorithm"]) for run in runs) == [
        (rows, name) for rows in (7, 10) for name in ("centralized", "fedavg")
    ]


@pytest.mark.parametrize(
    "options",
    [
        "--validation-fraction 0.2",
        "--local-test-fraction 0.2",
        "--unseen-clients 2",
        "--label-noise 0.5",
        "--concept-groups 2",
        "--long-tail 10",
        "--size-skew 1",
    ],
)
def test_centralized_has_the_federated_runs_rows_and_labels(reproduce, tmp_path, options):
    """One full-batch step of SGD is the same step however the same rows are dealt."""
    step = "--optimizer sgd --lr 1 --batch-size 2000 --augment none --clients 4 --seed 1"
    reproduce(f"{QUICK} {step} --algorithm centralized fedavg --scheme client_dirichlet {options}")
    pooled, federated = (run["history"][0] for run in read_results(tmp_path / "runs"))
    assert pooled["images"] == federated["images"]
    assert pooled["loss"] == pytest.approx(federated["loss"], rel=1e-4)

    as_mnist = {"dataset": "mnist", "history": [pooled | {"round": 10}]}
    for run in read_results(tmp_path / "runs"):
        usual = ("model", "optimizer", "lr", "batch_size", "augment", "image_size", "num_clients")
        run["departures"] = {k: v for k, v in run["departures"].items() if k not in usual}
        (row,) = compare([run | as_mnist])
        is_plain = run["algorithm"] == "centralized" and "size-skew" in options
        assert bool(row.figure) == is_plain


@pytest.mark.parametrize("algorithm", ["fedavg", "centralized", "finetune", "fedper", "feddyn"])
def test_unseen_clients_rows_reach_nothing_and_are_scored_apart(train, algorithm):
    x, y = np.random.RandomState(0).randn(120, 3), np.arange(120) % 2
    x[::7, 0] = np.nan

    def federation(training):
        options = {"num_clients": 4, "unseen_clients": 1, "validation_fraction": 0.2}
        return load_federation(((training, y), (x, y)), "iid", **options)

    (unseen,), changed = federation(x).unseen, x.copy()
    for split in ("train", "validation"):
        changed[federation(x).client(unseen, split).indices] += 1000
    (first, weights), (second, others) = (train(federation(z), algorithm) for z in (x, changed))
    torch.testing.assert_close(weights, others, rtol=0, atol=0)
    last = first["history"][-1]
    assert first["inputs"] == second["inputs"] and last["images"] == 3 * 24
    assert last | {"seconds": 0} == second["history"][-1] | {"seconds": 0}
    correct, total = (np.array(first["clients"][name]) for name in ("correct", "total"))
    assert first["clients"]["unseen"] == [unseen]
    assert last["unseen_accuracy"] == correct[unseen] / total[unseen]
    assert (
        last["seen_accuracy"] == np.delete(correct, unseen).sum() / np.delete(total, unseen).sum()
    )


def test_a_table_with_gaps_runs_the_default_schemes_that_it_allows(reproduce, tmp_path):
    lines = [f"{k % 7 or ''},{k},{k % 4}" for k in range(200)]
    (tmp_path / "visits.csv").write_text("\n".join(["dose,age,label", *lines]))
    line = f"--dataset {tmp_path}/visits.csv --test-fraction 0.2 --algorithm fedavg --clients 2"
    reproduce(f"{line} --rounds 1")
    schemes = {run["data"]["recipe"]["scheme"] for run in read_results(tmp_path / "runs")}
    assert len(schemes) == 5 and "covariate" not in schemes
    assert "finite features" in reproduce(f"{line} --scheme covariate", fails=True)


def test_a_dry_run_knows_a_catalogue_table_that_is_not_downloaded(reproduce, cold_cache):
    assert "2 runs" in reproduce("--dataset heart-disease --scheme natural --dry-run")


def test_the_four_hospitals_train(reproduce, real_data, tmp_path):
    line = "--scheme natural --rounds 1 --algorithm fedavg"
    reproduce(f"--dataset heart-disease --root {real_data}/heart-disease {line}")
    printed = reproduce(
        f"--dataset {real_data}/heart-disease --label -1 --test-fraction 0.3 {line}"
    )
    assert "4: cleveland, hungarian, switzerland, va" in printed
    runs = read_results(tmp_path / "runs")
    assert [run["inputs"]["shape"] for run in runs] == [[13], [13]]
    assert [104, 89, 16, 45] in [run["clients"]["total"] for run in runs]
