"""Ways to spend a round's allowance on priced questions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from everylabel.budget.pool import PricedPool
from everylabel.hierarchy.graph import Indices
from everylabel.inference.questions import choose_questions
from everylabel.noise.models import cut_to_depth


def precise_random(pool: PricedPool) -> None:
    pool.ask(_shuffled(pool, ~pool.is_settled)[: pool.affordable()])


def all_coarse(pool: PricedPool) -> None:
    pool.ask(_shuffled(pool, ~pool.asked_coarsely)[: pool.affordable(coarse=True)], coarse=True)


def coarse_then_precise(pool: PricedPool, *, coarse_share: float = 0.25) -> None:
    count = int(coarse_share * pool.affordable(coarse=True))
    pool.ask(_shuffled(pool, ~pool.asked_coarsely & ~pool.is_settled)[:count], coarse=True)
    precise_random(pool)


def uncertainty(pool: PricedPool, *, measure: str = "margin") -> None:
    """Precise questions where the learner is least sure. Before it has learned anything, at random."""
    if not (pool.labels.any() or pool.has_names):
        return precise_random(pool)
    ids = _shuffled(pool, ~pool.is_settled)
    listed = pool.posterior.probabilities[ids]
    rest = (1 - listed.sum(axis=1)).clip(0)  # spread evenly over the other leaves
    entropy = entr(listed).sum(axis=1) + entr(rest) + rest * np.log(max(1, len(pool.tree.leaves) - listed.shape[1]))
    certainty = {"confidence": listed[:, 0], "margin": listed[:, 0] - listed[:, 1], "entropy": -entropy}[measure]
    pool.ask(ids[np.argsort(certainty, kind="stable")[: pool.affordable()]])
    return None


def coverage(pool: PricedPool, *, least_gain: float = 1) -> None:
    """Ours: the images of `fit --next`, asked coarsely where that removes more doubt for its price."""
    count, seed = pool.affordable(coarse=True), int(pool.rng.integers(2**31))
    ids = choose_questions(
        pool.tree, pool.labels, pool.features, pool.posterior, count, answered=pool.is_settled, seed=seed
    )
    is_coarse = (_removed_by_coarse(pool, ids) > least_gain * pool.coarse_price) & ~pool.asked_coarsely[ids]
    is_bought = np.where(is_coarse, pool.coarse_price, 1).cumsum() <= count * pool.coarse_price
    pool.ask(ids[is_bought & is_coarse], coarse=True)
    pool.ask(ids[~is_coarse][: pool.affordable()])


def _removed_by_coarse(pool: PricedPool, ids: Indices) -> NDArray[np.float64]:
    """The share of each image's doubt that lies between coarse nodes. Only a precise answer can name a new class."""
    leaves, listed = pool.tree.leaf_nodes[pool.posterior.columns[ids]], pool.posterior.probabilities[ids]
    coarse = cut_to_depth(pool.tree, leaves.ravel(), pool.coarse_depth).reshape(leaves.shape)
    leads_its_node = ~np.tril(coarse[:, :, None] == coarse[:, None, :], -1).any(axis=2)
    rivals = (listed * leads_its_node * np.isin(leaves, pool.labels))[:, 1:].sum(axis=1)
    return rivals / (1 - listed[:, 0]).clip(1e-6)


def _shuffled(pool: PricedPool, is_wanted: NDArray[Any]) -> Indices:
    return pool.rng.permutation(np.flatnonzero(is_wanted))
