"""Corrects predicted shares with a random sample of answers. docs/audit.md derives the formulas.

The estimate is that of PPI++ (Angelopoulos, Duchi and Zrnic 2023). Its usual interval rests on the sample's variance
alone, which is 0 for a class that the sample has missed. So the interval here generalises Wilson's instead.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import gammaincinv

from everylabel.metrics.intervals import Z_95

Vector = NDArray[np.float64]

_POWERS = np.linspace(0, 1, 11)[:, None]  # the weights λ that the predictions may get; 0 is the sample alone
_FEW_HITS = 3.5  # up to three, Wilson's lower limit is too high (Brown, Cai and DasGupta 2001, section 4.1.1)
ENOUGH_UNITS = 20  # with fewer, one answer would move an estimate by more than 5% of the population
_HALF_A_HIT = 0.5  # Jeffreys' prior for a count
_TINY = 1e-12


@dataclass(frozen=True)
class Sample:
    """Units drawn with equal chances. Each matrix is units × classes, with shares from 0 to 1.

    A vague answer leaves a range open, from what it `surely` means to what it `possibly` means.
    """

    surely: sparse.csr_array
    possibly: sparse.csr_array
    probably: sparse.csr_array
    predicted: sparse.csr_array
    sizes: Vector  # how much each unit counts
    population_sizes: Vector  # the same for all units, drawn or not
    unseen: float  # the share of the population that is not in the sample

    @property
    def effective_size(self) -> float:
        """How many independent draws the sample is worth: fewer for unequal units (Kish), more as it nears a census."""
        inequality = max(np.mean(own**2) / np.mean(own) ** 2 for own in (self.sizes, self.population_sizes))
        return float(len(self.sizes) / inequality / max(self.unseen, _TINY))


class Estimate(NamedTuple):
    value: Vector
    low: Vector
    high: Vector


def estimate_shares(sample: Sample, predicted_shares: Vector) -> Estimate:
    """Each class's share of the population, with a 95% interval. `predicted_shares` are of the whole population."""
    lows, highs = _limits(sample, predicted_shares)
    narrowest = (highs - lows).argmin(axis=0)[None]
    low, high = (np.take_along_axis(own, narrowest, axis=0)[0].clip(0, 1) for own in (lows, highs))
    value = _corrected(sample, predicted_shares) if len(sample.sizes) >= ENOUGH_UNITS else predicted_shares
    return Estimate(value.clip(low, high), low, high)


def _corrected(sample: Sample, predicted_shares: Vector) -> Vector:
    """λ is the slope of the answers on the predictions. One made-up unit that agrees with its prediction keeps the
    slope near 1 where the sample says nothing, so that a rare class which it has missed is not counted as 0."""
    weights, count = sample.sizes / sample.sizes.sum(), len(sample.sizes)
    answered, predicted = weights @ sample.probably, weights @ sample.predicted
    covariance = weights @ sample.probably.multiply(sample.predicted) - answered * predicted
    variance = weights @ sample.predicted.power(2) - predicted**2
    power = ((count * covariance + 1) / (count * variance + 1)).clip(0, 1)
    by_difference = answered + power * (predicted_shares - predicted)
    # One false alarm in the sample stands for many, which can cancel all of a rare class. A ratio cannot reach 0.
    by_ratio = predicted_shares * (count * answered + _HALF_A_HIT) / (count * predicted + _HALF_A_HIT)
    is_overrated = (answered < predicted) & (count * answered < _FEW_HITS)
    return np.where(is_overrated, np.maximum(by_difference, by_ratio), by_difference)


def _limits(sample: Sample, predicted_shares: Vector) -> tuple[Vector, Vector]:
    """Powers × classes. An error, which is an answer minus λ times its prediction, lies between -λ and 1."""
    size, weights = sample.effective_size, sample.sizes / sample.sizes.sum()
    mean, variance = _errors(sample, sample.surely)
    low = _POWERS * predicted_shares + mean - _margin(variance, mean + _POWERS, size)
    mean, variance = _errors(sample, sample.possibly)
    high = _POWERS * predicted_shares + mean + _margin(variance, 1 - mean, size)
    low = np.minimum(low, _poisson_limit(weights @ sample.surely, size))
    high = np.maximum(high, 1 - _poisson_limit(1 - weights @ sample.possibly, size))
    return low, high


def _errors(sample: Sample, answers: sparse.csr_array) -> tuple[Vector, Vector]:
    """The errors' mean and variance, powers × classes. A unit enters a weighted mean's variance by its squared size."""
    weights, squared = sample.sizes / sample.sizes.sum(), sample.sizes**2 / (sample.sizes**2).sum()
    predicted = sample.predicted
    mean = weights @ answers - _POWERS * (weights @ predicted)
    first_moment = squared @ answers - _POWERS * (squared @ predicted)
    second_moment = (
        squared @ answers.power(2)
        - 2 * _POWERS * (squared @ answers.multiply(predicted))
        + _POWERS**2 * (squared @ predicted.power(2))
    )
    return mean, (second_moment - 2 * mean * first_moment + mean**2).clip(0)


def _margin(variance: Vector, room: Vector, size: float) -> Vector:
    """How far the true mean may lie from the sample's, towards the most extreme possible value, which is `room` away.

    Had the sample missed enough of that value to move the mean by t, the true variance would be
    (1 - t / room) (variance + t room). The margin is the t that equals z standard errors under that variance.
    """
    k, room = Z_95**2 / size, np.maximum(room, _TINY)
    slope = k * (room - variance / room)
    return np.asarray((slope + np.sqrt(slope**2 + 4 * k * (1 + k) * variance)) / (2 * (1 + k)))


def _poisson_limit(shares: Vector, size: float) -> Vector:
    """The one-sided 95% lower limit of a share that rests on few hits. For any other it is infinite."""
    hits = shares * size
    limit = gammaincinv(hits.clip(_TINY, _FEW_HITS), 0.05) / size
    return np.where(hits < _FEW_HITS, limit, np.inf)
