"""The suggestions that a fit weighs: those of suggestions.csv, of the class names, and of the boxes."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from everylabel.annotations.suggestions import NAMES_SOURCE, Suggestions
from everylabel.common.messages import log
from everylabel.features.image_set import check_features
from everylabel.features.names import NameScorer, shared_scores
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Hierarchy, Indices, rules_out_a_leaf
from everylabel.hierarchy.labels import is_blank
from everylabel.model.options import METHOD
from everylabel.survey import Survey
from everylabel.survey.model_outputs import read_suggestions
from everylabel.survey.sources import Sources

BOXES_SOURCE = "boxes"
_DETECTOR_RIGHT = 0.9  # a first guess, since the labels tell the inference how far to trust a source

# Names only have to say which class each cluster of features is, and scoring is the slowest part of a fit.
SCORED_PER_CLASS = 50
FEWEST_SCORED = 2000  # a short list may still have rare classes
MOST_SCORED = 20_000
LABELLED_SCORED = 1000  # beyond the sample; the weight of the names is learned from these


def with_suggestions(sources: Sources, tree: Hierarchy, survey: Survey, method: str) -> Survey:
    if method == METHOD:
        return replace(survey, suggestions=read_suggestions(sources, tree, survey))
    if sources.path("suggestions") or "suggestions" in (sources.frames or {}):
        log.warning(
            "warning: %s learns from labels alone, so the suggestions are not used. %s uses them.", method, METHOD
        )
    return survey


def with_name_suggestions(
    tree: Hierarchy,
    survey: Survey,
    digests: Sequence[bytes],
    features: Features | None,
    model_name: str,
    cache: Path | None,
) -> Survey:
    """Adds how well each photograph matches each class's name.

    `digests` and `features` are those of the survey's photographs. Without `features`, the given ones count.
    """
    rows, paths = images_to_score(tree, survey), survey.images.paths()
    sample = [paths[row] for row in rows], [digests[row] for row in rows]
    scorer = NameScorer(*sample, tree, model_name, cache, boxes=survey.boxes, may_use_integers=True)
    features = check_features(survey.images.select(rows).given_features() if features is None else features[rows])
    probabilities, scored = shared_scores(features, scorer.scores)
    log.info(
        f"Of {(~survey.is_test).sum():,} training images, {scored:,} are compared with the class names, and "
        f"{len(rows) - scored:,} more get the scores of their look-alikes."
    )
    names = Suggestions.from_probabilities(NAMES_SOURCE, tree, probabilities, rows, len(paths))
    return replace(survey, suggestions=(*survey.suggestions, names))


def with_box_suggestions(tree: Hierarchy, survey: Survey) -> Survey:
    """Adds that a frame without a box is probably empty, and one with a box not, if the list has such a class."""
    blanks = tree.leaf_nodes[is_blank(tree, tree.leaf_nodes)]
    if not (survey.boxes and len(blanks) == 1):
        return survey
    # The widest classes that do not hold "empty" stand for all others, each by its share of the leaves.
    blank = blanks[0]
    above = tree.ancestors[[blank]].indices
    others = np.setdiff1d(tree.children[above].indices, above)
    sizes = np.diff(tree.leaves_under.indptr)[others]
    by_outcome = [np.r_[empty, (1 - empty) * sizes / sizes.sum()] for empty in (_DETECTOR_RIGHT, 1 - _DETECTOR_RIGHT)]
    outcomes = np.c_[survey.was_searched & ~survey.has_box, survey.has_box]
    scores = sparse.csr_array(outcomes.astype(np.float32)) @ sparse.csr_array(np.array(by_outcome, np.float32))
    detector = Suggestions(BOXES_SOURCE, [tree.nodes[node] for node in (blank, *others)], scores)
    return replace(survey, suggestions=(*survey.suggestions, detector))


def images_to_score(tree: Hierarchy, survey: Survey) -> Indices:
    """A random sample of the training images, and further ones with a label, the precisely labelled first.

    The draw goes by the images' names, so a refit with more answers or images finds nearly all of it in the cache.
    """
    hashes = b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in survey.names)
    shuffled = np.argsort(np.frombuffer(hashes, "<u8"), kind="stable")
    shuffled = shuffled[~survey.is_test[shuffled]]
    size = int(np.clip(SCORED_PER_CLASS * len(tree.leaves), FEWEST_SCORED, MOST_SCORED))
    labelled = shuffled[rules_out_a_leaf(tree, survey.labels[shuffled])]
    labelled = labelled[np.argsort(~tree.is_leaf[survey.labels[labelled]], kind="stable")]
    return pd.unique(np.append(shuffled[:size], labelled[:LABELLED_SCORED]))
