"""The closed forms and gradients, against slow ways to the same numbers."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax
from scipy.stats import dirichlet_multinomial, multinomial
from sklearn.linear_model import Ridge
from support.voting import anonymous_votes, blobs

from everylabel.inference import out_of_sample
from everylabel.inference.doubt import share_out
from everylabel.inference.soft_labels import PRIOR_MEANS, log_likelihood

COUNTS = np.array([[1, 0, 0], [2, 1, 0], [0, 3, 4], [0, 0, 2]])
SCORES = np.random.default_rng(0).normal(0, 0.3, COUNTS.shape)
PARAMETERS = np.concatenate([PRIOR_MEANS, [0.3, 0, -0.2]])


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
    assert out_of_sample.LeaveOneOut(features, rows).scores(targets) == pytest.approx(np.array(expected), abs=1e-3)


def test_the_likelihood_of_votes_is_a_mixture_of_dirichlet_multinomials():
    likelihoods = np.zeros(len(COUNTS))
    for own, share in ((PARAMETERS[:4], expit(-PARAMETERS[8])), (PARAMETERS[4:8], expit(PARAMETERS[8]))):
        slope, concentration, scatter = np.exp(own[:3])
        for image, counts in enumerate(COUNTS):
            logits = slope * SCORES[image] + PARAMETERS[9:]
            orders = multinomial.pmf(counts, counts.sum(), [1 / 3] * 3) * 3 ** counts.sum()
            for main, prior in enumerate(softmax(logits)):
                alpha = scatter * softmax(expit(own[3]) * logits) + concentration * np.eye(3)[main]
                likelihoods[image] += share * prior * dirichlet_multinomial.pmf(counts, alpha, counts.sum()) / orders
    assert log_likelihood(PARAMETERS, COUNTS, SCORES)[0] == pytest.approx(np.log(likelihoods).sum())


def test_its_gradient_equals_finite_differences():
    numeric = approx_fprime(PARAMETERS, lambda own: log_likelihood(own, COUNTS, SCORES)[0])
    assert log_likelihood(PARAMETERS, COUNTS, SCORES)[1] == pytest.approx(numeric, abs=1e-4)


def test_annotations_go_to_doubtful_images_with_little_evidence():
    probabilities = np.array([[0.5, 0.5], [0.5, 0.5], [0.99, 0.01], [0.8, 0.2]])
    assert sorted(share_out(probabilities, np.array([1, 50, 1, 1]), 3)) == [0, 0, 3]


def test_activelabs_scores_are_cleanlabs_where_its_temperature_is_sound():
    theirs = pytest.importorskip("cleanlab.multiannotator").get_active_learning_scores
    from everylabel.budget.crowdlab import active_learning_scores, draws_as_annotators

    features, truth = blobs(120, distance=2)
    table, predicted = draws_as_annotators(anonymous_votes(truth, 3, 0.2)), softmax(4 * features[:, :3], axis=1)
    expected = np.concatenate(theirs(table[:90].astype(int), predicted[:90], predicted[90:]))  # whole numbers: no gaps
    table[90:] = np.nan
    assert active_learning_scores(table, predicted) == pytest.approx(expected, abs=0.02)  # theirs is from a grid
