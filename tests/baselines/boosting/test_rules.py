"""The algorithms against closed forms, scikit-learn's AdaBoost, and each other."""

import math
from itertools import islice

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from baselines import DivergedError
from baselines.boosting import ALGORITHMS, fit
from baselines.boosting.algorithms import AdaBoost, DistBoost, PreWeak, Samme
from baselines.boosting.ensemble import Tally
from baselines.boosting.learners import Constant, Copies, Majority, Trees
from baselines.boosting.mistakes import Mistakes
from baselines.boosting.rounds import Member, Training
from baselines.boosting.weights import Weights


def answering(*classes):
    """A voter that gives row number i the i-th of `classes`."""
    return lambda x: np.array(classes)[x[:, 0].astype(int)]


def scripted(y, sizes, voters):
    """A training whose rows are their own numbers, and whose clients fit `voters` in turn."""
    training = Training(np.arange(len(y))[:, None], np.array(y), sizes, Trees(2, 0), 0)
    remaining = iter(voters)
    training.fit = lambda rows: next(remaining)
    return training


def test_one_wrong_row_of_four():
    training = scripted([0, 1, 2, 2], [4], [answering(1, 1, 2, 2)])
    member = next(Samme().boost(training))
    assert (member.error, member.weight) == pytest.approx((1 / 4, math.log(6)))
    assert training.weights.shares() == pytest.approx([2 / 3, 1 / 9, 1 / 9, 1 / 9])


def test_no_mistake_leaves_the_weights_alone():
    training = scripted([0, 1, 2, 2], [4], [answering(0, 1, 2, 2)])
    assert next(Samme().boost(training)).weight == pytest.approx(23.0259 + math.log(2), abs=1e-4)
    assert training.weights.shares().tolist() == [1 / 4] * 4


def test_a_voter_worse_than_chance_counts_against_and_one_never_right_is_refused():
    training = scripted([0, 1, 2, 2], [4], [answering(0, 0, 0, 0), answering(1, 0, 0, 0)])
    members = Samme().boost(training)
    assert next(members).weight == pytest.approx(math.log(2 / 3))
    with pytest.raises(DivergedError, match="round 2"):
        next(members)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_after_a_step_the_voter_is_no_better_than_chance(blobs, name):
    rows = blobs().pooled()
    training = Training(rows.x, np.unique(rows.y, return_inverse=True)[1], [70] * 3, Trees(3, 0), 0)
    algorithm = PreWeak(local_rounds=5) if name == "preweak" else ALGORITHMS[name]()
    for member in islice(algorithm.boost(training), 8):
        wrong = member.voter(training.x) != training.y
        assert training.weights.shares()[wrong].sum() == pytest.approx(2 / 3)


def test_adaboost_adds_error_masses_and_does_not_average_the_clients_errors():
    of_a, of_b = answering(0, 0, 0, 1), answering(1, 1, 1, 1)
    member = next(AdaBoost().boost(scripted([0, 1, 1, 1], [1, 3], [of_a, of_b])))
    assert member.voter is of_b and member.error == 1 / 4


def test_a_tie_goes_to_the_lowest_client():
    voters = [answering(*(np.arange(30) % 2 ^ (np.arange(30) // 3 == k))) for k in range(10)]
    training = scripted(np.arange(30) % 2, [3] * 10, voters)
    assert next(PreWeak().choices_from(voters, training)).voter is voters[0]
    assert next(AdaBoost().boost(training)).voter is voters[0]


def test_distboost_votes_plainly_and_the_vote_counts_once():
    voters = [answering(0, 2, 2), answering(1, 0, 2), answering(1, 1, 2)]
    rows = np.arange(3)[:, None]
    assert Majority(voters, 3)(rows).tolist() == [1, 0, 2]
    member = next(DistBoost().boost(scripted([1, 0, 2], [1, 1, 1], voters)))
    rival = Member(Constant(0), 1.01 * member.weight, 0)
    assert Tally(rows, 3, [member, rival]).winners().tolist() == [0, 0, 0]
    assert Tally(rows, 3, [member, rival._replace(weight=member.weight)]).winners()[2] == 0


@pytest.mark.parametrize("name", ["distboost", "adaboost"])
def test_with_one_client_it_is_samme(blobs, name):
    ours, samme = (fit(blobs(num_clients=1), each, rounds=15) for each in (name, "samme"))
    assert [each.weight for each in ours.members] == [each.weight for each in samme.members]


def test_samme_has_the_weights_and_answers_of_scikit_learns_adaboost(blobs):
    """Theirs fits by weights and ours by resampling, so ours is handed their trees."""
    x, y = blobs().pooled().x, np.unique(blobs().pooled().y, return_inverse=True)[1]
    tree = DecisionTreeClassifier(max_leaf_nodes=4)
    algorithm = {"algorithm": "SAMME"} if "algorithm" in AdaBoostClassifier().get_params() else {}
    theirs = AdaBoostClassifier(tree, n_estimators=40, random_state=0, **algorithm).fit(x, y)
    training, trees = Training(x, y, [len(y)], Trees(4, 0), 0), iter(theirs.estimators_)
    training.fit = lambda rows: next(trees).predict
    members = list(islice(Samme().boost(training), 40))
    assert [each.weight for each in members] == pytest.approx(theirs.estimator_weights_)
    assert [each.error for each in members] == pytest.approx(theirs.estimator_errors_)
    test = blobs().pooled("test").x
    assert (Tally(test, 3, members).winners() == theirs.predict(test)).all()


def test_exact_preweak_does_not_depend_on_who_holds_which_rows():
    random = np.random.RandomState(0)
    y, pool = (
        random.randint(3, size=50),
        [answering(*random.randint(3, size=50)) for _ in range(40)],
    )

    def picks(order, sizes):
        training = Training(order[:, None], y[order], sizes, Trees(2, 0), 0)
        for choice in islice(PreWeak().choices_from(pool, training), 30):
            training.weights.boost(choice.wrong, math.log(2 * (1 - choice.error) / choice.error))
            yield pool.index(choice.voter)

    assert list(picks(np.arange(50), [50])) == list(picks(random.permutation(50), [1, 9, 40]))


def test_a_sampled_error_has_the_exact_one_as_mean_and_the_stated_variance():
    training = scripted([0] * 20, [20], [])
    training.weights.boost(np.arange(20) % 3 == 0, 1.0)
    shares, voter = training.weights.shares(), answering(*[1] * 6, *[0] * 14)
    choices = PreWeak(errors="sampled").choices_from([voter], training)
    estimates, exact = [choice.error for choice in islice(choices, 3000)], shares[:6].sum()
    assert np.mean(estimates) == pytest.approx(exact, abs=0.008)
    assert np.var(estimates) == pytest.approx(exact * (1 - exact) * (shares**2).sum(), rel=0.1)


@pytest.mark.parametrize(("rows", "voters"), [(1, 1), (13, 5), (4099, 3), (300, 2000)])
def test_packed_mistakes_equal_the_dense_product_even_for_tiny_weights(rows, voters):
    random = np.random.RandomState(rows)
    wrong = random.rand(voters, rows) < 0.3
    weights = 10.0 ** random.uniform(-40, 0, rows) * (random.rand(rows) < 0.5)
    pool = [lambda x, answers=answers: answers for answers in wrong]
    mistakes = Mistakes(pool, None, np.zeros(rows))
    np.testing.assert_allclose(mistakes.masses(weights), wrong @ weights, rtol=1e-13)
    assert (mistakes.of(voters - 1) == wrong[-1]).all()


@pytest.mark.parametrize("seed", range(6))
def test_the_quick_trees_are_those_of_a_plain_fit_on_the_resample(seed):
    random = np.random.RandomState(seed)
    x = (random.randn(400, 6) * [0, 1, 1, 3, 9, 99]).round().astype(np.float32)  # many ties
    y = random.randint(1, 5, size=400)
    quick = Trees(10, seed)
    plain = Copies(DecisionTreeClassifier(max_leaf_nodes=10), seed)
    for size in (5, 30, 200):
        drawn = random.choice(size, size, p=random.dirichlet([0.5] * size))
        assert (quick.fit(x, y, drawn)(x) == plain.fit(x, y, drawn)(x)).all()


def test_a_client_that_is_always_right_can_still_draw():
    weights = Weights(4)
    for _ in range(300):
        weights.boost(np.array([True, True, False, False]), 23.0)
    assert weights.shares(slice(2, 4)).tolist() == [0.5, 0.5]
