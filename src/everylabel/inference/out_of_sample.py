"""The model that the budget's strategies share: a ridge regression, which leaves one image out in closed form."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from everylabel.annotations.table import Indices, Matrix, shares
from everylabel.features.projection import Features

PENALTIES = np.array([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30], np.float32)
_USUAL_LOG_SLOPE = 1.8
_MOST_ROWS_FOR_PENALTY, _MOST_ROWS_FOR_CALIBRATION = 4096, 10_000


def predict_out_of_sample(embedding: Features, counts: NDArray[Any]) -> Matrix:
    """Class probabilities for every image from the other images' votes, calibrated to foretell those."""
    voted = np.flatnonzero(counts.any(axis=1))
    if not len(voted):
        return shares(counts)
    targets = shares(counts[voted])
    scores = leave_one_out(embedding, voted, targets)
    some = slice(None, None, 1 + len(voted) // _MOST_ROWS_FOR_CALIBRATION)
    return np.exp(_log_probabilities(_fit_calibration(scores[voted][some], targets[some]), scores))


def leave_one_out(embedding: Features, rows: Indices, targets: NDArray[Any]) -> Matrix:
    """For all images, a score per class that owes nothing to the image's own target. `rows` have the `targets`."""
    labelled, centred = embedding[rows], (targets - targets.mean(axis=0)).astype(np.float32)
    if len(rows) < embedding.shape[1]:  # the smaller of the two Gram matrices has the same spectrum
        energies, vectors = np.linalg.eigh(labelled @ labelled.T)
        axes = labelled.T @ (vectors / np.sqrt(energies.clip(min=1e-4)))
    else:
        energies, axes = np.linalg.eigh(labelled.T @ labelled)
    rotated, inverses = labelled @ axes, 1 / (energies.clip(min=0)[:, None] + PENALTIES)
    leverages, moments = (np.square(rotated) @ inverses).clip(max=0.999), rotated.T @ centred
    some = slice(None, None, 1 + len(rows) // _MOST_ROWS_FOR_PENALTY)

    def left_out_error(penalty: int) -> float:
        residuals = centred[some] - rotated[some] @ (moments * inverses[:, [penalty]])
        return np.square(residuals / (1 - leverages[some, penalty, None])).sum()

    best = min(range(len(PENALTIES)), key=left_out_error)
    scores = embedding @ (axes @ (moments * inverses[:, [best]]))
    scores[rows] = (scores[rows] - leverages[:, [best]] * centred) / (1 - leverages[:, [best]])
    return scores.astype(np.float64)


def _fit_calibration(scores: Matrix, targets: Matrix) -> Matrix:
    """The logarithm of a slope, and then an offset per class. Each has a normal prior around its usual value."""
    usual, unit = np.append(_USUAL_LOG_SLOPE, np.zeros(scores.shape[1])), np.sqrt(len(scores))

    def cost(parameters: Matrix) -> tuple[float, Matrix]:
        predicted, distance = _log_probabilities(parameters, scores), parameters - usual
        by_logits = targets - np.exp(predicted)
        gradient = np.append(np.exp(parameters[0]) * np.vdot(by_logits, scores), by_logits.sum(axis=0))
        return (distance @ distance / 2 - np.vdot(targets, predicted)) / unit, (distance - gradient) / unit

    bounds = np.column_stack([usual - 8, usual + 8])
    return minimize(cost, usual, jac=True, bounds=bounds, options={"maxiter": 15, "ftol": 1e-6}).x


def _log_probabilities(parameters: Matrix, scores: Matrix) -> Matrix:
    return log_softmax(np.exp(parameters[0]) * scores + parameters[1:], axis=1)
