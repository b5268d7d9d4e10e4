"""Frozen sweeps are chosen on held-out training images, by their degraded labels."""

import numpy as np
import pytest
import torch

from everylabel.methods.marginal import Marginal
from everylabel.noise.setting import NoiseSetting
from everylabel.noise.stored import NoisyLabels
from everylabel.training.frozen import FrozenRuns
from everylabel.training.settings import MethodSettings
from everylabel.training.validation import agreement, split_off

TRUTH = np.arange(90) % 3
FEATURES = (np.eye(3)[TRUTH] + np.random.default_rng(0).normal(0, 0.1, (90, 3))).astype(np.float32)


class Signed(Marginal):
    """With a negative sign it ranks the leaves backwards."""

    def __init__(self, tree, sign=1):
        super().__init__(tree)
        self.sign = sign

    def leaf_log_probabilities(self, logits):
        return (self.sign * logits).log_softmax(dim=1)


class WithPenalty(Signed):
    penalty = 0.5


def run(tree, kind, test=FEATURES, **settings):
    runs = FrozenRuns(lambda options: kind(tree, **options), MethodSettings(**settings), FEATURES, test, np.arange(90))
    return runs.run("pets", "mine", NoiseSetting("none", 0, 0), NoisyLabels(tree.leaf_nodes[TRUTH]), seed=0)


def test_the_winner_is_trained_on_all_images_and_the_test_images_have_no_say(pets):
    for test in (FEATURES, -FEATURES):
        found = run(pets, WithPenalty, test, sweep={"sign": [-1, 1]})
        assert (found.facts["chosen"], found.facts["samples"]) == ("sign = 1", 90)
        assert np.array_equal(found.confidence, run(pets, WithPenalty, test).confidence)


def test_only_an_own_method_without_a_penalty_gets_one_chosen(pets):
    assert run(pets, Signed).facts["chosen"] == "penalty = 0.003"  # the classes are apart, so the surest head wins
    assert not any(
        "chosen" in own.facts for own in (run(pets, Marginal), run(pets, WithPenalty), run(pets, Signed, penalty=1))
    )


def test_a_coarse_label_agrees_with_any_leaf_under_it(pets):
    by_leaf = {"cat": 0.2, "dog": 0.5, "car": 0.3}
    predictions = torch.tensor([[by_leaf[leaf] for leaf in pets.leaves]] * 3).log()
    found = agreement([predictions], pets.leaves_under[pets.index(["animal", "cat", "car"])])
    assert found == pytest.approx((100 / 3, np.log([0.7, 0.2, 0.3]).mean()))


def test_the_held_out_part_keeps_bursts_whole(pets):
    bursts = np.arange(100) // 5
    rows, held = split_off(bursts, pets.leaves_under[pets.index(["cat"] * 100)], 0.2, seed=1)
    assert (len(rows), len(held), set(bursts[rows]) & set(bursts[held])) == (80, 20, set())
