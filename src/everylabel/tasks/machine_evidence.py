"""The suggestions that a fit weighs: those of suggestions.csv, of the class names, and of the boxes."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from everylabel.annotations.suggestions import NAMES_SOURCE, Suggestions
from everylabel.common.errors import InputError
from everylabel.common.log import log
from everylabel.common.spreadsheet import name_key
from everylabel.features.names import name_scores
from everylabel.hierarchy.conventions import BLANK
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.labels import rules_out_a_leaf
from everylabel.survey import Survey
from everylabel.survey.sources import Sources
from everylabel.survey.suggestions import read_suggestions

METHOD = "refine"  # the only one that learns from suggestions
BOXES_SOURCE = "boxes"
_DETECTOR_RIGHT = 0.9  # a first guess, since the labels tell the inference how far to trust a source

# Names only have to say which class each cluster of features is, and scoring is the slowest part of a fit.
SCORED_PER_CLASS = 50
FEWEST_SCORED = 2000  # a short list may still have rare classes
MOST_SCORED = 20_000
LABELLED_SCORED = 1000  # beyond the sample; the weight of the names is learned from these


def require_method_for_names(method: str) -> None:
    if method != METHOD:
        raise InputError(
            f"{method} learns from labels alone, and cannot use --names. Give --method {METHOD}, or --no-names."
        )


def with_suggestions(sources: Sources, tree: Hierarchy, table: Survey, method: str) -> Survey:
    if method == METHOD:
        return replace(table, suggestions=read_suggestions(sources, tree, table))
    if sources.path("suggestions") or "suggestions" in (sources.frames or {}):
        log.warning(
            "warning: %s learns from labels alone, so the suggestions are not used. %s uses them.", method, METHOD
        )
    return table


def with_name_suggestions(
    tree: Hierarchy, table: Survey, digests: Sequence[bytes], model_name: str, cache: Path | None
) -> Survey:
    """`digests` are those of the table's photographs."""
    rows, paths = images_to_score(tree, table), table.samples.images.paths()
    if len(rows) < (count := (~table.is_test).sum()):
        log.info(f"The names are tried on a sample of {len(rows):,} of the {count:,} training images.")
    scores = name_scores(
        [paths[row] for row in rows], [digests[row] for row in rows], tree, model_name, cache, boxes=table.boxes
    )
    names = Suggestions.from_probabilities(NAMES_SOURCE, tree, np.exp(scores), rows, len(paths))
    return replace(table, suggestions=(*table.suggestions, names))


def with_box_suggestions(tree: Hierarchy, table: Survey) -> Survey:
    """A frame without a box is probably empty, and one with a box probably not, if the list has such a class."""
    is_blank = np.array([name_key(leaf) in BLANK for leaf in tree.leaves])
    if not (table.boxes and is_blank.sum() == 1):
        return table
    # The widest classes that do not hold "empty" stand for all others, each by its share of the leaves.
    blank = tree.leaf_nodes[is_blank][0]
    above = tree.ancestors[[blank]].indices
    others = np.setdiff1d(tree.children[above].indices, above)
    sizes = np.diff(tree.leaves_under.indptr)[others]
    by_outcome = [np.r_[empty, (1 - empty) * sizes / sizes.sum()] for empty in (_DETECTOR_RIGHT, 1 - _DETECTOR_RIGHT)]
    outcomes = np.c_[table.was_searched & ~table.has_box, table.has_box]
    scores = sparse.csr_array(outcomes.astype(np.float32)) @ sparse.csr_array(np.array(by_outcome, np.float32))
    detector = Suggestions(BOXES_SOURCE, [tree.nodes[node] for node in (blank, *others)], scores)
    return replace(table, suggestions=(*table.suggestions, detector))


def images_to_score(tree: Hierarchy, table: Survey) -> Indices:
    """A random sample of the training images, and further ones with a label, the precisely labelled first.

    The draw goes by the images' names, so a refit with more answers or images finds nearly all of it in the cache.
    """
    shuffled = np.argsort(_hashes(table.typed.image.tolist()), kind="stable")
    shuffled = shuffled[~table.is_test[shuffled]]
    size = int(np.clip(SCORED_PER_CLASS * len(tree.leaves), FEWEST_SCORED, MOST_SCORED))
    labelled = shuffled[rules_out_a_leaf(tree, table.samples.labels[shuffled])]
    labelled = labelled[np.argsort(~tree.is_leaf[table.samples.labels[labelled]], kind="stable")]
    return np.union1d(shuffled[:size], labelled[:LABELLED_SCORED])


def _hashes(names: list[str]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names), "<u8")
