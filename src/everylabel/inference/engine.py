"""From features and labels to a `Posterior`: a rehearsal that tests the features, and then the inference itself."""

from dataclasses import replace
from math import ceil, inf, sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from everylabel.annotations.majority import majority
from everylabel.annotations.table import Annotations
from everylabel.common.errors import InputError
from everylabel.features.projection import Features, Projection, check_features
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.beliefs import Beliefs, Checks
from everylabel.inference.posterior import Posterior

REHEARSAL_ROUNDS = 8
ROUNDS = 14
HIDDEN_SHARE = 0.2
_COMMITTED_ROUNDS = 3
_HARMLESS_LOSS = 0.005  # nats per hidden label
_CHECK_ROWS, _CHECK_CELLS = (256, 3000), 2**23


def infer(tree: Hierarchy, annotations: Annotations, features: ArrayLike | None = None, *, seed: int = 0) -> Posterior:
    annotations = Annotations.of(tree, annotations)
    given = majority(tree, annotations)
    found = refine_labels(tree, np.ones((len(given), 1)) if features is None else features, given, seed)
    wrong = 1 - found.node_masses(tree)[annotations.image, annotations.label]
    who = np.zeros(len(wrong), int) if annotations.annotator is None else annotations.annotator
    counts = np.bincount(who, minlength=len(annotations.annotators)) + 1e-9
    skills, cautions = (
        np.bincount(who, own, len(counts)) / counts for own in (1 - wrong, ~tree.is_leaf[annotations.label])
    )
    cells = found.columns[annotations.image, 0], annotations.label
    confusions = sparse.csr_array((wrong * (wrong > 0.5), cells), shape=(len(tree.leaves), len(tree)))
    return replace(found, skills=skills, cautions=cautions, confusions=confusions)


def refine_labels(tree: Hierarchy, features: ArrayLike, labels: ArrayLike, seed: int = 0) -> Posterior:
    """Soft leaf labels for `labels`, which are node indices of any precision, some of them perhaps wrong.

    `features` are embeddings of any scale and width, with a row per label.
    """
    features, labels = check_features(features), tree.check_indices(labels)
    if len(features) != len(labels):
        raise InputError(f"There are {len(features):,} rows of features for {len(labels):,} labels. Give one each.")
    points = Projection.fit(features)(features)
    points -= points.mean(axis=0, dtype=np.float64)
    rng = np.random.default_rng(seed)
    # The root agrees with any prediction, so it cannot show how good the features are.
    telling = rng.permutation(np.flatnonzero(labels))
    checked = telling[: np.clip(_CHECK_CELLS // len(tree.leaves), *_CHECK_ROWS)]

    sharpness, commits = _rehearse(tree, points, labels, checked[: ceil(HIDDEN_SHARE * len(telling))], rng)
    beliefs = Beliefs(tree, points, labels, Checks(checked, labels[checked], sharpness), rng)
    if commits:
        beliefs.improve(REHEARSAL_ROUNDS, "Refining the labels")
        beliefs.commit()
    beliefs.improve(ROUNDS, "Refining the labels")
    return replace(beliefs.conclude(), given=labels)


def _rehearse(
    tree: Hierarchy, points: Features, labels: Indices, hidden: Indices, rng: np.random.Generator
) -> tuple[float, bool]:
    """How sharply the features predict labels that the inference has never seen, and whether committing is safe.

    Labels that it has seen flatter the features: each draws similar images to its leaf, which then vouch for it.
    """
    shown = labels.copy()
    shown[hidden] = 0
    beliefs = Beliefs(tree, points, shown, Checks(hidden, labels[hidden], inf), rng)
    beliefs.improve(REHEARSAL_ROUNDS, "Testing the features")
    # Images that are shared between two leaves make the gap between those look like variation within them. Whitening
    # then removes the gap, and they stay shared however clear it is. Committing to the likelier leaf breaks the circle.
    sharpness, before = beliefs.trust.sharpness, beliefs.log_likelihoods()
    beliefs.commit()
    if len(hidden) > 1 and (beliefs.log_likelihoods() - before).mean() > -_HARMLESS_LOSS:
        beliefs.improve(_COMMITTED_ROUNDS, "Testing the features")  # the gap takes a few rounds to open
        gains = beliefs.log_likelihoods() - before
        if gains.mean() - gains.std() / sqrt(len(gains)) > -_HARMLESS_LOSS:
            return beliefs.trust.sharpness, True
    return sharpness, False
