"""Whether a coarse label means something that is not on the list (docs/inference.md, equation 14).

If people stop at a coarse label by chance, precisely labelled images lie among theirs. Where they are missing, beyond
what the leaves' own rates of being named explain, lies something that nobody could name.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference import priors
from everylabel.inference.bursts import Bursts
from everylabel.inference.neighbours import Neighbours, in_one_burst, nearest_neighbours, without_pose
from everylabel.inference.posterior import Posterior
from everylabel.inference.tables import TINY, Vector

_STEPS, _STARTING_SHARE = 15, 0.1
_LIKELIEST_LEAVES = 8
_CLOSE_NEIGHBOURS = 15
_SMALLEST_CLUSTER = 3  # bursts


def with_unlisted(tree: Hierarchy, found: Posterior, points: Features, bursts: Bursts) -> Posterior:
    """Takes each image's probability of being unlisted off the leaves under its label."""
    given = found.given
    is_coarse = ~tree.is_leaf[given] & (given > 0)
    if not (priors.NEIGHBOURS and is_coarse.any() and tree.is_leaf[given].any()):
        return found
    points = without_pose(points, bursts.of_image)
    neighbours = nearest_neighbours(points, priors.NEIGHBOURS, in_one_burst(bursts.of_image))
    unlisted = _probabilities(tree, found, np.flatnonzero(is_coarse), neighbours, bursts.weights)

    # An image without a label is as likely to be unlisted as its labelled neighbours are.
    close = Neighbours._make(own[:, :_CLOSE_NEIGHBOURS] for own in neighbours).graph() * bursts.weights
    unlisted = np.where(given > 0, unlisted, close @ unlisted / (close @ (given > 0) + 1)).astype(np.float32)
    return replace(
        found,
        probabilities=found.probabilities * (1 - unlisted[:, None]),
        wrong=found.wrong * (1 - unlisted),
        unlisted=unlisted,
        unlisted_clusters=_clusters(given, unlisted > 0.5, sparse.csr_array(close), bursts.weights),
    )


def _probabilities(
    tree: Hierarchy, found: Posterior, coarse: Indices, neighbours: Neighbours, weights: Vector
) -> Vector:
    """Each image's probability of being unlisted. The taxa's shares of such, and the naming rates, are fitted by EM."""
    given, labels = found.given, found.given[coarse]
    waits, is_met = _waits(tree, given, coarse, neighbours, weights)
    columns, belief = found.columns[coarse, :_LIKELIEST_LEAVES], found.probabilities[coarse, :_LIKELIEST_LEAVES]
    precise = np.bincount(given, weights * (1 - found.wrong), len(tree))[tree.leaf_nodes]
    seen = np.bincount(labels, weights[coarse], len(tree))

    # Where a listed leaf under the label has no precise label at all, that is the likelier home of a nameless cluster.
    (node, leaf), all_confirmed = tree.leaves_under.tocoo().coords, np.ones(len(tree))
    np.minimum.at(all_confirmed, node, priors.BESIDE_UNNAMED + (precise / (precise + 1))[leaf])

    def likelihood(rates: Vector) -> Vector:
        """The likelihood of each wait, which is geometric."""
        return (belief * (1 - rates) ** waits[:, None] * np.where(is_met[:, None], rates, 1)).sum(axis=1) + TINY

    unlisted, shares = np.zeros(len(coarse)), np.full(len(tree), _STARTING_SHARE)
    for _ in range(_STEPS):
        listed = belief * (weights[coarse] * (1 - unlisted))[:, None]
        rates = (precise / (precise + np.bincount(columns.ravel(), listed.ravel(), len(precise)) + 1))[columns]
        # A listed leaf that people hardly ever name explains missing labels just as well, and is preferred.
        would_show = (belief * (1 - (1 - rates) ** priors.USUAL_WAIT)).sum(axis=1)
        prior = shares[labels] * all_confirmed[labels] * would_show
        if_unlisted = prior * likelihood(priors.STRAY_LABELS * rates)
        unlisted = if_unlisted / (if_unlisted + (1 - prior) * likelihood(rates))

        counts = np.bincount(labels, weights[coarse] * unlisted, len(tree))
        overall = counts.sum() / (seen.sum() + priors.LISTED_IMAGES)
        shares = (counts + priors.TAXON_IMAGES * overall) / (seen + priors.TAXON_IMAGES)
    return np.bincount(coarse, unlisted, len(given))


def _waits(
    tree: Hierarchy, given: Indices, coarse: Indices, neighbours: Neighbours, weights: Vector
) -> tuple[Vector, NDArray[np.bool_]]:
    """For each `coarse` image: the neighbours with its label that come before a leaf under it, and whether one does."""
    around, labels = neighbours.rows[coarse], given[coarse, None]
    is_real = np.isfinite(neighbours.distances[coarse])
    is_named = tree.is_leaf[given[around]] & is_real
    is_named[is_named] = tree.covers(np.broadcast_to(labels, around.shape)[is_named], given[around][is_named])
    is_passed = np.logical_or.accumulate(is_named, axis=1)
    return (weights[around] * (given[around] == labels) * (is_real & ~is_passed)).sum(axis=1), is_passed[:, -1]


def _clusters(given: Indices, is_unlisted: NDArray[np.bool_], graph: sparse.csr_array, weights: Vector) -> Indices:
    """A number per image, from 0 for the largest cluster, and -1 outside. A cluster's images are probably
    unlisted, bear one label, and are linked by being each other's neighbours."""
    image, other = graph.nonzero()
    is_link = is_unlisted[image] & is_unlisted[other] & (given[image] == given[other])
    links = sparse.csr_array((is_link[is_link], (image[is_link], other[is_link])), shape=graph.shape)
    component = connected_components(links.multiply(links.T), directed=False)[1]
    sizes = np.bincount(component, weights)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.where(sizes[component] >= _SMALLEST_CLUSTER - 1e-6, ranks[component], -1)
