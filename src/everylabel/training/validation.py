"""Judges a model on training images that it has not seen, by their degraded labels. No test label has a part in it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from everylabel.annotations.holdout import hold_out
from everylabel.hierarchy.graph import Indices

if TYPE_CHECKING:
    from torch import Tensor

SWEEP_SHARE = 0.2  # of the training images, on which a sweep is chosen
PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1)  # those among which the shipped methods' were chosen
_LEAST_MASS = 1e-6  # so that one wrong label cannot decide


class Agreement(NamedTuple):
    """How well predictions fit labels of any precision. The larger is better, and the second field breaks ties."""

    accuracy: float  # the percentage of images whose likeliest leaf lies under their label
    log_likelihood: float  # the mean, of the probability under the label


def split_off(bursts: Indices, share: float, seed: int) -> tuple[Indices, Indices]:
    """The rows to train on, and those held out, in whole bursts. None are held out of too few to have that share."""
    is_held = np.zeros(len(bursts), bool)
    if share * len(bursts) >= 1:
        is_held = hold_out(~is_held, bursts, seed, share)
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def telling_rows(allowed: sparse.csr_array) -> Indices:
    """`allowed` marks the leaves under each image's label. Every prediction agrees with a label at the root."""
    return np.flatnonzero(allowed.sum(axis=1) < allowed.shape[1])


def agreement(log_probabilities: Iterable[Tensor], allowed: sparse.csr_array) -> Agreement:
    """Judges chunks of rows with a column per leaf. Without a row, all models tie."""
    if not allowed.shape[0]:
        return Agreement(0, 0)
    probabilities = np.concatenate([chunk.exp().numpy() for chunk in log_probabilities])
    is_right = allowed[np.arange(len(probabilities)), probabilities.argmax(axis=1)]
    mass = allowed.multiply(probabilities).sum(axis=1)
    return Agreement(100 * float(is_right.mean()), float(np.log(mass.clip(_LEAST_MASS)).mean()))


def winner(candidates: Sequence[dict[str, Any]], scores: Sequence[Agreement]) -> dict[str, Any]:
    """The first of equals."""
    return candidates[scores.index(max(scores))]


def describe_choice(candidate: dict[str, Any]) -> str:
    return ", ".join(f"{key} = {'default' if value is None else value}" for key, value in candidate.items())
