"""From annotations and features to a `Posterior`: a rehearsal that tests the features, and then the inference."""

from math import ceil, inf, sqrt

import numpy as np
from numpy.typing import ArrayLike

from everylabel.annotations.majority import majority
from everylabel.annotations.table import Annotations
from everylabel.common.errors import InputError
from everylabel.features.projection import Features, Projection, check_features
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.attenuation import least_sharpness
from everylabel.inference.ballots import Ballots
from everylabel.inference.class_prior import ClassPrior
from everylabel.inference.conclusion import conclude
from everylabel.inference.estimation import LISTED_LEAVES, Estimation
from everylabel.inference.posterior import Posterior

REHEARSAL_ROUNDS = 8
ROUNDS = 14
MAX_STRENGTH = 20  # of the prior that classes are equally large, where no features need it to keep clusters apart
HIDDEN_SHARE = 0.2
MOSTLY_PRECISE = 0.7  # with this share of images precisely labelled, leaving one out is test enough
_DOMINANT_FACTOR, _DOMINANT_IMAGES = 5, 50
_COMMITTED_ROUNDS = 3
_HARMLESS_LOSS, _STANDARD_ERRORS = 0.005, 2  # nats per hidden label, and by how much a loss must exceed that
_CHECKED_BALLOTS, _CHECKED_CELLS = (256, 3000), 2**22


def infer(
    tree: Hierarchy,
    annotations: Annotations | ArrayLike,
    features: ArrayLike | None = None,
    *,
    seed: int = 0,
    listed: int = LISTED_LEAVES,
) -> Posterior:
    """The `listed` likeliest leaves of each image. Annotations may be of any rank, and some of them wrong.

    `features` are embeddings of any scale and width, with a row per image.
    """
    annotations, rng = Annotations.of(tree, annotations), np.random.default_rng(seed)
    if not len(annotations):  # the root says the same
        annotations = Annotations.of(tree, np.zeros(annotations.image_count, np.int64))
    ballots, given = Ballots(tree, annotations), majority(tree, annotations)
    points = None if features is None else _points(tree, features, given)
    counts = np.bincount(ballots.label, ballots.count / ballots.per_image[ballots.image], len(tree)).astype(float)
    prior = ClassPrior(tree, counts, MAX_STRENGTH if points is None else inf)
    # The root agrees with any prediction, so it cannot show how good one is.
    telling = rng.permutation(np.unique(ballots.image[ballots.is_telling]))
    ballots_checked = np.clip(_CHECKED_CELLS // len(tree.leaves), *_CHECKED_BALLOTS) * (4 if points is None else 1)
    checked = telling[: 1 + np.searchsorted(np.diff(ballots.starts)[telling].cumsum(), ballots_checked)]

    least, most, commits = 0.0, inf, False
    if points is not None:
        if 2 * len(lone := np.flatnonzero((ballots.per_image == 1) & tree.is_leaf[given])) > len(telling):
            least = least_sharpness(points, lone, given[lone], rng)
        # One image of each label stays in sight.
        hidden = checked[~np.isin(checked, telling[::-1][np.unique(given[telling[::-1]], return_index=True)[1]])]
        hidden = hidden[: ceil(HIDDEN_SHARE * len(telling))]
        if len(hidden) and tree.is_leaf[given].mean() < MOSTLY_PRECISE:
            most, commits = _rehearse(Estimation(Ballots(tree, annotations, hidden), prior, points, rng), hidden)
    estimation = Estimation(ballots, prior, points, rng)
    estimation.sharpness_bounds = least, most
    if len(checked) and (points is not None or ballots.has_repeats):  # or nothing can check a label
        if commits:
            estimation.improve(REHEARSAL_ROUNDS, checked, "Refining the labels")
            estimation.commit()
        estimation.improve(ROUNDS * (2 if points is None else 1), checked, "Refining the labels")
        estimation.weigh(checked)
    return conclude(estimation, given, checked, min(listed, len(tree.leaves)))


def refine_labels(tree: Hierarchy, features: ArrayLike, labels: ArrayLike, seed: int = 0) -> Posterior:
    """`infer` for one node index per image."""
    return infer(tree, labels, features, seed=seed)


def _points(tree: Hierarchy, features: ArrayLike, given: Indices) -> Features:
    if len(matrix := check_features(features)) != len(given):
        raise InputError(f"There are {len(matrix):,} rows of features for {len(given):,} labels. Give one per image.")
    # A class as dominant as blank frames would drag the centre to itself, and all others would lie in one direction.
    counts = np.bincount(given, minlength=len(tree)) * tree.is_leaf
    most = max(_DOMINANT_IMAGES, _DOMINANT_FACTOR * np.median(counts[counts > 0])) if counts.any() else inf
    is_kept = np.random.default_rng(0).random(len(given)) * counts[given] < most
    rows = slice(None) if is_kept.all() else is_kept
    points = Projection.fit(matrix[rows])(matrix)
    points -= points[rows].mean(axis=0, dtype=np.float64)
    return points


def _rehearse(estimation: Estimation, hidden: Indices) -> tuple[float, bool]:
    """How sharply the features predict labels that the inference has never seen, and whether committing is safe.

    Labels that it has seen flatter the features: each draws similar images to its leaf, which then vouch for it.
    """

    def log_likelihoods() -> np.ndarray:
        trial = estimation.weigh(hidden)
        return estimation.reliability.log_likelihoods(trial)

    estimation.improve(REHEARSAL_ROUNDS, hidden, "Testing the features")
    # Images that are shared between two leaves make the gap between those look like variation within them. Whitening
    # then removes the gap, and they stay shared however clear it is. Committing to the likelier leaf breaks the circle.
    before, sharpness = log_likelihoods(), estimation.reliability.sharpness
    estimation.commit()
    estimation.improve(_COMMITTED_ROUNDS, hidden, "Testing the features")  # the gap takes a few rounds to open
    gains = log_likelihoods() - before
    # It can gain tens of points and lose only a few, so it is the harm that has to be shown.
    if len(gains) > 1 and gains.mean() + _STANDARD_ERRORS * gains.std() / sqrt(len(gains)) > -_HARMLESS_LOSS:
        return estimation.reliability.sharpness, True
    return sharpness, False
