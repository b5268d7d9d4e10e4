"""A class whose labels all lie in one fold, which therefore knows nothing of it (docs/inference.md, "A lone label")."""

import numpy as np

from everylabel.inference import priors
from everylabel.inference.classifier import MEANS, SOURCES
from everylabel.inference.problem import Batch
from everylabel.inference.tables import Matrix


def with_nameless_clusters(batch: Batch, scores: Matrix) -> Matrix:
    """The fold cannot know which of its nameless clusters the class is, so the class takes the best for the image.

    `scores` is sources × images × classes.
    """
    problem = batch.problem
    if not len(rows := np.flatnonzero(problem.is_hidden_name(batch.given, batch.fold_of))):
        return scores
    named, groups = problem.class_of(batch.given[rows]), problem.groups_in_folds[batch.fold_of[rows]]
    is_alike = groups == groups[np.arange(len(rows)), named, None]
    best, swapped = np.where(is_alike, scores[SOURCES.index(MEANS), rows], -np.inf).argmax(axis=1), scores.copy()
    swapped[:, rows, named], swapped[:, rows, best] = scores[:, rows, best], scores[:, rows, named]
    return swapped


def with_rarities(batch: Batch, belief: Matrix, scores: Matrix) -> Matrix:
    """The class may have no other image. Its label then stands as far as the image resembles nothing."""
    problem = batch.problem
    rows = np.flatnonzero(problem.is_hidden_name(batch.given, batch.fold_of))
    likeness = scores[SOURCES.index(MEANS)].max(axis=1)
    # Among all images, that of a wrong label has any rank. That of a true rarity has a low one, by Beta(a, 1).
    ranks = (np.searchsorted(np.sort(likeness), likeness[rows]) + 0.5) / len(likeness)
    odds = priors.RARITY_RANK * ranks ** (priors.RARITY_RANK - 1)
    belief[rows] /= 1 + odds[:, None]
    belief[rows, problem.class_of(batch.given[rows])] += odds / (1 + odds)
    return belief
