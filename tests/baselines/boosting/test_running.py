"""`fit` and `run` on federations of every kind."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeClassifier

from baselines import DivergedError
from baselines.boosting import ALGORITHMS, fit, run
from baselines.boosting.learners import Constant, Trees
from noniid_data import load_federation
from noniid_data.common import read_results


def short(name):
    return {"rounds": 6} | ({"local_rounds": 4} if name == "preweak" else {})


def weights_of(ensemble):
    return [member.weight for member in ensemble.members]


@pytest.fixture
def boost(tmp_path, in_process):
    def boost(federation, name="adaboost", **options):
        return run(federation, name, out=tmp_path, executor=in_process, **short(name) | options)

    return boost


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_run_scores_the_model_that_fit_gives(blobs, boost, name):
    federation, test = blobs("dirichlet"), blobs("dirichlet").pooled("test")
    history, model = boost(federation, name)["history"], fit(federation, name, **short(name))
    assert [entry["round"] for entry in history] == [1, 2, 3, 4, 5, 6]
    assert [entry["weight"] for entry in history] == weights_of(model)
    assert history[-1]["accuracy"] == np.mean(model.predict(test.x) == test.y) > 0.5


def test_a_worker_process_gives_the_same_history(blobs, boost, tmp_path):
    options = {"learner": ExtraTreeClassifier(max_depth=3), "rounds": 6}
    here, there = boost(blobs(), **options), run(blobs(), "adaboost", out=tmp_path / "b", **options)
    assert here["name"] == there["name"]
    for ours, theirs in zip(here["history"], there["history"], strict=True):
        assert ours | {"seconds": 0} == theirs | {"seconds": 0}


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_finished_run_is_only_read_and_a_longer_one_starts_alike(blobs, boost, monkeypatch, name):
    first, longer = boost(blobs(), name, rounds=3), boost(blobs(), name)
    assert first["name"] == longer["name"]
    assert [e["weight"] for e in first["history"]] == [e["weight"] for e in longer["history"][:3]]
    monkeypatch.delattr(Trees, "fit")
    assert boost(blobs(), name) == longer
    assert boost(blobs(), name, rounds=2)["history"] == longer["history"][:2]


@pytest.mark.parametrize("as_published", [False, True])
@pytest.mark.parametrize("learner", [None, LogisticRegression()])
@pytest.mark.parametrize("name", ["distboost", "preweak", "adaboost"])
def test_clients_with_one_class_or_one_row(blobs, name, learner, as_published):
    rows = np.arange(210)
    federation = blobs({0: rows[:90:3], 1: rows[1:2], 2: rows[90:150], 3: rows[150:]})
    assert [len(set(client.y)) for client in federation] == [1, 1, 3, 3]
    model = fit(federation, name, learner=learner, as_published=as_published, **short(name))
    test = federation.pooled("test")
    assert np.isfinite(weights_of(model)).all()
    assert np.mean(model.predict(test.x) == test.y) > 0.5
    only_one_each = blobs("label_quantity", classes_per_client=1)
    assert np.isfinite(weights_of(fit(only_one_each, name, learner=learner, **short(name)))).all()


def test_any_classifier_is_a_weak_learner_and_names_its_run(blobs, boost):
    def learners():
        scaled = (make_pipeline(StandardScaler(), LogisticRegression(C=c)) for c in (1, 2))
        return [*scaled, KNeighborsClassifier(3), None]  # the third takes no weights

    results = [boost(blobs(), learner=learner) for learner in learners()]
    assert all(result["history"][-1]["accuracy"] > 0.5 for result in results)
    assert len({result["name"] for result in results}) == 4
    assert [boost(blobs(), learner=learner) for learner in learners()] == results
    assert results[2]["departures"]["model"].startswith("KNeighborsClassifier-")


@pytest.mark.parametrize("name", ALGORITHMS)
def test_nothing_of_an_unseen_client_reaches_the_model(name):
    random = np.random.RandomState(0)
    x, y = random.randn(120, 3), np.arange(120) % 2

    def federation():
        return load_federation((x.copy(), y), "iid", num_clients=4, unseen_clients=2)

    before = fit(federation(), name, **short(name))
    for client in federation().unseen:
        x[federation()[client].indices] += 100
    after = fit(federation(), name, **short(name))
    assert weights_of(after) == weights_of(before)


def test_gaps_take_the_training_mean_in_training_and_in_new_rows():
    x, y = np.array([[0.0], [1], [np.nan], [np.inf], [8], [9], [9], [9]]), [0, 0, 1, 1, 2, 2, 2, 2]
    federation = load_federation((np.tile(x, (5, 1)), y * 5), "iid", num_clients=2)
    model = fit(federation, "adaboost", rounds=5)
    assert model.predict([[0], [6], [np.nan], [-np.inf], [9]]).tolist() == [0, 1, 1, 1, 2]
    with pytest.raises(ValueError, match=r"rows of 1 values, but its shape is \(1, 2\)"):
        model.predict([[0, 1]])
    with pytest.raises(ValueError, match=r"column 0 has the value 1e\+300"):
        model.predict([[1e300]])


def test_an_error_of_one_is_recorded_as_divergence(boost, monkeypatch, blobs, tmp_path):
    monkeypatch.setattr(Trees, "fit", lambda *arguments: Constant(7))
    with pytest.raises(DivergedError, match="round 1"):
        boost(blobs())
    (result,) = read_results(tmp_path)
    assert result["diverged"]["round"] == 1 and result["history"] == []


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("fedavg", {}, "algorithm"),
        ("samme", {"rounds": 0}, "rounds must be"),
        ("samme", {"leaves": 1}, "leaves must be"),
        ("samme", {"errors": "sampled"}, "samme has no setting 'errors'"),
        ("samme", {"learner": LogisticRegression}, "must be a scikit-learn classifier"),
        ("samme", {"learner": LinearRegression()}, "must be a scikit-learn classifier"),
        ("samme", {"learner": LogisticRegression(), "leaves": 4}, "for the built-in trees"),
        ("preweak", {"local_rounds": 10**8}, "past the limit of 2 GiB"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(
    blobs, boost, tmp_path, name, options, message
):
    for function in (fit, boost):
        with pytest.raises(ValueError, match=message):
            function(blobs(), name, **options)
    assert not list(tmp_path.iterdir())


def test_data_that_cannot_be_boosted_or_scored_is_refused(boost):
    x = np.random.RandomState(0).randn(40, 2)
    with pytest.raises(ValueError, match=r"the task of .* is regression"):
        boost(load_federation((x, x[:, 0]), "iid", task="regression", test_fraction=0.2))
    with pytest.raises(ValueError, match="no test rows"):
        boost(load_federation((x, [0, 1] * 20), "iid"))
