"""A dataset's recorded votes: their file, the slices of its folds, and the simulated annotator who draws from them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.table import Annotations, Indices
from everylabel.training.predictions import read_arrays, write_arrays

FORMAT_VERSION = 1
FOLDS = 5  # as in the datasets of Schmarje et al., numbered from 1
DEVELOPMENT = 0  # this slice keeps to folds 1 and 2, on which slices 1 to 3 never test
CERTAIN_ACCEPTANCE = 0.99  # of a proposal on which all votes agree


def write_votes(path: Path, votes: Annotations, folds: Indices) -> None:
    columns = {"image": votes.image, "label": votes.label, "annotator": votes.annotator, "folds": folds}
    header = {"version": FORMAT_VERSION, "classes": votes.classes, "annotators": len(votes.annotators)}
    write_arrays(path, header, {key: own for key, own in columns.items() if own is not None})


def read_votes(path: Path) -> tuple[Annotations, Indices]:
    """The votes, and each image's fold. Annotators' names are not stored."""
    header, arrays = read_arrays(path, FORMAT_VERSION)
    folds, names = arrays["folds"], [str(number) for number in range(header["annotators"])]
    votes = Annotations(len(folds), header["classes"], arrays["image"], arrays["label"], arrays.get("annotator"), names)
    return votes, folds


@dataclass(frozen=True)
class Slice:
    """Which rows of the dataset train, validate and test, in ascending order."""

    pool: Indices  # for training or validation: what a strategy labels
    is_validation: np.ndarray  # per row of the pool
    test: Indices


def tested_fold(number: int) -> int:
    return (number + 1) % FOLDS + 1


def take_slice(folds: Indices, number: int) -> Slice:
    is_test = folds == tested_fold(number)
    pool = np.flatnonzero(folds == 1 if number == DEVELOPMENT else ~is_test)
    is_validation = (folds[pool] == number % FOLDS + 1) & (number != DEVELOPMENT)
    return Slice(pool, is_validation, np.flatnonzero(is_test))


class Oracle:
    """Draws one of an image's recorded votes, which is a draw from its soft label that also has an annotator.

    An answer depends only on the seed, the image, and how often it was asked about before.
    """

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
