"""The peer: cleanlab's ActiveLab chooses the images, and CROWDLAB labels them, with the same model as ours."""

import numpy as np

from everylabel.budget.crowdlab import active_learning_scores, crowdlab_probabilities, draws_as_annotators
from everylabel.budget.pool import Labels, Pool
from everylabel.inference.out_of_sample import predict_out_of_sample


def label(pool: Pool, *, rounds: int = 10, opening_share: float = 0.15) -> Labels:
    budget = pool.affordable()
    pool.ask(pool.spread(min(budget, pool.size, max(int(opening_share * budget), 2 * pool.classes))))
    if not pool.counts.any():
        return Labels.from_counts(pool.counts)
    for rounds_left in range(rounds, 0, -1):
        predicted = predict_out_of_sample(pool.embedding, pool.counts)
        scores = active_learning_scores(draws_as_annotators(pool.votes()), predicted)
        pool.ask(np.resize(np.argsort(scores, kind="stable"), pool.affordable() // rounds_left))
    predicted = predict_out_of_sample(pool.embedding, pool.counts)
    probabilities = crowdlab_probabilities(draws_as_annotators(pool.votes()), predicted)
    return Labels(probabilities, weights=probabilities.max(axis=1))  # CROWDLAB's quality score
