"""How far to trust the features and how far the labels, from how well the one predicts the other."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from everylabel.inference.prototypes import Matrix

_RATE_BOUNDS = (1e-4, 0.7)
_RATE_PRIOR = (0.2, 15.0)  # as if so many wrong and right labels had been seen
_SHARPNESS_PRIOR = 0.5  # the cost of each unit of standard deviation in the logits: trust has to be earned
_CLEAR_OBJECTION = 8.0  # nats
_DECISIVE = 7.0  # a lead in logits over all other leaves together
_MIN_GAPS = 10


class Trust(NamedTuple):
    sharpness: float = 0.0
    """Turns similarities into logits. At 0, the features say nothing."""

    random_rate: float = 0.02
    """The share of labels that name a random leaf or one of its ancestors."""

    def refit(self, similarities: Matrix, offsets: Matrix, fit: Matrix, max_sharpness: float) -> Trust:
        """The values under which the given labels are likeliest, searched from these.

        A row per image and a column per leaf: `offsets` are added to the logits, and `fit` is from `Labelling`.
        """
        spread = float(similarities.std(axis=1).mean()) if len(similarities) else 0
        if spread < 1e-6:
            return Trust()
        scores = similarities / np.float32(spread)
        wrong, right = _RATE_PRIOR

        def cost(position: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            sharpness, rate = float(position[0]), float(np.exp(position[1]))
            belief = softmax(sharpness * scores + offsets)
            agreement = np.einsum("nk,nk->n", belief, fit).astype(np.float64)
            likelihood = (1 - rate) * agreement + rate
            belief *= scores
            slope = np.einsum("nk,nk->n", belief, fit) - agreement * belief.sum(axis=1)
            value = np.log(likelihood).sum() + wrong * np.log(rate) + right * np.log1p(-rate)
            by_sharpness = (1 - rate) * (slope / likelihood).sum() - _SHARPNESS_PRIOR
            by_log_rate = rate * ((1 - agreement) / likelihood).sum() + wrong - right * rate / (1 - rate)
            return _SHARPNESS_PRIOR * sharpness - value, -np.array([by_sharpness, by_log_rate])

        def search(least: float) -> optimize.OptimizeResult:
            start = [max(least, self.sharpness * spread or 1), np.log(self.random_rate)]
            bounds = [(least, max_sharpness * spread), np.log(_RATE_BOUNDS)]
            return optimize.minimize(cost, start, jac=True, bounds=bounds, options={"ftol": 1e-4, "maxfun": 12})

        best = search(0)
        # If no image lies between the clusters, blunt features explain stray labels as well as wrong labels do. But
        # features fail at the borders, so the labels get the blame unless the likelihood clearly objects.
        if (least := min(_sharpness_by_gaps(scores), max_sharpness * spread)) > best.x[0]:
            sharper = search(least)
            best = sharper if sharper.fun < best.fun + _CLEAR_OBJECTION else best
        return Trust(float(best.x[0]) / spread, float(np.exp(best.x[1])))


def _sharpness_by_gaps(scores: Matrix) -> float:
    """Above 0 only if the best leaf leads the second by much the same gap in all images."""
    gaps = np.diff(np.partition(scores, -2, axis=1)[:, -2:])
    if len(gaps) < _MIN_GAPS or gaps.mean() < 1e-6:
        return 0
    # Two Gaussians would earn twice this in logits, and overlapping clusters reach about 3.
    earned = gaps.mean() ** 2 / (gaps.var() + 1e-12) - 3
    return float(min(earned, _DECISIVE + np.log(scores.shape[1])) / gaps.mean())


def softmax(logits: Matrix) -> Matrix:
    """Row by row and in place. The floor keeps clear of denormal numbers, which are very slow."""
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(np.maximum(logits, -30, out=logits), out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits
