"""Our own: asks, round by round, where votes and an out-of-sample model together leave the most doubt."""

import numpy as np

from everylabel.annotations.flat import flat_hierarchy
from everylabel.annotations.table import Indices, Matrix, shares
from everylabel.budget.pool import Labels, Pool
from everylabel.features.clusters import cluster_centres, nearest
from everylabel.inference import infer
from everylabel.inference.doubt import share_out
from everylabel.inference.out_of_sample import LeaveOneOut, predict_out_of_sample
from everylabel.inference.self_training import SelfTraining
from everylabel.inference.soft_labels import fit_soft_labels, update_soft_labels

MOST_TYPICAL = 400  # a larger opening covers the pool well enough by chance
REPEATED_SHARE, MOST_REPEATED = 0.03, 40  # early second votes, which show how far a first can be trusted
LEAST_WEIGHT = 0.4
HEAD_START = 20  # votes, times their noise: the worse the votes, the less each one settles


def label(pool: Pool, *, rounds: int = 10, opening_share: float = 0.15) -> Labels:
    repeats = min(int(REPEATED_SHARE * pool.affordable()), MOST_REPEATED)
    pool.ask(opening := _opening(pool, opening_share))
    pool.ask(pool.rng.permutation(opening)[:repeats])
    if not pool.counts.any():
        return Labels.from_counts(pool.counts)
    self_training, targets, parameters = SelfTraining(pool.features), shares(pool.counts), None
    for rounds_left in range(rounds, -1, -1):
        voted = np.flatnonzero(pool.counts.any(axis=1))
        if not rounds_left:  # the full inference is too slow to repeat in every round
            targets = _posterior(pool)
        scores = LeaveOneOut(pool.embedding, voted).scores(targets[voted])
        fitted = fit_soft_labels(pool.counts, scores, parameters)
        parameters = fitted.parameters
        posterior = fitted.main_class if rounds_left else (fitted.main_class + targets) / 2
        refined = self_training.refine(scores, posterior)
        soft_labels = update_soft_labels(pool.counts, refined, parameters).soft_labels
        if rounds_left:
            evidence = pool.counts.sum(axis=1) + HEAD_START * fitted.noise
            pool.ask(share_out(soft_labels, evidence, pool.affordable() // rounds_left))
            targets = update_soft_labels(pool.counts, scores, parameters).main_class
    # The out-of-sample calibration underrates the refined scores, and their own overrates them.
    soft_labels = (soft_labels + fit_soft_labels(pool.counts, refined, parameters).soft_labels) / 2
    # A label that the features contradict would bend the fixed model more than it would teach it.
    agreement = (soft_labels * predict_out_of_sample(pool.embedding, pool.counts)).sum(axis=1)
    return Labels(soft_labels, LEAST_WEIGHT + (1 - LEAST_WEIGHT) * agreement)


def _posterior(pool: Pool) -> Matrix:
    """Of each image's class, by all answers and who gave them."""
    votes = pool.votes()
    return infer(flat_hierarchy(votes.classes), votes, pool.features, listed=pool.classes).listed().toarray()


def _opening(pool: Pool, share: float) -> Indices:
    """Typical images, since a model without votes has no doubts worth following."""
    count = min(pool.affordable(), pool.size, max(int(share * pool.affordable()), 2 * pool.classes))
    if 0 < count <= MOST_TYPICAL:
        return np.unique(nearest(cluster_centres(pool.features, count, pool.rng), pool.features))
    return pool.spread(count)
