import os
import random
from dataclasses import dataclass

import psutil
import pytest
import torch

from baselines.algorithms import FedAvg, Scaffold
from baselines.experiment.batching import batches, chunk_batches
from baselines.workers.reuse import local_workers
from noniid_data import load_federation


@pytest.mark.parametrize("seed", range(20))
def test_batches_take_every_client_once_in_order_and_within_the_memory(seed):
    draw = random.Random(seed)
    rows = sorted(draw.randint(1, 10 ** draw.randint(0, 4)) for _ in range(draw.randint(1, 300)))
    model_bytes = 10 ** draw.randint(2, 8)
    found = batches(rows[::-1], model_bytes, "cpu")
    assert [k for batch in found for k in batch] == list(range(len(rows)))
    assert all(len(batch) == 1 or 0 < len(batch) * model_bytes <= 2**26 for batch in found)


def test_few_clients_go_singly_and_many_small_ones_together():
    assert [len(batch) for batch in batches([60] * 10, 10**6, "cpu")] == [1] * 10
    assert sorted(len(batch) for batch in batches([60] * 100, 10**6, "cpu")) == [12] * 4 + [13] * 4
    assert batches([60] * 10, 10**6, "cuda:1") == [range(10)]


@pytest.mark.parametrize("workers", [1, 2, 3, 64])
def test_chunks_are_scored_once_in_order_and_by_every_worker(workers):
    for chunks in range(1, 50):
        found = chunk_batches(chunks, workers)
        assert [k for batch in found for k in batch] == list(range(chunks))
        assert len(found) >= min(chunks, workers) and all(0 < len(each) <= 8 for each in found)


def many():
    return load_federation("digits", "quantity", num_clients=40)


OPTIONS = {"model": "mlp", "optimizer": "sgd", "batch_size": 10}


def test_batches_change_only_rounding_and_workers_nothing(train, monkeypatch):
    result, together = train(many(), Scaffold(), "together", **OPTIONS)
    assert all(
        torch.equal(value, together[name])
        for name, value in train(many(), Scaffold(), "workers", workers=2, **OPTIONS)[1].items()
    )
    monkeypatch.setattr("baselines.experiment.batching._FEW_CLIENTS", 100)
    alone, singly = train(many(), Scaffold(), "singly", **OPTIONS)
    torch.testing.assert_close(singly, together)
    for key in ("images", "bytes_up", "bytes_down"):
        assert alone["history"][-1][key] == result["history"][-1][key]


@dataclass(frozen=True)
class Untidy(FedAvg):
    def local(self, client, server, memory):
        report = super().local(client, server, memory)
        server["weights"].zero_()
        return report


def test_what_an_algorithm_changes_in_place_does_not_reach_the_next_client(train):
    expected, found = (train(many(), kind(), **OPTIONS)[1] for kind in (FedAvg, Untidy))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_workers_are_kept_unless_they_ran_other_code_of_the_users_or_died():
    def worker(own_code=None):
        with local_workers(1, own_code) as executor:
            return executor._pool.submit(os.getpid).result()

    first = worker()
    assert worker() == worker("own") == worker("own") == first
    second = worker("edited")
    assert second != first
    psutil.Process(second).kill()
    assert worker("edited") != second


class Meddling(FedAvg):
    """Reports its snapshot, after all that could disturb the weights that `train` left."""

    def local(self, client, server, memory):
        x, seen = server["weights"], []
        disturbances = [
            lambda: None,
            lambda: client.full_gradient(2 * x),
            lambda: client.train_copy(
                {"weights": 2 * x}, lambda *_: seen.append(client.snapshot())
            ),
        ]
        client.train(x).zero_()
        disturbances[client.number % 3]()
        weights = (seen[-1] if seen else client.snapshot())["weights"]
        client.fisher(3 * x)
        return {"weights": client.share * weights}, {}


def test_a_snapshot_is_what_train_left_whatever_came_between(train):
    expected, found = (train(many(), kind(), **OPTIONS)[1] for kind in (FedAvg, Meddling))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_a_batch_size_beyond_every_client_is_a_full_batch(train):
    found, expected = (
        train(many(), FedAvg(), model="lenet", batch_size=n)[1] for n in (10**9, 1438)
    )
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
