"""Judges a model by the degraded labels of training images: held-out ones for a choice, or its own for a failure."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.annotations.holdout import hold_out
from everylabel.common.messages import log
from everylabel.hierarchy.graph import Indices

if TYPE_CHECKING:
    from torch import Tensor

SWEEP_SHARE = 0.2  # of the training images, on which a sweep is chosen
PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1)  # those among which the shipped methods' were chosen
_LEAST_MASS = 1e-6  # so that one wrong label cannot decide
DIVERGED, AT_CHANCE = {"failure": "diverged"}, {"failure": "at_chance"}
_STANDARD_ERRORS = 2


class Agreement(NamedTuple):
    """How well predictions fit labels of any precision. The larger is better, and the second field breaks ties."""

    accuracy: float  # the percentage of images whose likeliest leaf lies under their label
    log_likelihood: float  # the mean, of the probability under the label


def split_off(bursts: Indices, allowed: sparse.csr_array, share: float, seed: int) -> tuple[Indices, Indices]:
    """The rows to train on, and the `telling_rows` of the bursts that are held out: none, if all are too few."""
    is_held = np.zeros(len(bursts), bool)
    if share * len(bursts) >= 1:
        is_held = hold_out(~is_held, bursts, seed, share)
    return np.flatnonzero(~is_held), np.intersect1d(np.flatnonzero(is_held), telling_rows(allowed))


def telling_rows(allowed: sparse.csr_array) -> Indices:
    """The rows whose label rules out some leaf. `allowed` marks the leaves under each image's label."""
    return np.flatnonzero(allowed.sum(axis=1) < allowed.shape[1])


def agreement(log_probabilities: Iterable[Tensor], allowed: sparse.csr_array) -> Agreement:
    """Judges chunks of rows with a column per leaf. Without a row, all models tie."""
    if not allowed.shape[0]:
        return Agreement(0, 0)
    probabilities = np.concatenate([chunk.exp().numpy() for chunk in log_probabilities])
    is_right = allowed[np.arange(len(probabilities)), probabilities.argmax(axis=1)]
    mass = allowed.multiply(probabilities).sum(axis=1)
    return Agreement(100 * float(is_right.mean()), float(np.log(mass.clip(_LEAST_MASS)).mean()))


def describe_choice(candidate: dict[str, Any]) -> str:
    return ", ".join(f"{key} = {'default' if value is None else value}" for key, value in candidate.items())


def failure_facts(predicted: NDArray[Any], allowed: sparse.csr_array) -> dict[str, str]:
    """What to add to a run's facts: nothing if its predictions for training images agree with their labels.

    `predicted` has a leaf's position per image, and `allowed` a row per image that marks the leaves under its label.
    Chance is the same predictions, shuffled among the images, so always naming the commonest class is no better.
    """
    count = len(predicted)
    if not count:
        log.warning("This run stays at chance: its method has no image to learn from.")
        return AT_CHANCE
    agreeing = allowed[np.arange(count), predicted].sum()
    by_chance = allowed @ np.bincount(predicted, minlength=allowed.shape[1]) / count
    shares = f"{agreeing / count:.1%} of {count} training images, and chance with {by_chance.mean():.1%}"
    if agreeing > by_chance.sum() + _STANDARD_ERRORS * np.sqrt(by_chance @ (1 - by_chance)) + 1e-6:
        log.info("Predictions agree with the given labels of %s.", shares)
        return {}
    log.warning("This run stays at chance: its predictions agree with the given labels of %s.", shares)
    return AT_CHANCE
