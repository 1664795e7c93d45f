"""PFLlib's Fashion-MNIST set-up. docs/results.md has the figures and the differences.

python results/outside/pfllib.py OUT [ROUNDS [DEVICE [ALGORITHM ...]]]
"""

import sys

import numpy as np

from baselines import run
from noniid_data import load_federation

ALGORITHMS = ("fedavg", "local", "fedper", "fedrep", "ditto")
SETTINGS = {"model": "cnn", "optimizer": "sgd", "lr": 0.005, "batch_size": 10}
SETTINGS |= {"augment": "none", "normalize": False}


def federation():
    """All 70,000 images, scaled to [-1, 1] and dealt to 20 clients that each test on a quarter."""
    official = load_federation("fashion-mnist", "iid", num_clients=1)
    parts = [official.pooled(split) for split in ("train", "test")]
    x = np.concatenate([part.x for part in parts]).astype(np.float32) / 127.5 - 1
    y = np.concatenate([part.y for part in parts])
    options = {"alpha": 0.1, "capped": True, "min_size": 40, "local_test_fraction": 0.25}
    return load_federation((x, y), "dirichlet", num_clients=20, **options)


if __name__ == "__main__":
    out, rounds = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 50
    settings = SETTINGS | {"device": sys.argv[3] if len(sys.argv) > 3 else "cpu"}
    clients = federation()
    for algorithm in sys.argv[4:] or ALGORITHMS:
        result = run(clients, algorithm, rounds=rounds, eval_every=5, out=out, **settings)
        print(algorithm, f"{100 * result['history'][-1]['personal_accuracy']:.2f}", flush=True)
