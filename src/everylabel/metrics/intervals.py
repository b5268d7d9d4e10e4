"""The confidence interval of a share."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Z_95 = 1.959964  # standard deviations, which hold 95% of a normal distribution


def wilson_interval(hits: ArrayLike, trials: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The 95% interval in percent, or NaN without trials. SciPy's takes one count at a time, and not one per leaf."""
    right, count = np.asarray(hits, float), np.where(np.asarray(trials) > 0, trials, np.nan)
    centre, spread = right + Z_95**2 / 2, Z_95 * np.sqrt(right * (count - right) / count + Z_95**2 / 4)
    return (100 * (centre - spread) / (count + Z_95**2)).clip(0), 100 * (centre + spread) / (count + Z_95**2)
