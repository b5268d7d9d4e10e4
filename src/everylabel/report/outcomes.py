"""What a model said about images that it had not seen, beside their labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.hierarchy.graph import Indices

ON_TEST, IN_FOLDS = "test images", "held-out precise labels"


@dataclass(frozen=True)
class Outcomes:
    labels: Indices  # nodes, of any rank
    predicted: Indices  # nodes: the likeliest leaf of each
    # For precisely labelled images, or a random sample of them:
    confidence: NDArray[Any]  # the calibrated probability of the likeliest leaf
    is_right: NDArray[np.bool_]
