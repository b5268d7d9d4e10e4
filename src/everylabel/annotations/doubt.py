"""Which images are most worth another vote."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.table import Indices, Matrix


def doubt(probabilities: NDArray[Any], evidence: NDArray[Any]) -> NDArray[np.float64]:
    """The share that is not on the likeliest class, over the evidence behind it: a tie of many votes stays a tie."""
    return (1 - probabilities.max(axis=1)) / evidence


def share_out(probabilities: Matrix, evidence: NDArray[Any], annotations: int) -> Indices:
    """The rows to ask about, by `doubt`. A row can come several times, each time with less to gain."""
    further = np.arange(2 + 2 * annotations // len(evidence))
    gains = doubt(probabilities, evidence + further[:, None]).T
    return np.argpartition(-gains.ravel(), annotations)[:annotations] // len(further)
