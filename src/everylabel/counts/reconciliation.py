"""Each class is estimated on its own. These functions make the estimates agree with each other."""

import numpy as np

from everylabel.counts.prediction_powered import Estimate, Vector
from everylabel.hierarchy.graph import Hierarchy

_MOST_ROUNDS = 30
_TOLERANCE = 0.01  # images; counts are written to a tenth
_TRACE = 1e-9  # so that a group whose leaves all have nothing shares its images out evenly


def adding_up(tree: Hierarchy, estimate: Estimate, confirmed: Vector) -> Vector:
    """Counts of images, per node, in which every group is the sum of its leaves.

    This is iterative proportional fitting. Where a sum lies outside its limits, its leaves are scaled until it is
    inside, rank by rank up to the root. The `confirmed` images of a leaf stay as they are.
    """
    under, fixed = tree.leaves_under.astype(float), confirmed[tree.leaf_nodes]
    free = (estimate.value[tree.leaf_nodes] - fixed).clip(0)
    low, high = ((limit - under @ fixed).clip(0) for limit in (estimate.low, estimate.high))
    ranks = [(nodes, under[nodes]) for nodes in (np.flatnonzero(tree.depth == own) for own in np.unique(tree.depth))]
    for _ in range(_MOST_ROUNDS):
        for nodes, members in reversed(ranks):
            free += _TRACE
            sums = members @ free
            factors = sums.clip(low[nodes], high[nodes]).clip(_TRACE) / sums
            free *= np.exp(np.log(factors) @ members)  # a leaf with two parents gets the factors of both
        sums = under @ free
        if abs(sums - sums.clip(low, high)).max() < _TOLERANCE:
            break
    return np.asarray(under @ (fixed + free))


def events_to_match(tree: Hierarchy, events: Vector, images: Vector, longest_burst: float) -> Vector:
    """Counts of events, per node, that can hold these counts of `images`.

    A class has no more events than images, and enough for its images to fit in. A group has as many as any class in it.
    """
    fewest = np.maximum(images / longest_burst, np.minimum(images, 1))
    events = events.clip(fewest, images)
    return np.asarray(tree.ancestors.multiply(events[:, None]).max(axis=0).toarray())
