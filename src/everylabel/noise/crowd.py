"""A simulated crowd. Its people differ in eyesight and caution, confuse look-alikes, and answer at any rank."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.hierarchy.masses import node_masses
from everylabel.noise.appearance import Appearance, chunks
from everylabel.noise.setting import CROWD_SIZE, check_level

BLUR, BLUR_SPREAD = 0.25, 0.35  # the median of a lognormal, and its sigma
CAUTION = (0.4, 0.9)
CLASS_SHARE = 0.35  # of what a person sees; the rest is the image itself


def simulate_crowd(
    tree: Hierarchy,
    labels: ArrayLike,
    features: ArrayLike | None,
    votes_per_image: float = 2,
    *,
    inaccuracy: float = 0,
    seed: int = 0,
) -> tuple[Indices, Indices, Indices]:
    """The image, node and annotator of each vote, in order of image. Every image gets one vote or more.

    A share `inaccuracy` of the votes are careless, and name a random leaf.
    """
    labels = tree.check_indices(labels)
    check_level("crowd", votes_per_image)
    looks, rng = Appearance.of(tree, labels, features), np.random.default_rng(seed)
    workload = rng.dirichlet(np.ones(CROWD_SIZE))
    blur, caution = BLUR * rng.lognormal(0, BLUR_SPREAD, CROWD_SIZE), rng.uniform(*CAUTION, CROWD_SIZE)

    # People race for each image at the speed of their workload, which draws them without replacement.
    finishers = (rng.exponential(size=(len(labels), CROWD_SIZE)) / workload).argsort(axis=1)
    image, place = np.nonzero(np.arange(CROWD_SIZE) <= rng.poisson(votes_per_image - 1, (len(labels), 1)))
    annotator, node = finishers[image, place], labels[image]

    simulated = np.flatnonzero(tree.is_leaf[node])
    for chunk in chunks(len(simulated), len(tree)):
        votes = simulated[chunk]
        row, person = np.searchsorted(looks.rows, image[votes]), annotator[votes, None]
        seen = CLASS_SHARE * looks.means[looks.truth[row]] + (1 - CLASS_SHARE) * looks.points[row]
        seen = seen + blur[person] * rng.standard_normal(seen.shape)
        belief = np.zeros((len(votes), len(tree.leaves)))
        sharpness = 0.7 / (blur[person] ** 2 + 0.02)
        belief[:, tree.leaf_column[looks.classes]] = softmax(sharpness * (seen @ looks.means.T), axis=1)
        masses = node_masses(tree, belief)
        node[votes] = np.where(masses >= caution[person], tree.depth + masses / 2, -1).argmax(axis=1)
    is_careless = rng.random(len(node)) < inaccuracy
    return image, np.where(is_careless, rng.choice(tree.leaf_nodes, len(node)), node), annotator
