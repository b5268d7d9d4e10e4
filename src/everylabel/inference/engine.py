"""From annotations, features and suggestions to a `Posterior`. docs/inference.md describes the model.

Images are known by their features, and leaves by their labels, so that order, names and copies do not matter.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from everylabel.annotations.majority import majority
from everylabel.annotations.suggestions import Suggestions
from everylabel.annotations.table import Annotations, earlier_repeats
from everylabel.common.messages import InputError
from everylabel.features.image_set import check_features
from everylabel.features.projection import Features, Projection, evened_rows
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import priors
from everylabel.inference.bursts import Bursts
from everylabel.inference.classifier import directions
from everylabel.inference.cross_fitting import cross_fit
from everylabel.inference.neighbours import find_bursts
from everylabel.inference.posterior import Posterior, with_annotators
from everylabel.inference.problem import Problem
from everylabel.inference.unlisted import with_unlisted

LISTED_LEAVES = 16  # per image
_CHUNK = 8192
_LARGE, _IMAGES_OF_EACH_LABEL = 12_000, 8


def infer(
    tree: Hierarchy,
    annotations: Annotations | ArrayLike,
    features: ArrayLike | None = None,
    *,
    bursts: ArrayLike | None = None,
    suggestions: Sequence[Suggestions] = (),
    complete_list: bool = True,
    reserved: ArrayLike = (),
    projected: bool = False,
    seed: int = 0,
    listed: int = LISTED_LEAVES,
) -> Posterior:
    """The probabilities of each image's likeliest leaves.

    Args:
        tree: The hierarchy of the classes.
        annotations: The labels, or a node index per image. They may be of any rank, and some of them wrong.
        features: Embeddings of any scale and width, with a row per image.
        bursts: A number per image, which the frames of a burst share. Among the images with a negative one, or among
            all if there are no `bursts`, near copies are sought.
        suggestions: What machines say about the images.
        complete_list: Whether every image shows a leaf. If not, a coarse label may mean something unlisted.
        reserved: Leaves that only a label can give to an image.
        projected: Whether the features come from a `Projection` already.
        seed: It decides the folds.
        listed: How many leaves to give for each image.
    """
    all_annotations = annotations = Annotations.of(tree, annotations)
    count = annotations.image_count
    numbers = np.full(count, -1) if bursts is None else np.asarray(bursts)
    if numbers.shape != (count,) or numbers.dtype.kind not in "iu":
        raise InputError(f"`bursts` must hold a whole number for each of the {count:,} images.")
    if any(own.scores.shape[0] != count for own in suggestions):
        raise InputError(f"Suggestions must have a row for each of the {count:,} images.")

    matrix = None if features is None else check_features(features)
    if matrix is not None and len(matrix) != count:
        raise InputError(f"There are {len(matrix):,} rows of features for {count:,} labels. Give one per image.")
    identities = np.zeros(count, np.int64) if matrix is None else content_numbers(matrix)
    if not identities.any():  # features that are all alike say nothing
        matrix, identities = None, np.arange(count)

    originals, original_of = without_copies(annotations, identities, numbers, suggestions)
    if len(originals) < count and matrix is not None:
        annotations, suggestions = annotations.of_images(originals), [own.of_images(originals) for own in suggestions]
        matrix, identities, numbers = matrix[originals], identities[originals], numbers[originals]
    given = majority(tree, annotations)
    points = matrix if projected or matrix is None else _project(tree, matrix, given, identities)
    found_bursts, rng = find_bursts(points, identities, numbers, given), np.random.default_rng(seed)
    order = shuffled(identities, found_bursts, given, rng)
    partition = Bursts(np.cumsum(np.diff(found_bursts[order], prepend=-1) != 0))
    points = None if points is None else directions(points[:, : priors.DIMENSIONS][order], priors.DIMENSIONS)
    said = {own.source: scores for own in suggestions if (scores := own.of_images(order).by_node(tree)).sum() > 0}
    closed = tree.check_indices(reserved)
    problem = Problem(tree, annotations.of_images(order), given[order], points, partition, said, closed, rng)

    posterior = cross_fit(problem, min(listed, len(tree.leaves)), rng)
    if points is not None and not complete_list:
        posterior = with_unlisted(tree, posterior, points, partition)
    return with_annotators(tree, all_annotations, posterior.of_images(np.argsort(order)[original_of]))


def refine_labels(tree: Hierarchy, features: ArrayLike, labels: ArrayLike, seed: int = 0) -> Posterior:
    """`infer` for one node index per image."""
    return infer(tree, labels, features, seed=seed)


def _project(tree: Hierarchy, features: NDArray[Any], given: Indices, identities: Indices) -> Features:
    distinct = np.unique(identities, return_index=True)[1]
    sample = np.random.default_rng(0).permutation(distinct)
    return Projection.fit(features[sample[evened_rows(tree, given[sample])]], priors.DIMENSIONS)(features)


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
        burst_places[np.unique(bursts[order[earlier_repeats(given[order]) < _IMAGES_OF_EACH_LABEL]])] -= len(places)
    return np.lexsort((places, bursts, burst_places[bursts]))
