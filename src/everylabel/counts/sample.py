"""Which images an audit asks about, and which of its answers form a random sample.

Each image has a random number, its lot, which it keeps for good. All else follows from the lots and one threshold, so
the sample stays random when it is extended, and when images are added or removed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.hierarchy.graph import Indices

MOST_FRAMES = 10  # that are asked about in one burst


@dataclass(frozen=True)
class Lottery:
    """A unit is what is drawn whole: a burst, or an image that is in none."""

    unit_of: Indices  # per image, numbered from 0 without gaps
    lots: NDArray[np.float64]  # per image, uniform from 0 to 1

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.unit_of)

    @cached_property
    def unit_lots(self) -> NDArray[np.float64]:
        """The lowest lot of its frames, made uniform again, so that a long burst is no likelier than a short one."""
        lowest = pd.Series(self.lots).groupby(self.unit_of).min().to_numpy()
        return np.asarray(-np.expm1(self.sizes * np.log1p(-lowest)))

    def threshold_for(self, count: int) -> float:
        """One that draws this many units, or all."""
        ordered = np.append(np.sort(self.unit_lots), 1)
        return float(ordered[count - 1 : count + 1].mean()) if count < len(self.sizes) else 1.0

    def drawn(self, threshold: float) -> Indices:
        """The images to ask about. The units come in random order, and each one's frames in the order of the table."""
        rows = np.flatnonzero(self.unit_lots[self.unit_of] <= threshold)
        place_in_unit = pd.Series(self.lots[rows]).groupby(self.unit_of[rows]).rank(method="first").to_numpy()
        rows = rows[place_in_unit <= MOST_FRAMES]
        return rows[np.argsort(self.unit_lots[self.unit_of[rows]], kind="stable")]

    def probabilities(self, drawn: Indices) -> NDArray[np.float64]:
        """The chance that each of the drawn images had."""
        units = self.unit_of[drawn]
        return len(np.unique(units)) / len(self.sizes) * np.minimum(MOST_FRAMES / self.sizes[units], 1)


def unit_numbers(sequences: Indices) -> Indices:
    """`Lottery.unit_of` for the bursts that the user has named. Those that a fit finds may differ in the next."""
    return np.asarray(pd.factorize(sequences)[0], np.int64)


def reached(units: Indices, is_answered: NDArray[np.bool_]) -> int:
    """How many of the drawn images, from the first on, count as the sample. Both arrays have an entry for each.

    The start of a random order is a random sample. The answered images alone are not, since people skip the hard ones.
    The sample ends where answered units lead the others by most, so a stray answer far down the list adds no gaps.
    """
    is_complete = pd.Series(is_answered).groupby(units, sort=False).all()
    lead = np.append(0, np.cumsum(np.where(is_complete, 1, -1)))
    return int(np.isin(units, is_complete.index[: lead.argmax()]).sum())
