"""Bursts: images that show one occasion, and so count as one observation (docs/inference.md, "Bursts")."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.annotations.table import earlier_repeats
from everylabel.hierarchy.graph import Indices
from everylabel.inference.tables import indicator

MAX_FRAMES = 64  # work grows with the square of a burst's length, so a longer one is cut into runs


class Bursts:
    """A partition of the images. An image that stands alone is a burst of one frame."""

    def __init__(self, numbers: NDArray[Any]):
        """Frames of one burst have the same entry in `numbers`."""
        order = np.argsort(numbers, kind="stable")
        is_first = earlier_repeats(numbers[order]) % MAX_FRAMES == 0
        self._frames, self._starts = order, np.append(np.flatnonzero(is_first), len(order))
        self.of_image: Indices = np.empty(len(order), np.int64)
        self.of_image[order] = np.cumsum(is_first) - 1
        self.lengths: Indices = np.diff(self._starts)
        self.weights = (1 / self.lengths[self.of_image]).astype(np.float32)  # per image; a burst's sum to 1

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def has_several_frames(self) -> bool:
        return len(self) < len(self.of_image)

    def frames(self, bursts: Indices) -> Indices:
        """The images of these bursts, burst by burst."""
        lengths = self.lengths[bursts]
        offsets = np.repeat(self._starts[bursts] - (lengths.cumsum() - lengths), lengths)
        return self._frames[offsets + np.arange(lengths.sum())]

    def other_frames(self, rows: Indices) -> Indices:
        """The images that are not among `rows`, but share a burst with one of them."""
        return np.setdiff1d(self.frames(np.unique(self.of_image[rows])), rows)

    def chunks(self, bursts: Indices, size: int) -> Iterator[Indices]:
        """The images of these bursts, about `size` at a time. No burst is split."""
        chunk_of_burst = (self.lengths[bursts].cumsum() - 1) // size
        for own in np.split(bursts, 1 + np.flatnonzero(np.diff(chunk_of_burst))):
            yield self.frames(own)

    def within(self, rows: Indices) -> sparse.csr_array:
        """Rows × rows, for whole bursts: replaces each frame's values by their mean over its burst."""
        _, burst, lengths = np.unique(self.of_image[rows], return_inverse=True, return_counts=True)
        members = indicator(burst, len(lengths))
        return sparse.csr_array((members * (1 / lengths).astype(np.float32)) @ members.T)
