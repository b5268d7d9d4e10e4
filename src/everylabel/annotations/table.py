"""Votes on images, as every format with disputed labels provides them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Matrix = NDArray[np.float64]
FOLDS = 5


@dataclass(frozen=True)
class Votes:
    """`image`, `label` and `annotator` have an entry per vote. An image may have none."""

    image_count: int
    classes: list[str]
    image: Indices
    label: Indices
    annotator: Indices | None = None  # None where the data does not say who voted
    annotators: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.image)

    @cached_property
    def counts(self) -> Indices:
        """Images × classes."""
        cells = np.bincount(self.image * len(self.classes) + self.label, minlength=self.image_count * len(self.classes))
        return cells.reshape(self.image_count, len(self.classes))

    @classmethod
    def from_counts(cls, counts: NDArray[Any], classes: list[str]) -> Votes:
        image, label = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), len(classes))
        return cls(len(counts), classes, image, label)

    def select(self, kept: NDArray[Any]) -> Votes:
        """Some of the votes, on the same images."""
        annotator = None if self.annotator is None else self.annotator[kept]
        return replace(self, image=self.image[kept], label=self.label[kept], annotator=annotator)

    def anonymous(self) -> Votes:
        return replace(self, annotator=None, annotators=[])


def shares(counts: NDArray[Any]) -> Matrix:
    """Rows that sum to 1. A row without votes is uniform."""
    totals = counts.sum(axis=1, keepdims=True)
    return np.divide(counts, totals, out=np.full(counts.shape, 1 / counts.shape[1]), where=totals > 0)
