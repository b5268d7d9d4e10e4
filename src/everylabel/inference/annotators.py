"""What a finished inference says about the annotations and those who gave them. Nothing here bears on a probability."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from everylabel.annotations.table import Annotations
from everylabel.hierarchy.graph import Hierarchy
from everylabel.inference import priors
from everylabel.inference.posterior import Posterior

_LIKELIEST_LEAVES = 12  # the others add next to nothing to the counts of mistakes
_USUAL_ERRORS = 0.15  # in one more, imagined label
_COARSE_TEST = 0.05  # a coarse label risks less than a precise one, so being right with it proves less


def with_annotators(tree: Hierarchy, annotations: Annotations, found: Posterior) -> Posterior:
    """A burst counts once."""
    image, label = annotations.image, annotations.label
    who = np.zeros_like(image) if annotations.annotator is None else annotations.annotator
    people, weights = max(1, len(annotations.annotators)), 1 / np.bincount(found.bursts)[found.bursts[image]]

    columns = found.columns[image, :_LIKELIEST_LEAVES]
    labels = label.repeat(columns.shape[1])
    is_outside = ~tree.covers(labels, tree.leaf_nodes[columns.ravel()]).reshape(columns.shape)
    mistakes = found.probabilities[image, :_LIKELIEST_LEAVES] * is_outside * weights[:, None]
    confusions = sparse.csr_array((mistakes.ravel(), (columns.ravel(), labels)), shape=(len(tree.leaves), len(tree)))
    confusions.eliminate_zeros()

    is_precise = tree.is_leaf[label]
    wrong = np.bincount(who, mistakes.sum(axis=1), people)
    tested = np.bincount(who, weights * np.where(is_precise, 1, _COARSE_TEST * (label > 0)), people)
    usual = min(1, (wrong.sum() + _USUAL_ERRORS) / (tested.sum() + 1))
    return replace(
        found,
        wrong_rate=float(wrong.sum() / max(1, weights.sum())),
        skills=(1 - (wrong + priors.SKILL_LABELS * usual) / (tested + priors.SKILL_LABELS)).clip(0),
        cautions=np.bincount(who, ~is_precise, people) / np.bincount(who, minlength=people).clip(1),
        confusions=confusions,
    )
