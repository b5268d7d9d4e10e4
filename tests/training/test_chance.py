import numpy as np
import pytest

from everylabel.training.validation import failure_facts


@pytest.mark.parametrize(
    ("labels", "predicted", "has_learned"),
    [
        (["cat", "dog", "car"] * 5, ["cat", "dog", "car"] * 5, True),
        (["animal", "car"] * 10, ["dog", "car"] * 10, True),  # coarse labels tell as well
        (["cat"] * 95 + ["car"] * 5, ["cat"] * 100, False),  # 95% right, by naming the commonest class
        (["thing"] * 20, ["cat", "car"] * 10, False),
        ([], [], False),
    ],
)
def test_predictions_must_agree_with_labels_more_than_shuffled_ones(pets, labels, predicted, has_learned):
    facts = failure_facts(pets.leaf_column[pets.index(predicted)], pets.leaves_under[pets.index(labels)])
    assert facts == ({} if has_learned else {"failure": "at_chance"})


def test_guessing_seldom_passes(pets):
    rng = np.random.default_rng(0)
    trials = [
        failure_facts(rng.integers(3, size=500), pets.leaves_under[rng.integers(5, size=500)]) for _ in range(200)
    ]
    assert trials.count({}) <= 10
