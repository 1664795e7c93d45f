"""What a paper's author brings: own files, factories, schedules and grids of values."""

import json
import shutil
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.testing import assert_close

from baselines import ALGORITHMS, Settings, load_results
from baselines.algorithms import FedAvg
from baselines.options import grid_of, parser
from baselines.reports.comparison import compare
from baselines.workers.executors import LocalExecutor
from noniid_data import load_federation
from noniid_data.common import read_results

ROOT = Path(__file__).parents[2]
MEDIAN = f"{ROOT}/examples/median.py:Median"
X, Y = np.random.RandomState(0).randn(48, 4).astype(np.float32), np.arange(48) % 3
PLAIN = {"optimizer": "sgd", "lr": 0.5, "normalize": False}


def table(clients):
    return load_federation(((X, Y), (X, Y)), "iid", num_clients=clients)


def linear():
    torch.manual_seed(0)
    return nn.Linear(4, 3)


def stepped(model, x, y, lr, clip=None):
    model.zero_grad()
    nn.functional.cross_entropy(model(torch.tensor(x)), torch.tensor(y)).backward()
    if clip:
        nn.utils.clip_grad_norm_(model.parameters(), clip)
    torch.optim.SGD(model.parameters(), lr).step()
    return model


@pytest.mark.parametrize("clients", [3, 4])
def test_the_median_example_is_numpys_median(train, clients):
    federation = table(clients)
    _, weights = train(federation, MEDIAN, model=linear(), rounds=1, **PLAIN)
    trained = [stepped(linear(), client.x, client.y, 0.5).state_dict() for client in federation]
    expected = {name: np.median([each[name] for each in trained], 0) for name in weights}
    assert_close(weights, {name: torch.tensor(value) for name, value in expected.items()})


@pytest.mark.parametrize("clip", [None, 0.05])
def test_decay_and_clipping_are_a_plain_loops(train, clip):
    model = linear()
    for round in range(3):
        stepped(model, X, Y, 0.5 * 0.8**round, clip)
    _, weights = train(
        table(1), "fedavg", model=linear(), rounds=3, lr_decay=0.8, clip=clip, **PLAIN
    )
    assert_close(weights, dict(model.state_dict()))


def test_scoring_less_often_changes_only_the_history(train):
    (often, weights), (seldom, others) = (
        train(table(2), "ditto", f"every{n}", rounds=5, eval_every=n) for n in (1, 2)
    )
    assert_close(weights, others, rtol=0, atol=0)
    assert [entry["round"] for entry in seldom["history"]] == [2, 4, 5]
    assert seldom["history"][-1]["loss"] == often["history"][-1]["loss"]
    assert [entry["bytes_up"] / often["history"][0]["bytes_up"] for entry in seldom["history"]] == [
        *(2, 2, 1)
    ]


def test_a_progress_bar_shows_when_asked(train, capsys):
    train(table(2), "fedavg", "quiet")
    assert not capsys.readouterr().err
    train(table(2), "fedavg", progress=True)
    assert "round 2: " in capsys.readouterr().err


@dataclass(frozen=True)
class Census(FedAvg):
    def local(self, client, server, memory):
        expected = np.bincount(table(client.num_clients)[client.number].y, minlength=3)
        assert client.label_counts.tolist() == expected.tolist()
        return super().local(client, server, memory)


def test_a_client_knows_its_number_and_labels(train):
    assert train(table(7), Census(), rounds=1)[0]["history"][0]["images"] == 48


def test_own_files_train_and_three_seeds_make_one_row(reproduce, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from dataclasses import dataclass\n"
        "from torch import nn\n"
        "from baselines.algorithms import FedAvg\n"
        "def small():\n"
        "    return nn.Sequential(nn.Flatten(), nn.Linear(64, 10))\n"
        "@dataclass(frozen=True)\n"
        "class Shrunk(FedAvg):\n"
        "    keep: float = 1.0\n"
        "    def merge(self, server, total):\n"
        "        return {'weights': self.keep * total['weights']}\n"
    )
    line = (
        f"--dataset digits --scheme iid --clients 2 --rounds 1 --model {tmp_path}/mine.py:small "
        f"--algorithm {tmp_path}/mine.py:Shrunk"
    )
    for _ in range(2):
        reproduce(f"{line} --keep 0 1 --seeds 0 1 2")
    zero, whole = compare(read_results(tmp_path / "runs"))
    assert len(zero.runs) == len(whole.runs) == 3 and whole.deviation() > 0
    assert [run["history"][0]["loss"] for run in zero.runs] == pytest.approx([np.log(10)] * 3)
    for wrong, message in (("Absent", "defines no"), ("small", "not a subclass")):
        assert message in reproduce(line.replace("Shrunk", wrong), fails=True)


def test_every_numeric_option_takes_several_values():
    for name, kind in ALGORITHMS.items():
        for spec in fields(Settings if kind is FedAvg else kind):
            if spec.metadata["kind"] in (int, float):
                values = ["2", "3"] if spec.metadata["kind"] is int else ["0.25", "0.5"]
                flag = "--" + spec.name.rstrip("_").replace("_", "-")
                line = ["--scheme", "iid", "--algorithm", name, "--optimizer", "sgd", flag, *values]
                assert len(grid_of(parser().parse_args(line)).plans()) == 2, flag


def with_everything():
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 3))


def test_own_models_are_the_same_resumed_on_two_workers(train):
    """Hashes cover every client's memory, which the final weights leave out."""
    names = ["local", "finetune", "fedper", "fedrep", "fedbn", "ditto", "feddyn", "moon", MEDIAN]
    options = {"model": with_everything, "fraction": 0.7, "batch_size": 8, "lr_decay": 0.9}
    with LocalExecutor(2) as workers:
        for name in names:
            unbroken, _ = train(table(3), name, "unbroken", rounds=3, **options)
            train(table(3), name, rounds=1, executor=workers, **options)
            resumed, _ = train(table(3), name, rounds=3, executor=workers, **options)
            assert resumed["checkpoint"] == unbroken["checkpoint"], name
            assert resumed["history"][-1]["loss"] == unbroken["history"][-1]["loss"], name


def test_a_run_inside_its_image_folder_resumes(reproduce, tmp_path):
    for k in range(20):
        (tmp_path / "ab"[k % 2]).mkdir(exist_ok=True)
        Image.new("L", (4, 4), k).save(tmp_path / f"{'ab'[k % 2]}/{k}.png")
    line = (
        f"--dataset {tmp_path} --scheme iid --clients 2 --test-fraction 0.2 --model logistic "
        "--algorithm fedavg --validation-fraction 0.3 --select validation --latex"
    )
    reproduce(f"{line} --rounds 1")
    (first,) = read_results(tmp_path / "runs")
    reproduce(f"{line} --rounds 2")
    (second,) = read_results(tmp_path / "runs")
    assert second["history"][:1] == first["history"] and len(second["history"]) == 2


@pytest.mark.parametrize("stamps_show_it", [True, False])
def test_nothing_trains_on_a_damaged_cache(
    reproduce, real_data, cold_cache, tmp_path, monkeypatch, stamps_show_it
):
    root = tmp_path / "root"
    shutil.copytree(real_data / "heart-disease", root)
    load_federation("heart-disease", "natural", root=root)
    folder = cold_cache / "arrays/heart-disease"
    if not stamps_show_it:
        stamps = json.loads((folder / "source.json").read_text())["stamps"]
        monkeypatch.setattr("noniid_data.sources.cache._Cached._stamps", lambda self: stamps)
    sound = (folder / "train-x.npy").read_bytes()
    (folder / "damaged").write_bytes(sound[:-400] + bytes(400))
    (folder / "damaged").replace(folder / "train-x.npy")
    line = f"--dataset heart-disease --root {root} --scheme natural --algorithm fedavg --rounds 1"
    if stamps_show_it:
        reproduce(line)
        assert (folder / "train-x.npy").read_bytes() == sound and load_results(tmp_path / "runs")
    else:
        assert "damaged" in reproduce(line, fails=True) and not (tmp_path / "runs").exists()
