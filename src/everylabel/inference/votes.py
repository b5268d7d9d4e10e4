"""Annotations in the form that the inference reads: sorted by image, with equal ones joined."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.annotations.table import Annotations
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.bursts import Bursts
from everylabel.inference.tables import Vector

_MOST_VOTES = 2.5  # times the median image's. One image with very many must not decide what is learned of the others.


@dataclass(frozen=True)
class Votes:
    """An entry is what one annotator says of one image, `count` times. An image without annotations has the root."""

    image: Indices
    label: Indices
    annotator: Indices  # anonymous annotations are one annotator's
    is_trusted: NDArray[np.bool_]
    count: Vector
    weight: Vector  # in what is learned, where an annotator's labels on one burst count as one together
    is_finest: NDArray[np.bool_]  # whether no other label of its image lies beneath it

    @classmethod
    def of(cls, tree: Hierarchy, annotations: Annotations, bursts: Bursts) -> Votes:
        annotator = np.zeros(len(annotations), np.int64) if annotations.annotator is None else annotations.annotator
        given = np.column_stack([annotations.image, annotations.label, annotator, annotations.is_trusted])
        unlabelled = np.outer(np.flatnonzero(annotations.per_image == 0), [1, 0, 0, 0])
        entries = np.concatenate([given, unlabelled])
        keys = np.ravel_multi_index(tuple(entries.T), entries.max(axis=0) + 1)
        _, first, count = np.unique(keys, return_index=True, return_counts=True)
        image, label, annotator, is_trusted = entries[first].T

        people = annotator.max() + 1
        on_frame = _totals(image * people + annotator, count)
        frames = _totals((bursts.of_image[image] * people + annotator) * 2 + (label > 0), count / on_frame)
        weight = count / frames * np.minimum(1, _MOST_VOTES * np.median(on_frame) / on_frame)

        said = sparse.csr_array((count, (image, label)), shape=(annotations.image_count, len(tree)))
        is_finest = (said @ tree.ancestors)[image, label] == said[image, label]
        count, weight = count.astype(np.float32), weight.astype(np.float32)
        return cls(image, label, annotator, is_trusted > 0, count, weight, is_finest)

    def span(self, images: slice) -> slice:
        """The entries of these images."""
        return slice(*np.searchsorted(self.image, [images.start, images.stop]))

    def of_images(self, images: slice) -> Votes:
        """These images are numbered from 0."""
        parts = {field.name: getattr(self, field.name)[self.span(images)] for field in fields(self)}
        return Votes(**parts | {"image": parts["image"] - images.start})


def discount(votes: Vector, correlation: float) -> Vector:
    """w(n) of equation 8, as a column: n votes that err together are worth n · w(n) independent ones."""
    return (1 / (1 + np.maximum(votes - 1, 0) * correlation)).astype(np.float32)[:, None]


def _totals(keys: Indices, values: Vector) -> Vector:
    """For each entry, the sum of the values that have its key."""
    position = np.unique(keys, return_inverse=True)[1]
    return np.bincount(position, values)[position]
