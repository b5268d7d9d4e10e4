"""The baselines for repeated votes. All but `pseudo_labels` only count votes, and never look at an image."""

import numpy as np

from everylabel.budget.pool import Labels, Pool
from everylabel.inference.out_of_sample import predict_out_of_sample

PATIENCE = 5  # an image is given up after this many times the votes that the lead needs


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


def pseudo_labels(pool: Pool, *, strength: float = 0.35) -> Labels:
    """Spreads the votes evenly, and adds to each image an out-of-sample prediction that counts for `strength` votes."""
    pool.ask(pool.spread(pool.affordable()))
    return Labels.from_counts(pool.counts + strength * predict_out_of_sample(pool.embedding, pool.counts))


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
