"""What is compared. A contender is a function's name and its arguments after the work folder."""

from dataclasses import dataclass
from typing import Any

import torch

from baselines import ALGORITHMS
from baselines.core import machine
from noniid_data import PAPER_SCHEMES

from .small_clients import OWN

Contender = tuple[Any, ...]


@dataclass(frozen=True)
class Case:
    title: str
    ours: Contender
    others: tuple[Contender, ...] = ()  # the fastest counts


def _beside_peer(title: str, function: str, *arguments: Any) -> Case:
    return Case(
        title, (f"our_data.{function}", *arguments), ((f"peer_data.{function}", *arguments),)
    )


def data() -> list[Case]:
    return [
        _beside_peer("fresh process to one MNIST client", "one_client"),
        _beside_peer("fresh process to one client of a release", "one_released_client"),
        _beside_peer("fresh process to one client of a 500,000-row CSV", "one_csv_client", "table"),
        Case(
            "fresh process to one client of a 10,000-column CSV",
            ("our_data.one_csv_client", "wide"),
        ),
        *(
            _beside_peer(f"all {clients:,} clients, {scheme}", "all_clients", scheme, clients)
            for clients in (10, 1000)
            for scheme in PAPER_SCHEMES[:5]
            if (scheme, clients) != ("quantity", 1000)  # which flwr-datasets refuses
        ),
        _beside_peer(
            "dirichlet, 1.28M labels, 1,000 classes and clients",
            "labels_only",
            "dirichlet",
            1_281_167,
            1000,
            1000,
        ),
        _beside_peer("covariate, MNIST", "covariate", "mnist"),
        _beside_peer("covariate, CIFAR-10", "covariate", "cifar10"),
        _beside_peer("fresh process to MNIST's release, five schemes", "build"),
    ]


def skews() -> list[Case]:
    """A million rows of ten classes, to all 1,000 clients' labels."""
    beside_peer = ["client_dirichlet", "iid-size_skew_1", "iid-local_test_fraction_0.25"]
    alone = [
        "client_dirichlet-size_skew_1",
        "label_quantity-share_alpha_1",
        "iid-long_tail_100",
        "iid-label_noise_0.4",
        "iid-concept_groups_4",
        "iid-unseen_clients_100",
        "iid-validation_fraction_0.1",
    ]
    return [
        *(_beside_peer(variant, "skew", variant) for variant in beside_peer),
        *(Case(variant, ("our_data.skew", variant)) for variant in alone),
    ]


def scale() -> list[Case]:
    return [
        Case(
            f"{scheme}, 10M labels, 100,000 clients",
            ("our_data.labels_only", scheme, 10**7, 100, 10**5),
        )
        for scheme in PAPER_SCHEMES[:5]
    ]


def training() -> list[Case]:
    precisions = ["bfloat16"] * machine.describe("cpu")["hardware"]["bfloat16"] + ["float32"]
    return [
        Case(
            f"FedAvg round, {size}, {precision}",
            ("our_training.resnet_round", name, rows, 2, {"precision": precision}),
            tuple(
                ("stock_training.warm_round", name, rows, 2, in_processes)
                for in_processes in (True, False)
            ),
        )
        for size, name, rows in (("1x28x28", "mnist", 5120), ("3x64x64", "cifar10", 2560))
        for precision in precisions
    ]


def small(device: str = "cpu") -> list[Case]:
    return [
        Case(
            f"{model}, {clients:,} clients, {device}",
            ("small_clients.ours", model, clients, device),
            tuple(
                ("small_clients.stock", model, clients, device, all_threads)
                for all_threads in ((True, False) if device == "cpu" else (True,))
            ),
        )
        for clients in (1000, 100)
        for model in ("mlp", "lenet", "cnn", *OWN)
    ]


def gpu() -> list[Case]:
    if not torch.cuda.is_available():
        return []
    resnets = [
        Case(
            f"FedAvg round, 1x{side}x{side}, {precision}, cuda",
            (
                "our_training.resnet_round",
                *("mnist", 30_000, 10),
                {"precision": precision, "device": "cuda", "image_size": side},
            ),
            (("stock_training.resident_round", "mnist", 30_000, 10, side, precision),),
        )
        for side in (28, 64)
        for precision in ("bfloat16", "float32")
    ]
    return resnets + [case for case in small("cuda") if "1,000" in case.title]


def algorithms() -> list[Case]:
    def round_of(algorithm: str) -> Contender:
        return "our_training.second_round", "mnist", 12_000, 2, algorithm, {}

    others = [name for name in ALGORITHMS if name not in ("fedavg", "centralized")]
    return [
        Case(f"{name} round, beside FedAvg's", round_of(name), (round_of("fedavg"),))
        for name in others
    ]


def boosting() -> list[Case]:
    # The plain preweak's time grows with the square of its rounds.
    return [
        Case(
            f"{name}, {rounds} rounds on digits, beside the plain way",
            ("boosting.seconds", "ours", name, rounds),
            (("boosting.seconds", "plain", name, rounds),),
        )
        for name, rounds in (("distboost", 300), ("preweak", 20), ("adaboost", 300))
    ]


GROUPS = {
    group.__name__: group
    for group in (data, skews, scale, training, small, gpu, algorithms, boosting)
}
