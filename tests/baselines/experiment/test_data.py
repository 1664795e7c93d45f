import numpy as np
import pyarrow as pa
import pytest
import torch
from torch import nn

from baselines.algorithms import FedAvg
from noniid_data import load_federation


def federation_of(train, test):
    tables = {
        split: pa.table({"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "label": np.arange(len(x)) % 2})
        for split, x in (("train", train), ("test", test))
    }
    return load_federation(tables, "iid", num_clients=3)


@pytest.mark.parametrize("normalize", [True, False])
def test_gaps_are_filled_from_the_training_rows_alone(train, normalize):
    x = np.random.RandomState(0).randint(0, 9, (70, 3)).astype(float)
    x[30:] += 100
    gappy = x.copy()
    gappy[[3, 40], 0], gappy[[20, 50], 0] = np.nan, (np.inf, -np.inf)
    gappy[35, 1] = gappy[:30, 2] = np.nan
    means = [np.delete(x[:30, 0], [3, 20]).mean(), x[:30, 1].mean(), 0]
    x[[3, 20, 40, 50], 0], x[35, 1], x[:, 2] = means

    ours, weights = train(federation_of(gappy[:30], gappy[30:]), FedAvg(), normalize=normalize)
    by_hand, expected = train(federation_of(x[:30], x[30:]), FedAvg(), normalize=normalize)
    assert ours["inputs"]["gap_values"] == pytest.approx(means)
    assert "gap_values" not in by_hand["inputs"]
    torch.testing.assert_close(weights, expected, rtol=0, atol=0)
    assert ours["history"][-1]["accuracy"] == by_hand["history"][-1]["accuracy"]


@pytest.mark.parametrize("normalize", [True, False])
def test_images_of_16_bits_train_like_their_8_bit_copies(train, normalize):
    images, y = np.random.RandomState(0).randint(0, 256, (20, 6, 6), np.uint8), [0, 1] * 10
    model = nn.Sequential(nn.Flatten(), nn.Linear(36, 2))

    def weights(x):
        federation = load_federation(((x, y), (x, y)), "iid", num_clients=2)
        assert federation.client(0).x.dtype == x.dtype
        return train(federation, FedAvg(), model=model, optimizer="sgd", normalize=normalize)[1]

    torch.testing.assert_close(weights(images.astype(np.uint16) * 257), weights(images))
