"""The methods that are given the scores of class names."""

import numpy as np
import pytest

from everylabel import InputError
from everylabel.budget.harness import PricedHarness
from everylabel.methods import check_frozen_method, create_method

LEAF = np.arange(90) % 3
FEATURES = np.random.default_rng(0).normal(np.eye(3, 16)[LEAF], 0.1).astype(np.float32)
NAME_SCORES = np.log(0.1 + 0.7 * np.eye(3, dtype=np.float32))


@pytest.mark.parametrize("named_as", [[0, 1, 2], [0, 2, 1]])
def test_names_tell_apart_two_leaves_that_no_label_names(pets, named_as):
    named, method = np.array(named_as)[LEAF], create_method("refine_names", pets)
    method.name_scores = NAME_SCORES[named]
    method.prepare(pets.index(["car", "animal", "animal"])[LEAF], FEATURES)
    assert method.refinement.columns[:, 0].tolist() == named.tolist()


def test_the_priced_learner_has_the_names_before_any_answer(pets):
    def asks_nothing(pool):
        true_leaf = pool.features[:, :3].argmax(axis=1)  # the pool's images are shuffled
        assert pool.posterior.columns[:, 0].tolist() == true_leaf.tolist()

    harness = PricedHarness(pets, FEATURES, pets.leaf_nodes[LEAF], FEATURES, 1, NAME_SCORES[LEAF])
    ((_, ranking),) = harness.run("mine", asks_nothing, [1], 1, 0)
    assert ranking[:, 0].tolist() == LEAF.tolist()


@pytest.mark.parametrize("name", ["zero_shot", "refine_names"])
def test_fit_points_to_its_own_option(name):
    with pytest.raises(InputError, match="--names"):
        check_frozen_method(name)
