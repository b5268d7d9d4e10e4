"""The closed forms and gradients, against slow ways to the same numbers."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import Ridge
from support.voting import anonymous_votes, blobs

from everylabel.inference import out_of_sample
from everylabel.inference.questions import share_out


@pytest.mark.parametrize("labelled", [5, 30])  # fewer and more than the dimensions
def test_leaving_one_out_equals_refitting_without_it(labelled, monkeypatch):
    monkeypatch.setattr(out_of_sample, "PENALTIES", np.array([2], np.float32))
    features, truth = blobs(40)
    rows, targets = np.arange(labelled), np.eye(3)[truth[:labelled]]
    expected = []
    for image in range(40):
        others = rows[rows != image]
        model = Ridge(2, fit_intercept=False).fit(features[others], (targets - targets.mean(axis=0))[others])
        expected.append(model.predict(features[[image]])[0])
    assert out_of_sample.leave_one_out(features, rows, targets) == pytest.approx(np.array(expected), abs=1e-3)


def test_annotations_go_to_doubtful_images_with_little_evidence():
    probabilities = np.array([[0.5, 0.5], [0.5, 0.5], [0.99, 0.01], [0.8, 0.2]])
    assert sorted(share_out(probabilities, np.array([1, 50, 1, 1]), 3)) == [0, 0, 3]


def test_activelabs_scores_are_cleanlabs_where_its_temperature_is_sound():
    theirs = pytest.importorskip("cleanlab.multiannotator").get_active_learning_scores
    from everylabel.budget.strategies.activelab import active_learning_scores, draws_as_annotators

    features, truth = blobs(120, distance=2)
    votes = anonymous_votes(truth, 3, 0.2)
    table, predicted = draws_as_annotators(votes), softmax(4 * features[:, :3], axis=1)
    expected = np.concatenate(theirs(table[:90].astype(int), predicted[:90], predicted[90:]))  # whole numbers: no gaps
    scores = active_learning_scores(votes.select(votes.image < 90), predicted)
    assert scores == pytest.approx(expected, abs=0.02)  # theirs is from a grid
