"""What the inference has to say about each image."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from everylabel.hierarchy.graph import Indices


@dataclass(frozen=True)
class Refinement:
    columns: Indices
    """Images × k: the likeliest leaves, best first, as positions in `tree.leaves`."""

    probabilities: NDArray[np.float32]
    """Images × k. A row sums to less than 1 where mass is spread too thinly to list."""

    wrong: NDArray[np.float32]
    """Per image, the probability that its leaf is not under its given label."""

    wrong_rate: float
    """The estimated share of wrong labels."""

    sizes: NDArray[np.float64]
    """The estimated number of images of each leaf."""

    overlap: float
    """The estimated share of images that the features alone would put into another leaf."""

    @property
    def flagged(self) -> NDArray[np.bool_]:
        """The labels that are more likely wrong than right."""
        return self.wrong > 0.5
