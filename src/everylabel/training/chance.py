"""Tells a run that has learned nothing, from its own training labels alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.common.log import log

DIVERGED, AT_CHANCE = {"failure": "diverged"}, {"failure": "at_chance"}
_STANDARD_ERRORS = 2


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
