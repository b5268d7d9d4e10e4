"""The rules of the benchmark, and the shipped strategies under them."""

import contextlib
from functools import cache
from importlib.util import find_spec

import numpy as np
import pytest
from support.voting import anonymous_votes, blobs

from everylabel.annotations.table import shares
from everylabel.budget.harness import Harness
from everylabel.budget.pool import Derived, Labels
from everylabel.budget.strategies import STRATEGIES, load_strategy
from everylabel.budget.votes import take_slice
from everylabel.common.messages import InputError
from everylabel.metrics.soft import soft_metrics

PART = take_slice(np.arange(375) % 5 + 1, 1)  # a pool of 300
FEATURES, TRUTH = blobs(375, distance=2.5)


@cache
def world(wrong=0.03):
    votes = anonymous_votes(TRUTH, 30, wrong)
    return Harness(votes, FEATURES, PART, acceptance=0.1, cost=0.4, dimensions=384), shares(votes.counts[PART.pool])


def run(strategy, budget=1, seed=0, wrong=0.03):
    if isinstance(strategy, str):
        if (peer := STRATEGIES[strategy].peer) and not find_spec(peer):
            pytest.skip(f"needs {peer}")
        strategy = load_strategy(strategy, strategy, {})
    return world(wrong)[0].run("mine", strategy, budget, seed)


def scores(strategy, budget, wrong=0.03):
    return soft_metrics(world(wrong)[1], run(strategy, budget, wrong=wrong).arrays["probabilities"])


def uniform(pool):
    return np.full((pool.size, pool.classes), 1 / pool.classes)


def hides_its_overspending(pool):
    with contextlib.suppress(Exception):
        pool.ask(pool.spread(pool.affordable() + 1))
    return Labels(uniform(pool))


def forges_its_account(pool):
    pool.ask(pool.spread(pool.affordable()))
    pool.counts[:] = 0
    pool.affordable = lambda: 1
    pool.ask([0])


def blends(pool, sources):
    return Labels(uniform(pool), derived=Derived([sources], [[0.75, 0.25]], [[1, 0, 0]]))


CHEATS = {
    "overspent: it asked for 301 annotations, with 300 of 300 left": lambda pool: pool.ask(pool.spread(301)),
    "overspent: it asked for 751": lambda pool: pool.ask(pool.spread(751), np.zeros(751, int)),
    "overspent: it asked for 301": hides_its_overspending,
    "overspent: it asked for 1 annotations, with 0 of": forges_its_account,
    "asked about id 300, which is a test image": lambda pool: pool.ask([0, pool.size]),
    "asked about id -1, which is no image": lambda pool: pool.ask([-1]),
    "gave ids that are not a list of whole numbers": lambda pool: pool.ask(np.ones(pool.size, bool)),
    "must propose one class": lambda pool: pool.ask([0], [3]),
    "returned NoneType, not Labels": lambda pool: None,
    "returned probabilities that are none: row 0 does not sum to 1": lambda pool: Labels(2 * uniform(pool)),
    "returned probabilities that are none: row 0 holds NaN": lambda pool: Labels(np.nan * uniform(pool)),
    "returned probabilities that are none: row 0 holds a negative": lambda pool: Labels([[2, -1, 0]] * pool.size),
    r"returned probabilities of shape \(299, 3\)": lambda pool: Labels(uniform(pool)[1:]),
    "returned weights that are not all finite": lambda pool: Labels(uniform(pool), -np.ones(pool.size)),
    "derived an image from id 300": lambda pool: blends(pool, [0, pool.size]),
}


@pytest.mark.parametrize("cause", CHEATS)
def test_a_cheating_strategy_is_stopped_with_its_name_and_the_cause(cause):
    with pytest.raises(InputError, match=f'The strategy "mine" was stopped at budget 1. It {cause}'):
        run(CHEATS[cause])


def test_a_strategy_cannot_change_the_features_of_later_runs():
    with pytest.raises(InputError, match=r'"mine" failed .* read-only'):
        run(lambda pool: pool.features.fill(0))


def test_ids_do_not_follow_the_order_of_the_data_and_labels_come_back_in_it():
    answers = []

    def asks_all(pool):
        answers.extend(pool.ask(np.arange(pool.size)))
        return Labels.from_counts(pool.counts)

    delivered = run(asks_all, wrong=0).arrays["probabilities"].argmax(axis=1)
    assert np.array_equal(delivered, TRUTH[PART.pool])
    assert np.mean(answers == delivered) < 0.5


def test_weights_are_relative_and_a_dropped_image_counts_as_uniform():
    arrays = run(lambda pool: Labels([[1, 0, 0]] * pool.size, np.resize([0, 500, 1000], pool.size))).arrays
    assert set(arrays["weights"]) == {0, 0.5, 1}
    assert arrays["probabilities"][arrays["weights"] == 0] == pytest.approx(1 / 3, abs=1e-3)


def test_the_fixed_model_trains_on_blends_but_on_nothing_from_the_validation_fold():
    from everylabel.budget.fixed_model import TrainingSet

    expected = []

    def two_blends(pool):
        training, validation = np.flatnonzero(~pool.is_validation), np.flatnonzero(pool.is_validation)
        expected.extend(pool.ask(training[:2]))
        sources = [training[:2], [training[0], validation[0]]]
        return Labels(uniform(pool), derived=Derived(sources, [[0.75, 0.25]] * 2, [[1, 0, 0]] * 2, [0.5, 1]))

    training_set = TrainingSet.of(run(two_blends, wrong=0).arrays, PART)
    rows = training_set.features(np.eye(3, dtype=np.float32)[TRUTH[PART.pool]])
    assert len(rows) == 225 + 1
    assert rows[-1] == pytest.approx([0.75, 0.25] @ np.eye(3)[expected])
    assert training_set.targets[-1].tolist() == [0.5, 0, 0]


def test_the_frozen_head_is_a_weighted_logistic_regression():
    from sklearn.linear_model import LogisticRegression

    from everylabel.budget.fixed_model import TrainingSet, predict_with_head

    features, truth = FEATURES[PART.pool] / 4, TRUTH[PART.pool]
    weights = np.where(truth == 0, 0.25, 1) * ~PART.is_validation
    labels = {"probabilities": np.eye(3)[truth], "weights": weights.astype(np.float16)}
    ours = predict_with_head(TrainingSet.of(labels, PART), features, features, penalty=2)["probabilities"]
    padded = np.pad(features, ((0, 0), (0, 1)), constant_values=0.1)
    theirs = LogisticRegression(C=0.5, fit_intercept=False).fit(padded, truth, weights).predict_proba(padded)
    assert ours == pytest.approx(theirs, abs=0.02)


@pytest.mark.parametrize("budget", [0.001, 0.004, 0.01, 0.29, 2.5])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_spends_any_budget_to_the_last_annotation(strategy, budget):
    assert -1e-9 <= 300 * budget - run(strategy, budget).facts["spent"] < 1


def test_a_proposal_is_cheaper():
    assert run("cluster_proposals").facts["annotations"] == 30 + 270 / 0.4


def test_the_simple_strategies_label_as_many_images_as_their_names_say():
    labelled = {name: np.count_nonzero(run(name, 0.5, wrong=0).arrays["weights"]) for name in list(STRATEGIES)[:5]}
    expected = {"many_roughly": 150, "few_in_detail": 15, "until_consensus": 75, "smoothing": 150, "pseudo_labels": 300}
    assert labelled == expected


def test_a_run_repeats_under_its_seed_and_differs_under_another():
    first, again, other = (run("active", 0.3, seed).arrays["probabilities"] for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_asking_where_in_doubt_beats_asking_at_random():
    assert scores("active", 0.4)["accuracy"] > scores("pseudo_labels", 0.4)["accuracy"] + 1


def test_with_bad_annotators_the_active_strategy_trusts_votes_less():
    ours, trusting = scores("active", 1, wrong=0.3), scores("pseudo_labels", 1, wrong=0.3)
    assert ours["accuracy"] > trusting["accuracy"] + 10
    assert ours["kl"] < trusting["kl"] / 2
