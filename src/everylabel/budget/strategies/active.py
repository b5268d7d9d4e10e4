"""Our own: asks, round by round, where the inference leaves the most doubt."""

import numpy as np

from everylabel.annotations.table import Indices, Matrix, shares
from everylabel.budget.pool import Labels, Pool
from everylabel.features.clusters import cluster_centres, nearest
from everylabel.hierarchy import Hierarchy
from everylabel.inference import infer
from everylabel.inference.out_of_sample import predict_out_of_sample
from everylabel.inference.questions import share_out

MOST_TYPICAL = 400  # a larger opening covers the pool well enough by chance
# In a soft label, the votes that the image's likely classes usually get, and the features' prediction of a vote, count
# as so many votes.
EXPECTED_VOTES, PREDICTED_VOTES = 3.0, 0.5
HEAD_START = 1  # votes, so that an image without any has a finite worth
LEAST_WEIGHT = 0.4


def active(pool: Pool, *, rounds: int = 5, opening_share: float = 0.15) -> Labels:
    pool.ask(_opening(pool, opening_share))
    if not pool.counts.any():
        return Labels.from_counts(pool.counts)
    for rounds_left in range(rounds, 0, -1):
        soft_labels, _ = _estimates(pool)
        pool.ask(share_out(soft_labels, pool.counts.sum(axis=1) + HEAD_START, pool.affordable() // rounds_left))
    soft_labels, predicted = _estimates(pool)
    # A label that the features contradict would bend the fixed model more than it would teach it.
    return Labels(soft_labels, LEAST_WEIGHT + (1 - LEAST_WEIGHT) * (soft_labels * predicted).sum(axis=1))


def _estimates(pool: Pool) -> tuple[Matrix, Matrix]:
    """How people would vote on each image: by all that is known, and by the other images alone."""
    votes, predicted = pool.votes(), predict_out_of_sample(pool.embedding, pool.counts)
    found = infer(Hierarchy.flat(votes.classes), votes, pool.features, projected=True, listed=pool.classes)
    posterior, is_voted = found.listed().toarray(), pool.counts.any(axis=1)
    votes_by_class = shares(posterior[is_voted].T @ shares(pool.counts[is_voted]) + np.eye(pool.classes))
    expected = posterior @ votes_by_class
    imagined = EXPECTED_VOTES * expected + PREDICTED_VOTES * predicted
    return shares(pool.counts + imagined), predicted


def _opening(pool: Pool, share: float) -> Indices:
    """Typical images, since a model without votes has no doubts worth following."""
    count = min(pool.affordable(), pool.size, max(int(share * pool.affordable()), 2 * pool.classes))
    if 0 < count <= MOST_TYPICAL:
        return np.unique(nearest(cluster_centres(pool.features, count, pool.rng), pool.features))
    return pool.spread(count)
