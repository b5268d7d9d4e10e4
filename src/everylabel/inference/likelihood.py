"""The one objective: the likelihood of labels that the scores have never seen (docs/inference.md, equation 9)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from everylabel.inference.priors import Normal
from everylabel.inference.tables import TINY, Matrix, Vector, row_products, softmax

LEAST_RATE = 1e-3
_MOST_IN_ALL = 0.94  # of two rates that bear on one label
_LARGEST_WEIGHT, _STARTING_RATE = 20, 0.02
_USUAL_WEIGHT, _USUAL_RATE = 3, 0.5  # about how far one label leaves each open


def weighted_sum(weights: Vector, scores: Sequence[Matrix] | Matrix) -> Matrix:
    """A source that scores all images alike may have one row."""
    total = np.zeros(np.broadcast_shapes(*(own.shape for own in scores)), np.float32)
    for weight, own in zip(weights, scores, strict=True):
        total += np.float32(weight) * own
    return total


class HiddenLabels(NamedTuple):
    """Labels to predict. The last two axes of each matrix are labels × classes."""

    scores: Matrix  # per source
    offset: Matrix  # logits that have no weight
    if_right: Matrix  # the label's likelihood without mistakes
    mistakes: Matrix  # per kind, what a rate of 1 would add to that
    counts: Vector  # how much each label counts

    @classmethod
    def joined(cls, parts: Sequence[HiddenLabels]) -> HiddenLabels:
        *matrices, counts = zip(*parts, strict=True)
        return cls._make([*(np.ascontiguousarray(np.concatenate(own, -2)) for own in matrices), np.concatenate(counts)])

    def belief(self, weights: Vector) -> Matrix:
        return softmax(np.tensordot(weights.astype(np.float32), self.scores, 1) + self.offset)

    def log_likelihood(self, weights: Vector, rates: Vector) -> tuple[float, Vector]:
        """The log likelihood of all labels, and its gradient by the weights and then the rates."""
        belief, chances = self.belief(weights), self.if_right + np.tensordot(rates.astype(np.float32), self.mistakes, 1)
        likelihoods = row_products(belief, chances) + TINY
        by_chances = belief * (self.counts / likelihoods)[:, None]
        by_logits = by_chances * (chances - likelihoods[:, None])
        gradient = np.append(np.tensordot(self.scores, by_logits, 2), np.tensordot(self.mistakes, by_chances, 2))
        return float(self.counts @ np.log(likelihoods, dtype=float)), gradient

    def fit(
        self, weight_priors: Sequence[Normal], rate_priors: Sequence[Normal], start: Vector | None = None
    ) -> tuple[Vector, Vector]:
        """The likeliest weights of the sources, and rates of the mistakes."""
        means, deviations = np.array([*weight_priors, *rate_priors], float).T
        sources, kinds = len(weight_priors), len(rate_priors)
        # In these units the curvature is about even, however many labels there are.
        usual = np.repeat([_USUAL_WEIGHT, _USUAL_RATE], [sources, kinds])
        units = np.minimum(deviations, usual / np.sqrt(1 + self.counts.sum()))

        def cost(position: Vector) -> tuple[float, Vector]:
            values = position * units
            value, gradient = self.log_likelihood(values[:sources], values[sources:])
            distances = (values - means) / deviations
            return distances @ distances / 2 - value, (distances / deviations - gradient) * units

        most_rate = _MOST_IN_ALL / (2 if kinds > 1 else 1)
        bounds = np.array([(0, _LARGEST_WEIGHT)] * sources + [(LEAST_RATE, most_rate)] * kinds)
        if start is None:
            start = np.append(means[:sources], np.maximum(means[sources:], _STARTING_RATE))
        options = {"maxiter": 30, "gtol": 0.02}
        found = minimize(cost, start / units, jac=True, bounds=bounds / units[:, None], options=options)
        values = (found.x * units).astype(np.float32)
        return values[:sources], values[sources:]
