"""Knows images by their features and leaves by their labels, so that order, names and copies do not matter."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.suggestions import Suggestions
from everylabel.annotations.table import Annotations
from everylabel.hierarchy.graph import Indices

_CHUNK = 8192
_LARGE, _IMAGES_OF_EACH_LABEL = 12_000, 8


def content_numbers(features: NDArray[Any]) -> Indices:
    """Per image, the rank of its features along a fixed direction. Exact copies share one."""
    direction = np.random.default_rng(0).normal(size=features.shape[1])
    chunks = (features[start : start + _CHUNK] for start in range(0, len(features), _CHUNK))
    heights = np.concatenate([(chunk * direction).sum(axis=1) for chunk in chunks])  # BLAS would round by position
    return np.unique(heights, return_inverse=True)[1]


def without_copies(
    annotations: Annotations, identities: Indices, bursts: Indices, suggestions: Sequence[Suggestions]
) -> tuple[Indices, Indices]:
    """The images that are no copy of an earlier one, with the same features, burst, labels and suggestions. Also, for
    each image, its position among those."""
    if identities.max() + 1 == len(identities):
        return np.arange(len(identities)), np.arange(len(identities))
    rng, classes = np.random.default_rng(0), len(annotations.classes)
    who = 0 if annotations.annotator is None else annotations.annotator
    kinds, kind = np.unique(who * classes + annotations.label, return_inverse=True)
    checksums = [np.bincount(annotations.image, rng.integers(2**30, size=len(kinds))[kind], len(identities))]
    checksums += [own.scores @ rng.random(len(own.classes)) for own in suggestions]
    keys = np.column_stack([identities, bursts.clip(-1), *checksums])
    _, first, position = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[position.ravel()]


def shuffled(identities: Indices, bursts: Indices, given: Indices, rng: np.random.Generator) -> Indices:
    """The images in a random order that depends on their `identities` alone, with the frames of a burst together.

    Where only the first images of a large survey are learned from, those hold a few bursts of every label.
    """
    places = rng.permutation(identities.max() + 1)[identities]
    burst_places = np.full(bursts.max() + 1, len(places))
    np.minimum.at(burst_places, bursts, places)
    if len(places) > _LARGE:
        order = np.lexsort((burst_places[bursts], given))
        place_in_label = np.arange(len(order)) - np.searchsorted(given[order], given[order])
        burst_places[np.unique(bursts[order[place_in_label < _IMAGES_OF_EACH_LABEL]])] -= len(places)
    return np.lexsort((places, bursts, burst_places[bursts]))
