"""Turns a model's scores into class probabilities."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from everylabel.annotations.table import Matrix

_USUAL_LOG_SLOPE = 1.8
_MOST_FITTED = 10_000


class Calibration:
    """A slope, and an offset per class. Each fit starts from the last."""

    def __init__(self, classes: int):
        self.usual = np.concatenate([[_USUAL_LOG_SLOPE], np.zeros(classes)])
        self.parameters = self.usual

    def log_probabilities(self, scores: Matrix) -> Matrix:
        return _log_probabilities(self.parameters, scores)

    def fit_to_targets(self, scores: Matrix, targets: Matrix) -> None:
        def judge(log_prior: Matrix, rows: slice) -> tuple[float, Matrix]:
            return float(np.vdot(targets[rows], log_prior)), targets[rows]

        self._fit(scores, judge)

    def fit_to_evidence(self, scores: Matrix, likelihoods: Matrix) -> None:
        """`likelihoods` say, up to a factor per row, how probable an image's votes are under each true class."""

        def judge(log_prior: Matrix, rows: slice) -> tuple[float, Matrix]:
            joint = np.exp(log_prior) * likelihoods[rows]
            total = joint.sum(axis=1, keepdims=True) + 1e-300
            return np.log(total).sum(), joint / total

        self._fit(scores, judge)

    def _fit(self, scores: Matrix, judge: Callable[[Matrix, slice], tuple[float, Matrix]]) -> None:
        """`judge` gives the log likelihood of some rows, and the classes that it then believes in."""
        rows = slice(None, None, 1 + len(scores) // _MOST_FITTED)
        scores = scores[rows]
        unit = np.sqrt(len(scores))

        def objective(parameters: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            log_prior = _log_probabilities(parameters, scores)
            value, believed = judge(log_prior, rows)
            by_logits, distance = believed - np.exp(log_prior), parameters - self.usual
            gradient = np.concatenate([[np.exp(parameters[0]) * np.vdot(by_logits, scores)], by_logits.sum(axis=0)])
            return (distance @ distance / 2 - value) / unit, (distance - gradient) / unit

        bounds = np.column_stack([self.usual - 8, self.usual + 8])
        options = {"maxiter": 15, "ftol": 1e-6}
        self.parameters = minimize(objective, self.parameters, jac=True, bounds=bounds, options=options).x


def _log_probabilities(parameters: NDArray[np.float64], scores: Matrix) -> Matrix:
    return log_softmax(np.exp(parameters[0]) * scores + parameters[1:], axis=1)
