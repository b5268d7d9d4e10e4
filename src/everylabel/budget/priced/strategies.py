"""Ways to spend a round's allowance. Each is called once per round, with the same pool."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from everylabel.budget.priced.pool import PricedPool
from everylabel.hierarchy.graph import Indices
from everylabel.inference.questions import choose_questions


def precise_random(pool: PricedPool) -> None:
    pool.ask(_shuffled(pool, ~pool.is_settled)[: pool.affordable()])


def all_coarse(pool: PricedPool) -> None:
    pool.ask(_shuffled(pool, ~pool.asked_coarsely)[: pool.affordable(coarse=True)], coarse=True)


def coarse_then_precise(pool: PricedPool, *, coarse_share: float = 0.25) -> None:
    count = int(coarse_share * pool.affordable(coarse=True))
    pool.ask(_shuffled(pool, ~pool.asked_coarsely & ~pool.is_settled)[:count], coarse=True)
    precise_random(pool)


def uncertainty(pool: PricedPool, *, measure: str = "confidence") -> None:
    """Precise questions where the learner is least sure. Before it has learned anything, at random."""
    if not pool.labels.any():
        return precise_random(pool)
    ids = _shuffled(pool, ~pool.is_settled)
    listed = pool.posterior.probabilities[ids]
    rest = (1 - listed.sum(axis=1)).clip(0)  # spread evenly over the other leaves
    entropy = entr(listed).sum(axis=1) + entr(rest) + rest * np.log(max(1, len(pool.tree.leaves) - listed.shape[1]))
    certainty = {"confidence": listed[:, 0], "margin": listed[:, 0] - listed[:, 1], "entropy": -entropy}[measure]
    pool.ask(ids[np.argsort(certainty, kind="stable")[: pool.affordable()]])
    return None


def coverage(pool: PricedPool) -> None:
    """Ours: the images of `fit --next`."""
    labels = pool.labels
    seed = int(pool.rng.integers(2**31))
    pool.ask(
        choose_questions(
            pool.tree, labels, pool.features, pool.posterior, pool.affordable(), answered=pool.is_settled, seed=seed
        )
    )


def _shuffled(pool: PricedPool, is_wanted: NDArray[Any]) -> Indices:
    return pool.rng.permutation(np.flatnonzero(is_wanted))
