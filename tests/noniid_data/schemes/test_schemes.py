import json
import os
import subprocess
import sys
from inspect import signature
from pathlib import Path

import numpy as np
import pytest
from sklearn.decomposition import PCA

from noniid_data import PAPER_SCHEMES, partition
from noniid_data.schemes import SCHEMES

DEALING = [name for name, scheme in SCHEMES.items() if scheme.needs != "clients"]


def problem(seed, rows=1003, classes=11, tests=300):
    random = np.random.RandomState(seed)
    weights = random.dirichlet(np.full(classes, 5.0))
    return random.choice(classes, rows, p=weights), {
        "features": random.randint(0, 256, (rows, 4, 3), np.uint8),
        "test_labels": random.choice(classes, tests),
        "test_features": random.randint(0, 256, (tests, 4, 3), np.uint8),
    }


def assert_each_row_once(made, rows, split="train"):
    shares = [made.indices(client, split) for client in range(len(made))]
    assert all((np.diff(share) > 0).all() for share in shares)
    assert sorted(np.concatenate(shares)) == list(range(rows))


@pytest.mark.parametrize("scheme", DEALING)
@pytest.mark.parametrize("in_order", [False, True])
def test_every_row_goes_to_one_client(scheme, in_order):
    labels, more = problem(0)
    made = partition(np.sort(labels) if in_order else labels, scheme, num_clients=7, **more)
    assert_each_row_once(made, 1003)
    assert_each_row_once(made, 300, "test")


@pytest.mark.parametrize("scheme", DEALING)
def test_the_guarantees_hold_or_the_request_is_refused(scheme):
    random, answered = np.random.RandomState(1), 0
    for seed in range(150):
        rows, classes, clients, least = (int(random.randint(1, n)) for n in (200, 8, 25, 5))
        labels, more = problem(seed, rows, classes, 40)
        options = {
            "dirichlet": {"alpha": 10 ** random.uniform(-4, 2), "capped": bool(seed % 2)},
            "quantity": {"alpha": 10 ** random.uniform(-1, 1)},
        }.get(scheme, {})
        try:
            made = partition(
                labels, scheme, num_clients=clients, min_size=least, seed=seed, **more, **options
            )
        except ValueError as error:
            assert any(c.isdigit() for c in str(error))
            assert scheme not in ("iid", "quantity", "dirichlet") or rows < clients * least
            continue
        answered += 1
        assert_each_row_once(made, rows)
        assert_each_row_once(made, 40, "test")
        assert made.sizes().min() >= least
        train, test = made.label_counts(), made.label_counts("test")
        if scheme == "label_quantity":
            assert ((train > 0).sum(axis=1) == 2).all()
        if scheme != "covariate":
            weights = np.where(train.any(axis=0), train, made.sizes()[:, None])
            assert np.abs(test - weights / weights.sum(axis=0) * test.sum(axis=0)).max() < 1
    assert answered > 50


def test_iid_sizes_differ_by_one_and_sorted_labels_are_mixed():
    made = partition(np.arange(1003) // 101, "iid", num_clients=7)
    assert set(made.sizes()) == {143, 144} and made.label_counts().min() > 0


@pytest.mark.parametrize("alpha", [0.5, 1, 2, 3])
def test_quantity_follows_the_power_law(alpha):
    sizes = partition(np.zeros(60_000), "quantity", alpha=alpha).sizes()
    assert np.abs(sizes - 60_000 * np.diff((np.arange(11) / 10) ** alpha)).max() <= 1


def test_two_classes_each_keeps_every_row_and_shares_evenly():
    labels = np.arange(60_000) % 10
    for seed in range(20):
        counts = partition(labels, "label_quantity", seed=seed).label_counts()
        assert counts.sum() == 60_000 and ((counts > 0).sum(axis=1) == 2).all()
        assert all(np.ptp(column[column > 0]) <= 1 for column in counts.T)


@pytest.mark.parametrize("alpha", [0.1, 0.5, 5])
def test_dirichlet_shares_have_the_distributions_variance(alpha):
    shares = partition(np.arange(400_000) % 400, "dirichlet", alpha=alpha).label_counts() / 1000
    assert shares.var() == pytest.approx(0.1 * 0.9 / (10 * alpha + 1), rel=0.12)


def test_a_capped_client_takes_no_class_once_it_is_full():
    counts = partition(np.arange(5000) % 20, "dirichlet", alpha=0.2, capped=True).label_counts()
    was_full = np.cumsum(counts, axis=1) - counts >= 500
    assert was_full.any() and not counts[was_full].any()


@pytest.mark.parametrize(("alpha", "clients"), [(0.05, 100), (0.1, 500), (1e-300, 100)])
def test_extreme_dirichlet_succeeds_and_counts_what_it_moved(alpha, clients):
    labels = np.arange(50_000) % 10
    made, raw = (
        partition(labels, "dirichlet", alpha=alpha, num_clients=clients, min_size=n) for n in (2, 0)
    )
    assert_each_row_once(made, 50_000)
    assert made.sizes().min() >= 2
    assert (
        made.moved_rows == (made.owners() != raw.owners()).sum() == (2 - raw.sizes()).clip(0).sum()
    )


def test_pathological_deals_whole_shards():
    labels = np.random.RandomState(0).permutation(np.arange(1000) % 10)
    shards = (
        partition(labels, "pathological")
        .owners()[np.argsort(labels, kind="stable")]
        .reshape(20, 50)
    )
    assert (shards == shards[:, :1]).all() and (np.bincount(shards[:, 0]) == 2).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_covariate_cuts_where_a_dense_pca_does(dtype):
    random = np.random.RandomState(0)
    x, test_x = ((random.rand(n, 12) * np.linspace(90, 250, 12)).astype(dtype) for n in (600, 300))
    y, test_y = np.arange(600) % 3, np.arange(300) % 3
    made = partition(
        y, "covariate", features=x, test_labels=test_y, test_features=test_x, num_clients=4
    )
    assert np.ptp(made.label_counts(), axis=0).max() <= 1
    for label in range(3):
        pca = PCA(1, svd_solver="full").fit(x[y == label].astype(float))
        scores, test_scores = (
            pca.transform(v.astype(float))[:, 0] for v in (x[y == label], test_x[test_y == label])
        )
        cut, owners = np.sort(scores)[100], made.owners()[y == label]
        upper = set(owners[scores >= cut])
        assert len(upper) == 2 and upper.isdisjoint(owners[scores < cut])
        assert (
            np.isin(made.owners("test")[test_y == label], list(upper)) == (test_scores >= cut)
        ).all()


def test_covariate_breaks_ties_by_row_number():
    made = partition(np.zeros(10), "covariate", features=np.ones((10, 3)), num_clients=2)
    assert sorted(made.indices(k).tolist() for k in range(2)) == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]


def test_natural_gives_a_client_per_value():
    made = partition(
        [0, 1, 0, 1], "natural", groups=list("baba"), test_labels=[0, 1], test_groups=["c", "a"]
    )
    assert made.client_names == ("a", "b", "c")
    assert made.owners().tolist() == [1, 0, 1, 0] and made.owners("test").tolist() == [2, 0]


def test_the_hold_out_is_stratified_and_the_same_for_every_recipe():
    labels = np.repeat([0, 1, 2], [500, 100, 20])
    first, second = (
        partition(labels, s, test_fraction=0.2, seed=k) for k, s in enumerate(["iid", "dirichlet"])
    )
    assert first.label_counts("test").sum(axis=0).tolist() == [100, 20, 4]
    assert ((first.owners("test") >= 0) == (second.owners() < 0)).all()


@pytest.mark.parametrize("scheme", DEALING)
def test_the_form_of_the_labels_does_not_matter(scheme):
    codes, more = problem(2, classes=3)
    forms = [
        codes,
        codes[:, None],
        codes.astype(float).tolist(),
        np.array([3, 7, 42])[codes],
        np.array(["ant", "bee", "cat"])[codes].tolist(),
        np.array(["2", "10", "33"])[codes],
    ]
    assert (
        len({partition(form, scheme, features=more["features"]).fingerprint for form in forms}) == 1
    )


def test_a_test_class_that_training_lacks_follows_client_size():
    made = partition(np.zeros(1000), "quantity", test_labels=np.ones(100))
    assert made.sizes("test").tolist() == list(range(1, 20, 2))


@pytest.mark.parametrize(
    ("labels", "scheme", "options", "message"),
    [
        *[
            (range(50), s, {"alpha": a}, "alpha")
            for s in ("dirichlet", "quantity")
            for a in (0, -1, np.nan, np.inf, "1")
        ],
        *[
            ([0, 1, 0, 1, 0], s, {"num_clients": 6}, "5 training rows .* 6 clients")
            for s in PAPER_SCHEMES
        ],
        (range(50), "iid", {"alpha": 1}, "no parameter 'alpha'"),
        (range(50), "iid", {"num_clients": 0}, "num_clients"),
        (range(50), "iid", {"num_clients": 2.5}, "num_clients"),
        (range(50), "iid", {"seed": -1}, "seed"),
        (range(50), "dirichelt", {}, "Did you mean 'dirichlet'"),
        (range(50), "label_quantity", {}, "only 20 of the 50 classes"),
        (range(50), "covariate", {}, "needs features"),
        (range(50), "covariate", {"features": np.full((50, 2), np.nan)}, "row 0, column 0"),
        (range(50), "natural", {}, "needs groups"),
        ([0, None, 1], "iid", {}, "missing in row 1"),
        (["a", np.nan], "iid", {}, "missing in row 1"),
        ([0, 0.5], "iid", {}, "continuous.* row 1"),
        (np.eye(3), "iid", {}, "multi-label"),
        ([[0], [0, 1]], "iid", {}, "multi-label"),
        ([], "iid", {}, "no training rows"),
    ],
)
def test_bad_requests_name_their_cause(labels, scheme, options, message):
    with pytest.raises(ValueError, match=message):
        partition(labels, scheme, **options)


def test_the_global_random_state_is_left_alone():
    labels, more = problem(0)
    before = np.random.get_state()
    for scheme in DEALING:
        partition(labels, scheme, **more)
    np.testing.assert_equal(np.random.get_state(), before)


def test_other_hash_seeds_threads_and_cpu_features_give_the_same_fingerprints():
    from numpy._core._multiarray_umath import __cpu_dispatch__

    program = """
import json, sys, numpy as np, noniid_data as nd
random = np.random.RandomState(0)
y = np.array(list("abcdefg"))[random.randint(7, size=5000)]
x = random.randint(0, 3, (5000, 40)) * np.linspace(1, 2, 40)
x[::2] = x[1::2]
options = dict(features=x, test_labels=y[:900], test_features=x[:900], num_clients=9)
print(json.dumps([nd.partition(y, s, **options).fingerprint for s in sys.argv[1:]]))
"""
    plain = {"NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__), "OPENBLAS_CORETYPE": "Nehalem"}
    found = [
        subprocess.check_output(
            [sys.executable, "-c", program, *DEALING],
            env=os.environ | {"PYTHONHASHSEED": count, "OPENBLAS_NUM_THREADS": count} | more,
        )
        for count, more in (("1", {}), ("2", plain), ("3", {}))
    ]
    assert len(set(found)) == 1 and len(set(json.loads(found[0]))) == len(DEALING)


def test_only_the_papers_schemes_are_defaults():
    six = "iid", "quantity", "label_quantity", "dirichlet", "pathological", "covariate"
    assert six == PAPER_SCHEMES


@pytest.mark.parametrize("name", SCHEMES)
def test_a_scheme_declares_the_parameters_that_it_takes(name):
    scheme = SCHEMES[name]
    assert list(signature(scheme.assign).parameters)[1:] == list(scheme.parameters)
    assert f"| `{name}` |" in (Path(__file__).parents[3] / "docs/schemes.md").read_text("utf-8")
