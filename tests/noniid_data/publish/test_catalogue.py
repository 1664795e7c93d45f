"""`noniid-data release`, and the results that a card shows."""

import json
import shlex

import pytest
from datasets import load_dataset

from noniid_data import load_federation
from noniid_data.partitions.pins import read_pins
from noniid_data.publish import card_results
from noniid_data.publish.card_results import result_tables

ON_GPU = {"device": "cuda", "precision": "bfloat16"}


def partition(scheme="iid", **options):
    return load_federation("digits", scheme, **options).partition


def run_on(partition, *accuracies, algorithm="fedavg", settings=None, **keys):
    usual = {"model": "resnet18", "epochs": 1, "precision": "float32", "device": "cpu"}
    run = {
        "format_version": 2,
        "variant": partition.recipe.variant,
        "data": partition.identity,
        "algorithm": algorithm,
        "settings": usual | {"seed": partition.recipe.seed} | (settings or {}),
        "hardware": {"cpu": "Slow", "gpu": "Quick"},
        "as_published": False,
        "departures": {},
        "history": [{"round": k + 1, "accuracy": each} for k, each in enumerate(accuracies)],
    } | keys
    return run | {"name": json.dumps(run)}


def test_release_builds_what_is_at_hand_and_its_commands_publish_it(
    cli, hub, cold_cache, tmp_path, monkeypatch
):
    digits = read_pins()["digits"]
    few = {"digits": {"iid": digits["iid"]}, "mnist": {}, "breastmnist": {}}
    monkeypatch.setattr("noniid_data.publish.catalogue.read_pins", lambda: few)
    monkeypatch.delattr("noniid_data.sources.download._download")
    unpinned = partition("dirichlet", num_clients=2)
    (tmp_path / "runs/a").mkdir(parents=True)
    (tmp_path / "runs/a/result.json").write_text(json.dumps(run_on(unpinned, 0.625)))
    (tmp_path / "breastmnist.npz").write_bytes(b"not the official file")
    out = tmp_path / "my releases"
    options = "--owner", "owner", "--root", tmp_path, "--out", out
    printed = cli("release", *options, "--results", tmp_path / "runs")
    assert "mnist is left out: train-images" in printed and "not the official" in printed
    assert not hub.log
    card = (out / "digits/README.md").read_text("utf-8")
    assert digits["iid"] in card and "| dirichlet-num_clients_2 | 1 | 1 | 0 | 62.50 |" in card
    push, verify = (line for line in printed.splitlines() if line.startswith("noniid-data "))
    cli(*shlex.split(push)[1:])
    assert "OK" in cli(*shlex.split(verify)[1:])
    share = load_dataset("owner/noniid-digits", "dirichlet-num_clients_2-client_1", revision="v1")
    assert list(share["train"]["row"]) == unpinned.indices(1).tolist()

    assert "neither under root" in cli("release", "mnist", *options, fails=True)
    assert "pinned dataset" in cli("release", "svhn", *options, fails=True)
    assert "not a folder" in cli("release", "--root", tmp_path / "none", fails=True)
    assert "a/b" in cli("release", "--owner", "a/b", fails=True)


def test_protocols_stay_apart_and_seeds_are_averaged():
    seeds = [partition(seed=seed) for seed in range(3)]
    runs = [
        run_on(seeds[0], 0.9),
        run_on(seeds[0], 0.4, algorithm="fedcurv", departures={"lambda_": 100.0}),
        run_on(partition(seed=3), 0.1),
        *(
            run_on(each, score, as_published=True, settings=ON_GPU)
            for each, score in zip(seeds, (0.5, 0.6, 0.7), strict=True)
        ),
    ]
    tables = result_tables(seeds, runs + runs)
    assert [table.splitlines()[2:-2] for table in tables.values()] == [
        ["| iid | 1 | 1 | 0 | 90.00 |"],
        ["| iid | 1 | 1 | 0 to 2 | 60.00 ± 10.00 |"],
        ["| iid | 1 | 1 | lambda=100 | 0 | 40.00 |"],
    ]
    assert "in float32 on CPU (Slow)" in tables["default"]
    assert "in bfloat16 mixed precision on GPU (Quick)" in tables["published"]


def test_runs_on_other_hardware_are_never_averaged():
    seeds = [partition(seed=seed) for seed in range(2)]
    table = result_tables(seeds, [run_on(seeds[0], 0.5), run_on(seeds[1], 0.7, settings=ON_GPU)])
    assert "(Slow) | 0 | 50.00 |" in table["default"]
    assert "(Quick) | 1 | 70.00 |" in table["default"]


def test_a_longer_or_diverged_run_counts_where_its_peers_end():
    seeds = [partition(seed=seed) for seed in range(3)]
    runs = [
        run_on(seeds[0], 0.1, 0.5),
        run_on(seeds[1], 0.1, 0.7, 0.9),
        run_on(seeds[2], diverged={"round": 1}),
    ]
    assert result_tables(seeds, runs)["default"].splitlines()[2:-2] == [
        "| iid | 2 | 1 | 0 to 2 | 60.00 ± 14.14 (1 diverged) |",
        "| iid | 3 | 1 | 1, 2 | 90.00 (1 diverged) |",
    ]


@pytest.mark.parametrize(
    ("released", "pooled", "is_shown"),
    [({}, {}, True), ({"long_tail": 10}, {}, False), ({}, {"long_tail": 10}, False)],
)
def test_a_centralized_run_is_shown_only_for_the_same_rows(released, pooled, is_shown):
    run = run_on(partition(num_clients=1, **pooled), 0.5, algorithm="centralized", variant=None)
    assert bool(result_tables([partition(**released)], [run])) == is_shown


def test_boosting_is_not_taken_for_the_protocol_and_a_table_is_bounded(monkeypatch):
    monkeypatch.setattr(card_results, "MAX_ROWS", 2)
    iid = partition()
    trees = run_on(iid, 0.5, algorithm="adaboost") | {"settings": {"model": "tree", "seed": 0}}
    tuned = [run_on(iid, 0.5, departures={"lr": rate}) for rate in (0.1, 0.2, 0.3)]
    (table,) = result_tables([iid], [trees, *tuned]).values()
    assert "| boosting | tree |" in table and "lr=0.2" not in table and "The 2 rows" in table
