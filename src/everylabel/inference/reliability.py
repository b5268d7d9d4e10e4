"""How far to trust the features and how far the labels, from how well everything else predicts each label."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import optimize

from everylabel.hierarchy.graph import Indices
from everylabel.inference.posterior import Vector
from everylabel.inference.tables import Matrix

# As if so many labels had been seen of each kind in `confusion.KINDS`.
KIND_PRIOR = np.array([15, 0.1, 0.05, 0.3, 0.2])
# And so many more that were right or repeated a known mistake, since few images can suggest the other kinds by chance.
_SOBER_PRIOR, _IS_SOBER = 25, np.array([1, 0, 0, 1, 0])
USUAL_SHARPNESS = 2.0  # as the standard deviation of the logits
_SHARPNESS_PRIOR = 0.5  # the cost of each unit of standard deviation in the logits: trust has to be earned
_CLEAR_OBJECTION = 8.0  # nats
_DECISIVE = 7.0  # a lead in logits over all other leaves together
_MIN_GAPS = 10
_OVERLAPPING, _TIGHT = 1.75, 5.0  # the clarity of two classes that coincide, and of one that touches no other
_SUSPECT_ERROR_RATES = (0.05, 0.11)
_ODDS_BOUNDS = [(-9, 1), (-9, 1), (-7, 4), (-9, 1)]


class Trial(NamedTuple):
    """Labels to predict. The matrices have a row for each, and a column per leaf."""

    scores: Matrix | None  # by the features
    offsets: Matrix  # the log prior, and the evidence of the image's other labels
    kinds: Matrix  # kinds × labels × leaves: the label's likelihood under each kind
    counts: Indices


class Reliability(NamedTuple):
    sharpness: float = 0.0
    """Turns the features' scores into logits. At 0, they say nothing."""
    shares: Vector = np.array([0.6, 0.02, 0.01, 0.35, 0.02])
    """Of the kinds of label."""

    def belief(self, trial: Trial) -> Matrix:
        return softmax(trial.offsets + (0 if trial.scores is None else self.sharpness * trial.scores))

    def log_likelihoods(self, trial: Trial) -> Vector:
        return np.log(self.shares @ np.einsum("mnk,nk->mn", trial.kinds, self.belief(trial)))

    def refit(self, trial: Trial, bounds: tuple[float, float], error_rate: float, untested: float) -> Reliability:
        """The values under which the labels are likeliest, searched from these. `bounds` are for the sharpness.

        `untested` is how far the features must be taken on trust, for want of labels to test them on.
        """
        scores = np.zeros_like(trial.offsets) if trial.scores is None else trial.scores
        spread = float(scores.std(axis=1).mean())
        spread, floor, limit = (
            (spread, max(bounds[0] * spread, untested * USUAL_SHARPNESS), bounds[1] * spread)
            if spread > 1e-6
            else (1, 0, 0)
        )
        limit = max(floor, limit)
        lags, unit = (scores.max(axis=1, keepdims=True) - scores) / np.float32(spread), np.sqrt(1 + trial.counts.sum())
        flat = trial.kinds.reshape(len(trial.kinds), -1)

        def cost(position: Vector) -> tuple[float, Vector]:
            sharpness, shares = position[0], _shares(position[1:])
            belief = softmax(trial.offsets - np.float32(sharpness) * lags)
            mixed = (shares.astype(np.float32) @ flat).reshape(belief.shape)
            likelihood = np.einsum("nk,nk->n", belief, mixed)
            belief *= (trial.counts / likelihood).astype(np.float32)[:, None]
            uses = shares * (flat @ belief.ravel()) + KIND_PRIOR
            uses += _SOBER_PRIOR * _IS_SOBER * shares / (_IS_SOBER @ shares)
            mixed -= likelihood[:, None]
            mixed *= belief
            by_sharpness = -np.vdot(mixed, lags) - _SHARPNESS_PRIOR
            value = trial.counts @ np.log(likelihood, dtype=float) + KIND_PRIOR @ np.log(shares)
            value += _SOBER_PRIOR * np.log(_IS_SOBER @ shares)
            gradient = np.append(by_sharpness, (uses - shares * uses.sum())[1:])
            return (_SHARPNESS_PRIOR * sharpness - value) / unit, -gradient / unit

        def search(least: float) -> optimize.OptimizeResult:
            start = [max(least, self.sharpness * spread or 1), *np.log(self.shares[1:] / self.shares[0])]
            options = {"ftol": 1e-5, "maxfun": 12}
            return optimize.minimize(cost, start, jac=True, bounds=[(least, limit), *_ODDS_BOUNDS], options=options)

        clarity, gap = _clarity(lags)
        decisive = _DECISIVE + np.log(lags.shape[1])
        # Where clear images show mistakes, unclear ones hide more. The gaps then judge the features better.
        suspicion = np.interp(error_rate, _SUSPECT_ERROR_RATES, (0, 1))
        best = search(
            min(limit, max(floor, suspicion * min(2 * clarity, 4 * (clarity - _OVERLAPPING), decisive) / gap))
        )
        # If no image lies between the clusters, blunt features explain stray labels as well as wrong labels do. But
        # features fail at the borders, so the labels get the blame unless the likelihood clearly objects.
        if (least := min(min(clarity - 3, decisive) / gap, limit)) > best.x[0]:
            sharper = search(least)
            best = sharper if sharper.fun < best.fun + _CLEAR_OBJECTION / unit else best
        return Reliability(float(best.x[0]) / spread, _shares(best.x[1:]))


def _shares(log_odds: Vector) -> Vector:
    odds = np.append(1, np.exp(log_odds))
    return odds / odds.sum()


def _clarity(lags: Matrix) -> tuple[float, float]:
    """How steadily the best leaf leads the second, as the squared mean gap over its variance, and the mean gap.

    Two Gaussians would earn twice this clarity in logits. Clusters that overlap reach up to about 3.
    """
    gaps = np.partition(lags, 1, axis=1)[:, 1]
    if len(gaps) < _MIN_GAPS or gaps.mean() < 1e-6:
        return 0, 1
    # Gaps also vary where tight clusters lie at uneven distances. Then the least clear of them counts.
    _, best, counts = np.unique(lags.argmin(axis=1), return_inverse=True, return_counts=True)
    means = np.bincount(best, gaps) / counts
    clarities = means**2 / (np.bincount(best, (gaps - means[best]) ** 2) / counts + 1e-12)
    pooled = float(gaps.mean() ** 2 / (gaps.var() + 1e-12))
    if counts.min() >= _MIN_GAPS and clarities.min() > max(pooled, _TIGHT):
        return float(clarities.min()), float(means.min())
    return pooled, float(gaps.mean())


def softmax(logits: Matrix) -> Matrix:
    """Row by row and in place. The floor keeps clear of denormal numbers, which are very slow."""
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(np.maximum(logits, -30, out=logits), out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits
