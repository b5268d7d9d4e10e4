"""Who gave which label to which image."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from everylabel.common.messages import InputError, suggest

if TYPE_CHECKING:
    from everylabel.hierarchy import Hierarchy

Indices = NDArray[np.int64]
Matrix = NDArray[np.float64]

UNNAMED = "(unnamed)"


@dataclass(frozen=True)
class Annotations:
    """`image`, `label` and `annotator` have an entry per annotation. An image may have none, one or many.

    A label is a position in `classes`, which are a hierarchy's nodes, or the classes of flat votes.
    """

    image_count: int
    classes: list[str]
    image: Indices
    label: Indices
    annotator: Indices | None = None  # None where the data names nobody
    annotators: list[str] = field(default_factory=list)
    trusted: tuple[str, ...] = ()  # the experts among them

    def __len__(self) -> int:
        return len(self.image)

    @classmethod
    def of(cls, tree: Hierarchy, labels: Annotations | ArrayLike) -> Annotations:
        """From a node index per image, or from annotations whose classes are nodes of `tree`."""
        if isinstance(labels, Annotations):
            return replace(labels, classes=tree.nodes, label=tree.index(labels.classes)[labels.label])
        nodes = tree.check_indices(labels)
        return cls(len(nodes), tree.nodes, np.arange(len(nodes)), nodes)

    @classmethod
    def from_counts(cls, counts: NDArray[Any], classes: list[str]) -> Annotations:
        image, label = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), len(classes))
        return cls(len(counts), classes, image, label)

    @cached_property
    def counts(self) -> Indices:
        """Images × classes."""
        cells = np.bincount(self.image * len(self.classes) + self.label, minlength=self.image_count * len(self.classes))
        return cells.reshape(self.image_count, len(self.classes))

    @property
    def per_image(self) -> Indices:
        return np.bincount(self.image, minlength=self.image_count)

    @property
    def is_trusted(self) -> NDArray[np.bool_]:
        """Per annotation, whether an expert gave it."""
        if self.annotator is None:
            return np.zeros(len(self), bool)
        return np.isin(self.annotators, self.trusted)[self.annotator]

    def lacks(self, labels: Indices) -> NDArray[np.bool_]:
        """Per image, whether it has annotations, and none of them is its entry in `labels`."""
        agreeing = np.bincount(self.image[self.label == labels[self.image]], minlength=self.image_count)
        return np.asarray((self.per_image > 0) & (agreeing == 0))

    def select(self, kept: NDArray[Any]) -> Annotations:
        """Some of the annotations, on the same images."""
        annotator = None if self.annotator is None else self.annotator[kept]
        return replace(self, image=self.image[kept], label=self.label[kept], annotator=annotator)

    def of_images(self, rows: NDArray[Any]) -> Annotations:
        """The annotations of these images, which are numbered anew."""
        rows, numbers = np.arange(self.image_count)[rows], np.full(self.image_count, -1)
        numbers[rows] = np.arange(len(rows))
        kept = self.select(numbers[self.image] >= 0)
        return replace(kept, image_count=len(rows), image=numbers[kept.image])

    def trusting(self, names: Iterable[str]) -> Annotations:
        """The same annotations, with these annotators as experts too. Letter case does not matter."""
        known = {name.casefold(): name for name in self.annotators}
        for name in (names := list(names)):
            if name.strip().casefold() not in known:
                hint = suggest(name, self.annotators) if known else ' No column "annotator" names anybody.'
                raise InputError(f'--trust: there is no annotator "{name}".{hint}')
        return replace(self, trusted=(*self.trusted, *(known[name.strip().casefold()] for name in names)))

    def extended(self, image: ArrayLike, label: ArrayLike, names: Sequence[str]) -> Annotations:
        """With further annotations, each by the annotator of that name."""
        earlier = [UNNAMED] * bool(len(self)) if self.annotator is None else self.annotators
        numbers = {name: number for number, name in enumerate(dict.fromkeys([*earlier, *names]))}
        annotator = np.zeros(len(self), np.int64) if self.annotator is None else self.annotator
        return replace(
            self,
            image=np.append(self.image, image).astype(np.int64),
            label=np.append(self.label, label).astype(np.int64),
            annotator=np.append(annotator, [numbers[name] for name in names]).astype(np.int64),
            annotators=list(numbers),
        )


def earlier_repeats(ids: Indices) -> Indices:
    """Per entry, how often its id has come before. For [5, 7, 5, 5] that is [0, 0, 1, 2]."""
    order = np.argsort(ids, kind="stable")
    repeats = np.empty(len(ids), np.int64)
    repeats[order] = np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])
    return repeats


def shares(counts: NDArray[Any]) -> Matrix:
    """Rows that sum to 1. A row without votes is uniform."""
    totals = counts.sum(axis=1, keepdims=True)
    return np.divide(counts, totals, out=np.full(counts.shape, 1 / counts.shape[1]), where=totals > 0)
