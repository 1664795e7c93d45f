import os
import threading
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pytest
import torch
from torch import nn
from torchvision.models import resnet18

from baselines import ALGORITHMS, DivergedError, Settings
from baselines.algorithms import FedAvg, FedCurv, Scaffold
from baselines.paper.protocol import with_defaults
from noniid_data import load_federation, load_partition
from noniid_data.common.results import read_result

SMALL = {"model": "mlp", "lr": 1e-3}


def digits(scheme="dirichlet", **options):
    return load_federation("digits", scheme, **{"num_clients": 3} | options)


def few_digits(sizes):
    whole = load_partition("digits", "iid", 0, num_clients=1).to_hf().select(range(sum(sizes)))
    whole = whole.add_column("site", np.repeat(np.arange(len(sizes)), sizes))
    return load_federation({"train": whole, "test": whole.select(range(8))}, "natural", by="site")


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


def test_a_resnet_learns_and_stock_torchvision_loads_it(train):
    federation = digits("iid", num_clients=2)
    result, weights = train(federation, FedAvg(), lr=1e-3, batch_size=32, precision="float32")
    stock = resnet18(num_classes=10)
    stock.conv1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False)
    stock.load_state_dict(weights)
    shares = [federation.client(k, "test") for k in range(2)]
    scores = []
    for share in shares:
        x = nn.functional.interpolate(torch.tensor(share.x)[:, None].float(), 28, mode="bilinear")
        x = (x - result["inputs"]["mean"][0]) / result["inputs"]["deviation"][0]
        scores.append(np.mean(stock.eval()(x).argmax(1).numpy() == share.y))
    last = result["history"][-1]
    assert last["accuracy"] == pytest.approx(np.average(scores, weights=list(map(len, shares))))
    assert last["client_accuracy"] == pytest.approx(
        {"mean": np.mean(scores), "worst": min(scores), "deviation": np.std(scores)}
    )
    assert last["accuracy"] > 0.9 and last["images"] == 1438
    assert result["data"] == federation.partition.identity


@pytest.mark.parametrize("name", sorted(ALGORITHMS.keys() - {"centralized"}))
def test_every_algorithm_learns_with_its_defaults(train, name):
    history = train(digits(), ALGORITHMS[name](), model="mlp", rounds=12, epochs=2)[0]["history"]
    assert history[-1]["accuracy"] > max(0.4, history[0]["accuracy"])


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("fedcurv", "resnet18"),
        ("fedpa", "resnet18-gn"),
        ("fedsgd", "resnet18"),
        ("scaffold", "lenet"),
    ],
)
def test_clients_of_65_10_2_and_1_rows_train(train, name, model):
    algorithm = ALGORITHMS[name](**{"burn_in_rounds": 1} if name == "fedpa" else {})
    assert [
        row["images"]
        for row in train(few_digits([65, 10, 2, 1]), algorithm, model=model)[0]["history"]
    ] == [78, 78]


def test_any_number_of_workers_gives_the_same_weights(train):
    runs = [train(few_digits([30, 20, 10]), FedCurv(), f"out{n}", workers=n)[1] for n in (1, 3)]
    assert same(*runs)


def test_bytes_count_what_each_algorithm_sends(train):
    size = 4 * (65 * 200 + 201 * 200 + 201 * 10)
    for name, down, up in (
        ("fedavg", 1, 1),
        ("fedcurv", 3, 3),
        ("scaffold", 2, 2),
        ("fedadam", 1, 1),
    ):
        last = train(
            digits(num_clients=4), ALGORITHMS[name](), model="mlp", optimizer="sgd", fraction=0.5
        )[0]["history"][-1]
        assert (last["bytes_down"], last["bytes_up"]) == (2 * down * size, 2 * up * size)


@dataclass(frozen=True)
class Poisoned(FedAvg):
    def local(self, client, server, memory):
        report, memory = super().local(client, server, memory)
        if client.round == 2 and client.share < 0.2:
            report["weights"][7] = torch.nan
        return report, memory


def test_a_nan_stops_the_run_and_is_never_an_accuracy(train, tmp_path):
    with pytest.raises(DivergedError, match="round 2, client 0"):
        train(digits("quantity"), Poisoned(), **SMALL)
    (saved,) = (tmp_path / "runs").glob("*/result.json")
    result = read_result(saved)
    assert len(result["history"]) == 1 and result["diverged"]["round"] == 2


@pytest.mark.parametrize("algorithm", [FedCurv(), Scaffold()], ids=str)
def test_a_full_disk_at_any_write_resumes_to_the_same_weights(train, monkeypatch, algorithm):
    federation, options = few_digits([9, 8, 7]), SMALL | {"rounds": 3, "fraction": 0.67}
    expected, flush, room = train(federation, algorithm, "whole", **options)[1], os.fsync, [0]
    one_at_a_time = threading.Lock()

    def flush_while_there_is_room(file):
        with one_at_a_time:
            room[0] -= 1
            if room[0] == -1:
                raise OSError("No space left on device")
        flush(file)

    monkeypatch.setattr(os, "fsync", flush_while_there_is_room)
    for allowed in range(14):
        room[0] = allowed
        with pytest.raises(OSError, match="No space"):
            train(federation, algorithm, f"cut{allowed}", **options)
        assert same(train(federation, algorithm, f"cut{allowed}", **options)[1], expected)


def test_finished_runs_are_kept_and_more_rounds_extend_them(train):
    short, _ = train(digits(), FedCurv(), **SMALL)
    assert train(digits(), FedCurv(), **SMALL)[0]["history"] == short["history"]
    longer, weights = train(digits(), FedCurv(), rounds=3, **SMALL)
    assert longer["history"][:2] == short["history"]
    assert same(weights, train(digits(), FedCurv(), "fresh", rounds=3, **SMALL)[1])


def test_any_change_is_another_run(train):
    x, y = np.random.RandomState(0).rand(30, 4), np.arange(30) % 2

    def name(x=x, algorithm=FedCurv, recipe=(), **settings):
        federation = load_federation(
            (x, y), "iid", num_clients=2, test_fraction=0.2, **dict(recipe)
        )
        return train(federation, algorithm(), rounds=1, **settings)[0]["name"]

    names = [name(), name(x + 1), name(recipe={"noise": 0.1}), name(algorithm=lambda: FedCurv(2))]
    names += [name(lr=0.5), name(seed=1), name(replay=True), name(threads=2)]
    names += [name(model=nn.Linear(4, 2)), name(model=nn.Linear(4, 2))]
    assert len(set(names)) == len(names) and name(lr=1e-4) == names[0]


@pytest.mark.parametrize("replay", [False, True])
def test_replay_repeats_the_first_rounds_batches(train, replay):
    seen = []

    class Spy(nn.Linear):
        def forward(self, x):
            seen.extend([x.clone()] * self.training)
            return super().forward(x.flatten(1))

    train(few_digits([8]), FedAvg(), model=Spy(64, 10), replay=replay)
    assert len(seen) == 2 and torch.equal(*seen) == replay


def test_the_defaults_are_the_papers():
    def filled(dataset, shape, bfloat16=False, algorithm="fedavg"):
        return with_defaults(
            Settings(), dataset, shape, ALGORITHMS[algorithm](), {"cores": 8, "bfloat16": bfloat16}
        )

    mnist = filled("mnist", (1, 28, 28))
    assert mnist == Settings(
        "resnet18",
        1,
        1,
        64,
        "adam",
        1e-4,
        augment="flip-rotate",
        image_size=28,
        precision="float32",
        threads=1,
    )
    assert (
        filled("cifar10", (3, 32, 32)).image_size == 64
        and filled("digits", (1, 8, 8)).augment == "rotate"
    )
    assert filled("mnist", (1, 28, 28), bfloat16=True).precision == "bfloat16"
    assert filled("mnist", (1, 28, 28), algorithm="centralized").threads == 8


def test_tables_and_images_of_mixed_sizes_train(train):
    random, y = np.random.RandomState(0), np.arange(60) % 2
    table = pa.table(
        {"a": y * 100 + random.randn(60), "note": ["text"] * 60, "label": np.array([3, 42])[y]}
    )
    images = [np.full((20 + k, 30), 200 * label, np.uint8) for k, label in enumerate(y)]
    for data, model in ((table, None), ((images, y), "lenet")):
        federation = load_federation(data, "iid", num_clients=2, test_fraction=0.2)
        assert (
            train(federation, FedAvg(), model=model, lr=1e-2, epochs=5)[0]["history"][-1][
                "accuracy"
            ]
            == 1
        )


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ((np.eye(30), [0, 1] * 15), {}, "no test rows"),
        (((list("ab") * 15, [0, 1] * 15),) * 2, {}, "no images or numeric"),
        (((np.full((30, 2), 1e300), [0, 1] * 15),) * 2, {}, "beyond float32"),
        ("digits", {"replay": "false"}, "replay must be True or False"),
        ("digits", {"normalize": 0}, "normalize must be True or False"),
        ("digits", {"epochs": True}, "epochs must be a whole number"),
        ("digits", {"lr": "0.1"}, "lr must be a number"),
        ("digits", {"lr": nn.ReLU()}, "lr must be a number"),
        ("digits", {"device": 0}, "device must be of type str"),
        ("digits", {"model": nn.Linear}, "called with no arguments"),
        ("digits", {"model": 3}, "model must be of type str or Callable"),
        ("digits", {"model": lambda: 3}, "must return an nn.Module"),
        ("digits", {"eval_every": 0}, "eval_every must be"),
        ("digits", {"lr_decay": 1.5}, "lr_decay must be"),
        ("digits", {"model": "lenett"}, "Did you mean 'lenet'"),
        ("digits", {"rounds": 1.5}, "rounds must be a whole number"),
        ("digits", {"workers": "2"}, "workers must be a whole number"),
        ("digits", {"lr": -1}, "lr must be"),
        ("digits", {"fraction": 1.5}, "fraction must be"),
        ("digits", {"momentum": 0.9}, "momentum is for"),
        ("digits", {"rounds": 0}, "rounds must be"),
        ("digits", {"learning_rate": 1}, "no setting 'learning_rate'"),
        ("digits", {"device": "tpu"}, "device must be"),
    ],
)
def test_bad_requests_name_their_cause(train, data, settings, message):
    with pytest.raises(ValueError, match=message):
        train(load_federation(data, "iid"), FedAvg(), **settings)
