"""The options that combine with every scheme, and the schemes beyond the paper's."""

import numpy as np
import pandas as pd
import pytest

from noniid_data import Partition, Recipe, load_federation, partition
from noniid_data.publish import build, verify
from noniid_data.schemes import SCHEMES
from noniid_data.schemes.client_dirichlet import _fill
from noniid_data.schemes.shares import cumulative_shares, scaled_logs

Y = np.arange(50_000) % 10
DATA = {"train": (np.zeros((4000, 1)), Y[:4000]), "test": (np.zeros((1000, 1)), Y[:1000])}


def random_case(seed):
    random = np.random.RandomState(seed)
    subjects = random.randint(400, size=1200)
    frame = pd.DataFrame(random.randn(1200, 3)).assign(
        case=subjects,
        group=subjects % 5,
        topic=random.choice(list("abc"), 1200),
        label=subjects % 4,
    )
    scheme = list(SCHEMES)[seed % len(SCHEMES)]
    choices = {
        "keep_together": "case",
        "stratify": "topic",
        "validation_fraction": 0.1,
        random.choice(["test_fraction", "local_test_fraction", "min_size"]): 0.25,
        "unseen_clients": 2,
        "long_tail": 3,
        "label_noise": 0.5,
        "concept_groups": 3,
        "noise": 0.1,
        "size_skew": 1.0,
        "share_alpha": 0.3,
        "min_size": 3,
    }
    for name in ("size_skew", "share_alpha"):
        if name not in SCHEMES[scheme].parameters:
            del choices[name]
    options = {name: value for name, value in choices.items() if random.rand() < 0.5}
    data = frame
    if "test_fraction" not in options:
        data = {"train": frame[frame.case < 320], "test": frame[frame.case >= 320]}
    return data, Recipe.of(scheme, num_clients=5, seed=seed, **options)


@pytest.mark.parametrize("seed", range(48))
def test_random_combinations_keep_the_guarantees(seed, tmp_path):
    data, recipe = random_case(seed)
    federation = load_federation(data, recipe)
    made, frames = federation.partition, data if isinstance(data, dict) else {"train": data}
    assert made == load_federation(data, recipe.variant).partition
    assert made.sizes().min() >= recipe.min_size and len(federation.unseen) == recipe.unseen_clients

    for origin, frame in frames.items():
        shares = [
            federation.client(client, split)
            for split in made.splits
            if recipe.source_split(split) == origin
            for client in range(5)
        ]
        rows = [row for share in shares for row in share.indices]
        unused = federation.stats()["unused_rows"].get(origin)
        assert len(rows) == len(set(rows)) and (not shares or len(rows) + unused == len(frame))
        assert bool(unused) == bool(recipe.long_tail and origin == "train")
        for share in shares:
            assert share.true_y.tolist() == frame.label.iloc[share.indices].tolist()
        if recipe.keep_together:
            cases = [case for share in shares for case in set(frame.case.iloc[share.indices])]
            assert len(cases) == len(set(cases))

    follows = recipe.declaration.needs in ("nothing", "labels") and not recipe.local_test_fraction
    if follows and not recipe.keep_together and not recipe.stratify:
        dealt, tested = made.label_counts(), made.label_counts("test")
        if recipe.validation_fraction:
            dealt = dealt + made.label_counts("validation")
        assert np.abs(tested - dealt / dealt.sum(axis=0) * tested.sum(axis=0)).max() < 1

    made.save(tmp_path / "p.npz")
    assert Partition.load(tmp_path / "p.npz") == made
    if seed % 5 == 0:
        build(data, tmp_path / "r", [recipe], index_only=seed % 2 == 0)
        assert verify(tmp_path / "r", source=data).regenerated and verify(tmp_path / "r")
        released = load_federation("data" if seed % 2 else data, recipe, repo=tmp_path / "r")
        assert released.unseen == federation.unseen
        for name in ("x", "y", "true_y", "indices"):
            ours, theirs = (getattr(each.pooled(), name) for each in (released, federation))
            np.testing.assert_array_equal(ours, theirs, strict=True)


def test_options_that_are_off_are_no_part_of_an_identity():
    off = {"size_skew": 0, "label_noise": 0, "long_tail": 0, "keep_together": False}
    assert Recipe.of("iid", **off).variant == "iid"
    assert Recipe.of("iid", **off).to_dict() == {
        "scheme": "iid",
        "parameters": {},
        "num_clients": 10,
        "seed": 0,
        "min_size": 2,
        "test_fraction": 0.0,
        "noise": 0.0,
        "rotation": 0.0,
        "scheme_version": 1,
    }


@pytest.mark.parametrize(("alpha", "expected"), [(0.1, 0.55), (1, 2 / 11)])
def test_client_mixes_have_the_dirichlets_second_moment(alpha, expected):
    logs = scaled_logs(alpha, (20_000, 10), np.random.RandomState(0))
    mixes = np.diff(cumulative_shares(alpha, logs), prepend=0)
    assert np.square(mixes).sum(axis=1).mean() == pytest.approx(expected, rel=0.01)


def test_a_class_that_runs_out_is_shared():
    seats, wishes = np.array([0, 0, 1, 1]), np.array([[0, -1e9], [0, -1e9]])
    for seed in range(5):
        filled = _fill(seats, np.array([3, 1]), 1.0, wishes, np.random.RandomState(seed))
        assert sorted(filled.reshape(2, 2).sum(axis=1)) == [0, 1]


@pytest.mark.parametrize("alpha", [1e-6, 0.1, 1])
def test_the_last_clients_are_no_more_distorted_than_the_first(alpha):
    purity = []
    for seed in range(30):
        counts = partition(
            Y[:5003], "client_dirichlet", alpha=alpha, num_clients=100, seed=seed
        ).label_counts()
        assert counts.sum() == 5003 and np.ptp(counts.sum(axis=1)) == 1
        purity.append(np.square(counts / counts.sum(axis=1, keepdims=True)).sum(axis=1))
    by_place = np.mean(purity, axis=0)
    assert by_place[-10:].mean() == pytest.approx(by_place[:10].mean(), abs=0.04)
    assert by_place.mean() == pytest.approx((alpha + 1) / (10 * alpha + 1), rel=0.2)


@pytest.mark.parametrize("scheme", ["iid", "client_dirichlet"])
def test_log_normal_sizes(scheme):
    sizes = partition(np.tile(Y, 6), scheme, size_skew=0.3, num_clients=2000).sizes()
    assert sizes.std() / sizes.mean() == pytest.approx(0.3069, rel=0.05)


def test_extended_dirichlet():
    labels = np.arange(400_000) % 400
    made = partition(labels, "label_quantity", share_alpha=1, num_clients=400, min_size=0)
    counts = made.label_counts()
    assert (counts > 0).sum(axis=1).max() == 2
    pairs = counts.T[(counts > 0).sum(axis=0) == 2]
    assert (pairs[pairs > 0] / 1000).var() == pytest.approx(1 / 12, rel=0.25)
    even = partition(Y, "label_quantity", share_alpha=1e12).label_counts()
    assert np.abs(even - partition(Y, "label_quantity").label_counts()).max() <= 2


@pytest.mark.parametrize(
    ("factor", "sizes"),
    [
        (10, [5000, 3871, 2997, 2320, 1796, 1391, 1077, 834, 645, 500]),
        (50, [5000, 3237, 2096, 1357, 878, 568, 368, 238, 154, 100]),
        (100, [5000, 2997, 1796, 1077, 645, 387, 232, 139, 83, 50]),
    ],
)
def test_the_long_tail_of_cifar10(factor, sizes):
    assert partition(Y, "dirichlet", long_tail=factor).label_counts().sum(axis=0).tolist() == sizes


def test_the_long_tails_floor_is_exact():
    assert partition(Y[:49_000], "iid", long_tail=49).label_counts().sum(axis=0)[-1] == 100
    assert partition(np.arange(50_000) % 100, "iid", long_tail=100).sizes().sum() == 10_847


def test_label_noise_grows_with_the_client():
    federation = load_federation(DATA, "iid", num_clients=5, label_noise=1)
    assert [(c.y != c.true_y).mean() for c in federation] == [0, 0.25, 0.5, 0.75, 1]
    assert federation.stats()["changed_labels"] == {
        "train": [0, 200, 400, 600, 800],
        "test": [0] * 5,
    }
    assert np.bincount((federation[4].y - federation[4].true_y) % 10)[1:].min() > 60
    clean = load_federation(DATA, "iid", num_clients=5)
    assert federation.partition.fingerprint == clean.partition.fingerprint
    assert federation.partition != clean.partition and federation.citation != clean.citation


def test_each_concept_group_has_its_own_permutation_in_every_split():
    data = {split: (x, y % 3) for split, (x, y) in DATA.items()}
    federation = load_federation(data, "iid", num_clients=12, concept_groups=6)
    maps = []
    for client in range(12):
        shares = [federation.client(client, split) for split in federation.splits]
        pairs = {pair for share in shares for pair in zip(share.true_y, share.y, strict=True)}
        maps.append(tuple(seen for _, seen in sorted(pairs)))
    assert maps[0] == (0, 1, 2) and maps[:6] == maps[6:] and len(set(maps)) == 6
    assert all(sorted(each) == [0, 1, 2] for each in maps)


def test_local_hold_outs_are_by_class_and_validation_leaves_the_test_rows_alone():
    dealt = load_federation(DATA, "dirichlet").partition.label_counts()
    alone, both = (
        load_federation(
            DATA, "dirichlet", local_test_fraction=0.25, validation_fraction=v
        ).partition
        for v in (0, 0.1)
    )
    np.testing.assert_array_equal(alone.owners("test"), both.owners("test"))
    np.testing.assert_array_equal(sum(map(both.label_counts, both.splits)), dealt)
    assert np.abs(both.label_counts("test") - 0.25 * dealt).max() < 1.5
    assert np.abs(both.sizes("validation") - 0.1 * dealt.sum(axis=1)).max() <= 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"long_tail": 401}, "would empty a class"),
        ({"long_tail": 0.01}, "give 100"),
        ({"concept_groups": 3_628_801}, "only 3628800 permutations"),
        ({"label_noise": 1.5}, "from 0 to 1"),
        ({"unseen_clients": 10}, "no client to train"),
        ({"local_test_fraction": 0.5, "validation_fraction": 0.5}, "no training rows"),
        ({"stratify": "topic"}, "no column 'topic'"),
    ],
)
def test_what_is_impossible_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        load_federation(DATA, "iid", **options)


def test_mnists_writers(real_data):
    options = {"by": "writer", "root": real_data}
    local = load_federation("mnist", "natural", local_test_fraction=0.2, **options)
    assert len(local) == 539 and not local.unseen and local.partition.sizes("test").min() > 0
    assert len(load_federation("mnist", "natural", **options).unseen) == 297
    fewer = load_federation("mnist", "iid", keep_together="writer", root=real_data).partition
    writers = load_federation("mnist", "natural", **options).partition.owners()
    assert len(set(zip(writers, fewer.owners(), strict=True))) == 539
