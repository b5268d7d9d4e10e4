"""From annotations, features and suggestions to a `Posterior`. docs/inference.md describes the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from everylabel.annotations.majority import majority
from everylabel.annotations.suggestions import Suggestions
from everylabel.annotations.table import Annotations
from everylabel.common.messages import InputError
from everylabel.features.projection import Features, Projection, check_features, evened_rows
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import priors
from everylabel.inference.annotators import with_annotators
from everylabel.inference.bursts import Bursts
from everylabel.inference.classifier import directions
from everylabel.inference.cross_fitting import cross_fit
from everylabel.inference.identity import content_numbers, shuffled, without_copies
from everylabel.inference.neighbours import find_bursts
from everylabel.inference.posterior import Posterior
from everylabel.inference.problem import Problem
from everylabel.inference.unlisted import with_unlisted

LISTED_LEAVES = 16  # per image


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
