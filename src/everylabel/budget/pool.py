"""All that a strategy is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from everylabel.annotations.table import Annotations, Indices, shares
from everylabel.features.projection import Features

if TYPE_CHECKING:
    from everylabel.hierarchy import Hierarchy
    from everylabel.inference.posterior import Posterior


class RuleViolation(Exception):
    """A strategy broke a rule. The message completes the sentence "The strategy ..."."""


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
    def from_counts(cls, counts: NDArray[Any]) -> Labels:
        """Normalises each row, and drops the images whose row is empty."""
        return cls(shares(counts), counts.sum(axis=1) > 0)


@dataclass(eq=False)
class _Pool:
    """The images to label, under the ids 0 to `size` - 1, whose order says nothing about them."""

    features: Features
    rng: np.random.Generator
    # Closures, so that no attribute leads to the ledger or the true labels.
    _buy: Callable[[ArrayLike, Any], tuple[Indices, ...]]
    _affordable: Callable[[bool], int]

    @property
    def size(self) -> int:
        return len(self.features)


@dataclass(eq=False)
class Pool(_Pool):
    """The pool of repeated votes. A strategy is called once, and returns `Labels`."""

    _embedding: Callable[[], Features]
    is_validation: NDArray[np.bool_]
    classes: int

    def __post_init__(self) -> None:
        self.counts = np.zeros((self.size, self.classes), np.int64)  # of the answers so far
        self._answers: list[tuple[Indices, ...]] = [(np.empty(0, np.int64),) * 3]

    @property
    def embedding(self) -> Features:
        """The features as `predict_out_of_sample` takes them."""
        return self._embedding()

    def affordable(self, *, with_proposal: bool = False) -> int:
        """How many more annotations of this kind the budget allows."""
        return self._affordable(with_proposal)

    def ask(self, ids: ArrayLike, proposals: ArrayLike | None = None) -> Indices:
        """A class for each id, which may repeat. An annotator who is shown a proposal is cheaper, and biased."""
        answer = self._buy(ids, proposals)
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


@dataclass(eq=False)
class PricedPool(_Pool):
    """The pool of priced questions. A strategy is called once per round, and no image has a label at first."""

    tree: Hierarchy
    coarse_depth: int
    coarse_price: float
    posterior: Posterior  # what the shared learner made of the answers of earlier rounds
    has_names: bool  # whether the learner has the class names, so that `posterior` says something before any answer

    def __post_init__(self) -> None:
        self.labels = np.zeros(self.size, np.int64)  # per id, the most precise answer so far, or the root
        self.asked_coarsely, self.asked_precisely = np.zeros((2, self.size), bool)

    def affordable(self, *, coarse: bool = False) -> int:
        """How many more questions of this kind the round allows. What is left over carries on to the next."""
        return self._affordable(coarse)

    def ask(self, ids: ArrayLike, *, coarse: bool = False) -> Indices:
        """A node for each id."""
        ids, nodes = self._buy(ids, coarse)
        (self.asked_coarsely if coarse else self.asked_precisely)[ids] = True
        self.labels[ids] = nodes
        return nodes

    @property
    def is_settled(self) -> NDArray[np.bool_]:
        """Per id, whether no question could tell more."""
        return self.asked_precisely | (np.diff(self.tree.leaves_under.indptr)[self.labels] == 1)
