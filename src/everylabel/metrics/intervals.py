"""The confidence interval of a share."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z = 1.959964  # for 95%


def wilson_interval(hits: ArrayLike, trials: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """At 95%, in percent; NaN without trials. SciPy's takes one count at a time, and there may be one per leaf."""
    right, count = np.asarray(hits, float), np.where(np.asarray(trials) > 0, trials, np.nan)
    centre, spread = right + _Z**2 / 2, _Z * np.sqrt(right * (count - right) / count + _Z**2 / 4)
    return (100 * (centre - spread) / (count + _Z**2)).clip(0), 100 * (centre + spread) / (count + _Z**2)
