"""The baselines for repeated votes. The first four only count votes, and never look at an image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.table import Indices, Matrix, earlier_repeats, shares
from everylabel.budget.pool import Labels, Pool
from everylabel.budget.votes import CERTAIN_ACCEPTANCE
from everylabel.features.clusters import cluster_centres, nearest
from everylabel.inference.out_of_sample import predict_out_of_sample

PATIENCE = 5  # an image is given up after this many times the votes that the lead needs
VOTES_PER_CLUSTER, MOST_CLUSTERS = 3, 256
CLUSTER_STRENGTH = 0.35  # how many votes a cluster's soft label counts for


def many_roughly(pool: Pool) -> Labels:
    """Spreads the budget evenly over as many images as it reaches, and believes the votes."""
    pool.ask(pool.spread(pool.affordable()))
    return Labels.from_counts(pool.counts)


def few_in_detail(pool: Pool, *, votes: int = 10) -> Labels:
    """Gives a few images many votes each, and drops the rest."""
    annotations = pool.affordable()
    pool.ask(pool.spread(annotations, images=max(1, annotations // votes)))
    return Labels.from_counts(pool.counts)


def smoothing(pool: Pool, *, strength: float = 0.1) -> Labels:
    """Even votes plus a constant. KL punishes zeros, so this shows how much of a gain needs no idea at all.

    `strength` is how many votes the uniform distribution counts for.
    """
    pool.ask(pool.spread(pool.affordable()))
    return Labels.from_counts(pool.counts + pool.counts.any(axis=1, keepdims=True) * strength / pool.classes)


def until_consensus(pool: Pool, *, lead: int = 2) -> Labels:
    """Asks about an image until one class leads, then moves on. Once all are settled, it demands a greater lead."""
    order = pool.rng.permutation(pool.size)
    while pool.affordable():
        start = 0
        while start < pool.size and pool.affordable():
            # No more images at once than the budget is sure to see through.
            count = max(1, pool.affordable() // (PATIENCE * lead))
            _settle(pool, order[start : start + count], lead)
            start += count
        lead += 1
    return Labels.from_counts(pool.counts)


def _settle(pool: Pool, ids: np.ndarray, lead: int) -> None:
    while len(ids) and pool.affordable():
        counts = np.sort(pool.counts[ids], axis=1)
        ids = ids[(counts[:, -1] - counts[:, -2] < lead) & (counts.sum(axis=1) < PATIENCE * lead)]
        pool.ask(ids[: pool.affordable()])


def pseudo_labels(pool: Pool, *, strength: float = 0.35) -> Labels:
    """Spreads the votes evenly, and adds to each image an out-of-sample prediction that counts for `strength` votes."""
    pool.ask(pool.spread(pool.affordable()))
    return Labels.from_counts(pool.counts + strength * predict_out_of_sample(pool.embedding, pool.counts))


def cluster_proposals(pool: Pool, *, naming_share: float = 0.1, assumed_acceptance: float = 0.1) -> Labels:
    """Names clusters of similar images, proposes each one's class to the annotator, and corrects for their bias.

    The naming takes plain votes, and `naming_share` of the budget.
    """
    naming = int(naming_share * pool.affordable())
    count = max(1, min(naming // VOTES_PER_CLUSTER, pool.size // 10, MOST_CLUSTERS))
    cluster = nearest(pool.features, cluster_centres(pool.features, count, pool.rng))
    members = pool.rng.permutation(pool.size)
    turn = earlier_repeats(cluster[members])
    pool.ask(np.resize(members[np.lexsort((cluster[members], turn))], naming))  # from each cluster in turn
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
