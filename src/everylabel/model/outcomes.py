"""What a model said about images that it had not seen, beside their labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from everylabel.hierarchy.graph import Indices

ON_TEST, IN_FOLDS = "test images", "held-out precise labels"
_Z = 1.959964  # for 95%


@dataclass(frozen=True)
class Outcomes:
    labels: Indices  # nodes, of any rank
    predicted: Indices  # nodes: the likeliest leaf of each
    # For precisely labelled images, or a random sample of them:
    confidence: NDArray[Any]  # the calibrated probability of the likeliest leaf
    is_right: NDArray[np.bool_]


def wilson_interval(hits: ArrayLike, trials: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """At 95%, in percent; NaN without trials. SciPy's takes one count at a time, and there may be one per leaf."""
    right, count = np.asarray(hits, float), np.where(np.asarray(trials) > 0, trials, np.nan)
    centre, spread = right + _Z**2 / 2, _Z * np.sqrt(right * (count - right) / count + _Z**2 / 4)
    return (100 * (centre - spread) / (count + _Z**2)).clip(0), 100 * (centre + spread) / (count + _Z**2)
