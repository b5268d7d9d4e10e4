"""The simulated annotator. An answer depends only on the seed, the image, and how often it was asked about before."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.table import Annotations, Indices

CERTAIN_ACCEPTANCE = 0.99  # of a proposal on which all votes agree


class Oracle:
    """Draws one of an image's recorded votes, which is a draw from its soft label that also has an annotator."""

    def __init__(self, votes: Annotations, acceptance: float = 0):
        self.votes = votes.select(np.lexsort((votes.label, votes.image)))
        self.acceptance, self.counts = acceptance, votes.counts
        self.totals = self.counts.sum(axis=1)
        self.starts = np.cumsum(self.counts).reshape(self.counts.shape) - self.counts  # of each image and class

    def answer(
        self, seed: int, images: Indices, draws: Indices, proposals: Indices | None = None
    ) -> tuple[Indices, Indices]:
        """Labels, and their annotators: -1 where unknown. `draws` number the questions about each image, from 0."""
        unknown = np.full(len(images), -1)
        if proposals is not None:
            return self._accept_or_refuse(seed, images, draws, proposals), unknown
        vote = self.starts[images, 0] + (keyed_uniform(seed, images, draws, 0) * self.totals[images]).astype(int)
        return self.votes.label[vote], unknown if self.votes.annotator is None else self.votes.annotator[vote]

    def _accept_or_refuse(self, seed: int, images: Indices, draws: Indices, proposals: Indices) -> Indices:
        agreeing, totals = self.counts[images, proposals], self.totals[images]
        chance = self.acceptance + (CERTAIN_ACCEPTANCE - self.acceptance) * agreeing / totals
        refused = np.flatnonzero((keyed_uniform(seed, images, draws, 1) >= chance) & (agreeing < totals))
        others = (totals - agreeing)[refused]
        vote = self.starts[images[refused], 0] + (keyed_uniform(seed, images, draws, 0)[refused] * others).astype(int)
        vote += np.where(vote >= self.starts[images, proposals][refused], agreeing[refused], 0)  # past the proposal's
        labels = proposals.copy()
        labels[refused] = self.votes.label[vote]
        return labels


def keyed_uniform(*keys: Any) -> NDArray[np.float64]:
    """A number in [0, 1) per combination of keys: SplitMix64, fed one key after the other."""
    state = np.zeros(1, np.uint64)
    for key in keys:
        state = state + np.asarray(key).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
        state ^= state >> 31
    return (state >> 11) / 2.0**53
