"""The last pass over the images, which makes the posterior mean what it says."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from everylabel.common.progress import progress
from everylabel.hierarchy.graph import Indices
from everylabel.inference.class_prior import twin_groups
from everylabel.inference.estimation import Estimation, likeliest
from everylabel.inference.posterior import Posterior
from everylabel.inference.reliability import softmax
from everylabel.inference.tables import Matrix, dense_rows

USUAL_CORRELATION = 0.1
UNSEEN_FACTOR = 2  # a mistake that all share predicts them well, so about as much again goes unseen


def conclude(estimation: Estimation, given: Indices, checked: Indices, listed: int) -> Posterior:
    tree, ballots, sizes = estimation.tree, estimation.ballots, estimation.sizes
    correlation = _error_correlation(estimation, checked)
    groups = twin_groups(tree, ballots.label)
    members = sparse.csr_array((np.ones(len(groups), np.float32), (np.arange(len(groups)), groups)))
    share_of_group = (sizes / np.bincount(groups, sizes)[groups]).astype(np.float32)
    columns, probabilities = np.empty((len(given), listed), np.int64), np.empty((len(given), listed), np.float32)
    wrong, doubt = np.empty((2, len(given)), np.float32)
    for rows in progress(estimation.chunks(np.arange(len(given))), "Checking the labels", leave=False):
        belief = softmax(estimation.feature_logits(rows))
        doubt[rows] = 1 - belief.max(axis=1)
        # Features may split twins into clusters, but which cluster bears which name is anyone's guess.
        if members.shape[1] < len(groups):
            belief = (belief @ members).take(groups, axis=1) * share_of_group
        logits = np.log(belief) + estimation.crowd.evidence(rows)
        belief = softmax(logits * _tempering(ballots.finest_per_image[rows], correlation))
        columns[rows], probabilities[rows] = likeliest(belief, listed)
        wrong[rows] = np.einsum("nk,nk->n", belief, ~dense_rows(ballots.leaves_under, given[rows])).clip(max=1)
    mistakes, annotators = sparse.csr_array(estimation.crowd.confusion.mistakes.T), estimation.crowd.annotators
    wrong_rate = (
        estimation.crowd.error_rate if ballots.has_repeats else float(wrong.sum() / max(1, ballots.count.sum()))
    )
    facts = wrong_rate, sizes, float(doubt.mean()), given, annotators.skills, annotators.cautions, mistakes
    return Posterior(columns, probabilities, wrong, *facts)


def _tempering(counts: NDArray[Any], correlation: float) -> Matrix:
    """So many correlated annotations are worth this share of as many independent ones."""
    return (1 / (1 + np.maximum(counts - 1, 0) * correlation)).astype(np.float32)[:, None]


def _error_correlation(estimation: Estimation, checked: Indices) -> float:
    """A hard image misleads everybody. Under this value each annotation is best predicted by the others."""
    if not len(checked) or estimation.ballots.finest_per_image.max() < 2:
        return 0
    trial, ballots = estimation.trial(checked)
    logits = trial.offsets + (0 if trial.scores is None else estimation.reliability.sharpness * trial.scores)
    likelihood = np.exp(estimation.crowd.log_likelihood(ballots))
    others = estimation.ballots.finest_per_image[estimation.ballots.image[ballots]] - 1

    def cost(log_correlation: float) -> float:
        belief = softmax(logits * _tempering(others, np.exp(log_correlation)))
        surprise = -trial.counts @ np.log(np.einsum("nk,nk->n", belief, likelihood))
        return surprise + (log_correlation - np.log(USUAL_CORRELATION)) ** 2 / 2

    return min(
        1, UNSEEN_FACTOR * float(np.exp(optimize.minimize_scalar(cost, bounds=(-7, 0), options={"xatol": 0.05}).x))
    )
