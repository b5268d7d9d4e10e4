"""Names clusters of similar images, proposes each one's class to the annotator, and corrects for their bias."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.table import Indices, Matrix, shares
from everylabel.budget.pool import Labels, Pool
from everylabel.budget.votes import CERTAIN_ACCEPTANCE
from everylabel.features.clusters import cluster_centres, nearest

VOTES_PER_CLUSTER, MOST_CLUSTERS = 3, 256
CLUSTER_STRENGTH = 0.35  # how many votes a cluster's soft label counts for


def cluster_proposals(pool: Pool, *, naming_share: float = 0.1, assumed_acceptance: float = 0.1) -> Labels:
    """Spends `naming_share` of the budget on plain votes, and the rest on the proposals that follow from those."""
    naming = int(naming_share * pool.affordable())
    count = max(1, min(naming // VOTES_PER_CLUSTER, pool.size // 10, MOST_CLUSTERS))
    cluster = nearest(pool.features, cluster_centres(pool.features, count, pool.rng))
    members = pool.rng.permutation(pool.size)
    members = members[np.argsort(cluster[members], kind="stable")]
    turn = np.arange(pool.size) - np.searchsorted(cluster[members], cluster[members])
    pool.ask(np.resize(members[np.argsort(turn, kind="stable")], naming))  # from each cluster in turn
    plain = pool.counts.copy()

    proposals = _by_cluster(plain, cluster).argmax(axis=1)
    ids = pool.spread(pool.affordable(with_proposal=True))
    pool.ask(ids, proposals[ids])
    biased = pool.counts - plain
    counts = plain + biased.sum(axis=1, keepdims=True) * correct_for_proposals(biased, proposals, assumed_acceptance)
    return Labels.from_counts(counts + CLUSTER_STRENGTH * shares(_by_cluster(counts, cluster) + 1 / pool.classes))


def correct_for_proposals(counts: NDArray[Any], proposals: Indices, acceptance: float) -> Matrix:
    """DCIC's correction: solves the chance of acceptance for the proposal's share, and scales the others to fit."""
    is_proposed = np.arange(counts.shape[1]) == proposals[:, None]
    own = ((shares(counts)[is_proposed] - acceptance) / (CERTAIN_ACCEPTANCE - acceptance)).clip(0, 1)[:, None]
    return shares(np.where(is_proposed, own, (1 - own) * shares(counts * ~is_proposed)))


def _by_cluster(counts: NDArray[Any], cluster: Indices) -> Matrix:
    """For each image, the sum over its cluster."""
    sums = np.zeros((cluster.max() + 1, counts.shape[1]))
    np.add.at(sums, cluster, counts)
    return sums[cluster]
