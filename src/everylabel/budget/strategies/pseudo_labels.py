"""Even votes, plus an out-of-sample prediction that also labels the images without any."""

from everylabel.budget.pool import Labels, Pool
from everylabel.inference.out_of_sample import predict_out_of_sample


def pseudo_labels(pool: Pool, *, strength: float = 0.35) -> Labels:
    """Spreads the votes evenly, and adds a prediction that counts for `strength` votes."""
    pool.ask(pool.spread(pool.affordable()))
    return Labels.from_counts(pool.counts + strength * predict_out_of_sample(pool.embedding, pool.counts))
