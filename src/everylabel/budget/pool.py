"""All that a strategy is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from everylabel.annotations.table import Annotations, Indices, shares
from everylabel.features.projection import Features


@dataclass(frozen=True)
class Derived:
    """New training images, a row each: blends of the pool's, in features or in pixels as the fixed model needs."""

    sources: NDArray[Any]  # ids, as many columns as a blend has parts
    shares: NDArray[Any]  # of each source; rows sum to 1
    probabilities: NDArray[Any]
    weights: NDArray[Any] | None = None


@dataclass(frozen=True)
class Labels:
    """A row per id. Weights are relative, 1 by default; 0 drops an image."""

    probabilities: NDArray[Any]
    weights: NDArray[Any] | None = None
    derived: Derived | None = None

    @classmethod
    def from_counts(cls, counts: NDArray[Any]) -> "Labels":
        """Normalises each row, and drops the images whose row is empty."""
        return cls(shares(counts), counts.sum(axis=1) > 0)


@dataclass(frozen=True)
class OracleAccess:
    """Where a pool sends its questions."""

    buy: Callable[[ArrayLike, ArrayLike | None], tuple[Indices, Indices, Indices]]
    affordable: Callable[[bool], int]
    embedding: Callable[[], Features]


class Pool:
    """The images to label, under the ids 0 to `size` - 1, whose order says nothing about them."""

    def __init__(
        self,
        features: Features,
        is_validation: NDArray[Any],
        classes: int,
        rng: np.random.Generator,
        oracle: OracleAccess,
    ):
        self.features, self.is_validation, self.classes, self.rng = features, is_validation, classes, rng
        self.size = len(features)
        self.counts = np.zeros((self.size, classes), np.int64)  # of the answers so far
        self._oracle = oracle
        self._answers: list[tuple[Indices, ...]] = [(np.empty(0, np.int64),) * 3]

    @property
    def embedding(self) -> Features:
        """The features as `LeaveOneOut` takes them."""
        return self._oracle.embedding()

    def affordable(self, *, with_proposal: bool = False) -> int:
        """How many more annotations of this kind the budget allows."""
        return self._oracle.affordable(with_proposal)

    def ask(self, ids: ArrayLike, proposals: ArrayLike | None = None) -> Indices:
        """A class for each id, which may repeat. An annotator who is shown a proposal is cheaper, and biased."""
        answer = self._oracle.buy(ids, proposals)
        self._answers.append(answer)
        np.add.at(self.counts, answer[:2], 1)
        return answer[1].copy()

    def spread(self, annotations: int, images: int | None = None) -> Indices:
        """Ids that share this many annotations evenly among so many random images, by default all."""
        return np.resize(self.rng.permutation(self.size)[:images], annotations)

    def votes(self) -> Annotations:
        """The answers so far in the order given, with numbers for their annotators if all are known."""
        ids, labels, annotators = (np.concatenate(column) for column in zip(*self._answers, strict=True))
        classes = [str(number) for number in range(self.classes)]
        if not len(ids) or annotators.min() < 0:
            return Annotations(self.size, classes, ids, labels)
        return Annotations(
            self.size, classes, ids, labels, annotators, [str(own) for own in range(annotators.max() + 1)]
        )
