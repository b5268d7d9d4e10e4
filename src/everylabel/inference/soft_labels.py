"""Estimates each image's soft label from a few anonymous votes and an out-of-sample model.

An image is of one of two kinds, clear or ambiguous. It has a main class, drawn from the model's calibrated prediction.
Its soft label is drawn from a Dirichlet with `concentration` on the main class, and `scatter` spread over all
classes by a flatter copy of the prediction. Votes are drawn from the soft label. Each kind has its own parameters, and
all are fitted to the votes by their marginal likelihood, which stays valid when images were chosen by what earlier
votes said. Much scatter lets the model overturn a vote.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import digamma, expit, gammaln, log_expit, softmax

from everylabel.annotations.table import Matrix

Vector = NDArray[np.float64]

# Normal priors. For clear and then ambiguous images: log slope, log concentration, log scatter, and the logit of
# the flatter copy's share of the slope. Last, the log odds that an image is ambiguous.
PRIOR_MEANS = np.array([2.2, 2.5, -1.5, -0.5, 1.7, 1.0, 0.3, 0.5, -1.3])
PRIOR_DEVIATIONS = np.array([0.7, 0.5, 1.2, 0.5, 0.7, 0.5, 0.7, 0.5, 0.7])
_CLEAR, _AMBIGUOUS, _ODDS, _OFFSETS = slice(0, 4), slice(4, 8), 8, slice(9, None)
_OFFSET_DEVIATION = 0.5  # of each class's own term in the prediction
_MOST_FITTED = 10_000  # images


@dataclass(frozen=True)
class SoftLabels:
    main_class: Matrix  # probabilities
    soft_labels: Matrix  # the posterior mean, which has the least expected KL
    parameters: Vector
    noise: float  # the share of a typical soft label that is scatter


def update_soft_labels(counts: NDArray[Any], scores: Matrix, parameters: Vector) -> SoftLabels:
    kinds, memberships, _ = _mixture(parameters, counts, scores)
    pairs = list(zip(memberships[:, :, None], kinds, strict=True))
    main_class = np.add(*(share * kind.main_class for share, kind in pairs))
    soft_labels = np.add(*(share * kind.soft_labels() for share, kind in pairs))
    noise = sum(share.mean() * kind.scatter / (kind.scatter + kind.concentration) for share, kind in pairs)
    return SoftLabels(main_class, soft_labels, parameters, noise)


def fit_soft_labels(counts: NDArray[Any], scores: Matrix, start: Vector | None = None) -> SoftLabels:
    """`start` takes the parameters of an earlier fit."""
    voted = np.flatnonzero(counts.any(axis=1))
    voted = voted[:: 1 + len(voted) // _MOST_FITTED]
    means = np.concatenate([PRIOR_MEANS, np.zeros(counts.shape[1])])
    deviations = np.concatenate([PRIOR_DEVIATIONS, np.full(counts.shape[1], _OFFSET_DEVIATION)])
    sample, unit = (counts[voted], scores[voted]), np.sqrt(1 + len(voted))

    def objective(parameters: Vector) -> tuple[float, Vector]:
        value, gradient = log_likelihood(parameters, *sample)
        distance = (parameters - means) / deviations
        return (distance @ distance / 2 - value) / unit, (distance / deviations - gradient) / unit

    bounds, options = np.column_stack([means - 6, means + 6]), {"maxiter": 20, "ftol": 2e-5}
    found = minimize(objective, means if start is None else start, jac=True, bounds=bounds, options=options)
    return update_soft_labels(counts, scores, found.x)


def log_likelihood(parameters: Vector, counts: NDArray[Any], scores: Matrix) -> tuple[float, Vector]:
    """Of the votes in the order in which they came, and its gradient."""
    kinds, memberships, value = _mixture(parameters, counts, scores)
    clear, ambiguous = (kind.gradient(share) for kind, share in zip(kinds, memberships, strict=True))
    by_odds = memberships[1].sum() - len(counts) * expit(parameters[_ODDS])
    return value, np.concatenate([clear[:4], ambiguous[:4], [by_odds], clear[4:] + ambiguous[4:]])


class _Kind:
    """What the votes say if every image is of this kind."""

    def __init__(self, own: Vector, offsets: Vector, counts: NDArray[Any], scores: Matrix):
        (self.slope, self.concentration, self.scatter), self.flatness = np.exp(own[:3]), expit(own[3])
        self.counts, self.scores, self.totals = counts, scores, counts.sum(axis=1)
        self.logits = self.slope * scores + offsets
        self.prior = softmax(self.logits, axis=1)
        self.scattered = self.scatter * softmax(self.flatness * self.logits, axis=1) + 1e-9

        self.cells = np.nonzero(counts)  # a class without votes adds nothing to any sum below
        self.votes, self.base = counts[self.cells], self.scattered[self.cells]
        as_other = _rise(gammaln, self.base, self.votes)
        log_joint = np.log(self.prior + 1e-300)
        log_joint[self.cells] += _rise(gammaln, self.base + self.concentration, self.votes) - as_other
        top = log_joint.max(axis=1)
        joint = np.exp(log_joint - top[:, None])
        total = joint.sum(axis=1)
        self.main_class = joint / total[:, None]
        self.log_likelihoods = np.log(total) + top + self._by_image(as_other)
        self.log_likelihoods -= _rise(gammaln, self.concentration + self.scatter, self.totals)

    def soft_labels(self) -> Matrix:
        concentrations = self.counts + self.scattered + self.concentration * self.main_class
        return concentrations / concentrations.sum(axis=1, keepdims=True)

    def gradient(self, weights: Vector) -> Vector:
        """Of the weighted log likelihoods: by the kind's own four parameters, and then by the offsets."""
        is_main = self.main_class[self.cells]
        by_main = is_main * _rise(digamma, self.base + self.concentration, self.votes)
        by_log_base = self.base * (by_main + (1 - is_main) * _rise(digamma, self.base, self.votes))
        by_strength = _rise(digamma, self.concentration + self.scatter, self.totals)
        by_log_bases = self._by_image(by_log_base)
        by_flat_logits = -self.scattered * (by_log_bases / self.scatter)[:, None]
        by_flat_logits[self.cells] += by_log_base
        by_logits = self.main_class - self.prior + self.flatness * by_flat_logits
        per_image = [
            self.slope * np.einsum("ij,ij->i", by_logits, self.scores),
            self.concentration * (self._by_image(by_main) - by_strength),
            by_log_bases - self.scatter * by_strength,
            self.flatness * (1 - self.flatness) * np.einsum("ij,ij->i", by_flat_logits, self.logits),
        ]
        return np.concatenate([np.array(per_image) @ weights, weights @ by_logits])

    def _by_image(self, values: Vector) -> NDArray[Any]:
        return np.bincount(self.cells[0], values, len(self.counts))


def _mixture(parameters: Vector, counts: NDArray[Any], scores: Matrix) -> tuple[list[_Kind], Matrix, float]:
    """The kinds, the probability of each for every image, and the log likelihood."""
    kinds = [_Kind(parameters[own], parameters[_OFFSETS], counts, scores) for own in (_CLEAR, _AMBIGUOUS)]
    log_joint = np.array([kind.log_likelihoods for kind in kinds]) + log_expit(np.c_[[-1, 1]] * parameters[_ODDS])
    log_totals = np.logaddexp(*log_joint)
    return kinds, np.exp(log_joint - log_totals), log_totals.sum()


def _rise(function: Any, start: Any, step: Any) -> Vector:
    return function(start + step) - function(start)
