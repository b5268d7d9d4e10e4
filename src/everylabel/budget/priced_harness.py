"""Runs a priced strategy round by round, and trains the one learner that all strategies share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from everylabel.annotations.table import Annotations
from everylabel.budget.ledger import Ledger
from everylabel.budget.pool import PricedPool
from everylabel.common.messages import InputError
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.inference.posterior import Posterior
from everylabel.methods.refine import Refine
from everylabel.methods.refine_names import RefineNames
from everylabel.noise.models import cut_to_depth
from everylabel.training.frozen import leaf_log_probabilities, train_frozen
from everylabel.training.predictions import rank_leaves


@dataclass(frozen=True)
class PricedHarness:
    """The simulated expert never errs: a coarse answer is the true label's ancestor. No test label gets here."""

    tree: Hierarchy
    train: Features
    truth: Indices
    test: Features
    coarse_depth: int
    name_scores: Features | None = None  # of the training images; with them, the learner is refine_names

    def run(
        self, name: str, strategy: Callable[[PricedPool], Any], costs: Sequence[float], coarse_price: float, seed: int
    ) -> Iterator[tuple[dict[str, Any], NDArray[Any]]]:
        """After each of the rising `costs`: what was bought, and the best leaf for each test image."""
        if self.coarse_depth >= (depth := self.tree.depth.max()):
            raise InputError(
                f"priced.coarse_depth is {self.coarse_depth}, and the hierarchy has depth {depth}, so coarse "
                "answers would be precise. Choose a smaller depth, or a deeper hierarchy."
            )
        rng = np.random.default_rng(seed)
        rows = rng.permutation(len(self.train))
        features, ledger = self.train[rows], Ledger(len(rows), 0, coarse_price)
        coarse_truth = cut_to_depth(self.tree, self.truth, self.coarse_depth)
        answers = np.zeros(len(rows), np.int64)  # per id, the most precise so far; the learner gets these

        def buy(asked: ArrayLike, coarse: bool) -> tuple[Indices, Indices]:
            ids, _ = ledger.buy(asked, is_reduced=coarse)
            nodes = (coarse_truth if coarse else self.truth)[rows[ids]]
            answers[ids] = np.maximum(answers[ids], nodes)  # a node comes after all that lie above it
            return ids, answers[ids]

        learner, posterior = Refine(self.tree), _before_any_answer(self.tree, len(rows))
        if self.name_scores is not None:
            learner = RefineNames(self.tree)
            learner.use_names(self.name_scores[rows])
            learner.prepare(_as_experts(self.tree, answers), features, seed)
            posterior = learner.refinement
        access, has_names = (buy, lambda coarse: ledger.affordable(coarse)), self.name_scores is not None
        pool = PricedPool(
            features.copy(), rng, *access, self.tree, self.coarse_depth, coarse_price, posterior, has_names
        )
        for cost in costs:
            ledger.allowance = cost
            with ledger.turn_of(name, cost):
                strategy(pool)
            head, _ = train_frozen(learner, features, _as_experts(self.tree, answers), seed=seed)
            pool.posterior = learner.refinement
            facts = {"cost": cost, "coarse": ledger.reduced, "precise": ledger.plain, "spent": round(ledger.spent, 6)}
            yield facts, rank_leaves(leaf_log_probabilities(learner, head, self.test))[:, :1]


def _as_experts(tree: Hierarchy, answers: Indices) -> Annotations:
    ids = np.flatnonzero(answers)
    return Annotations(len(answers), tree.nodes, ids, answers[ids], np.zeros_like(ids), ["expert"], ("expert",))


def _before_any_answer(tree: Hierarchy, images: int) -> Posterior:
    leaves = len(tree.leaves)
    columns, probabilities = np.tile([0, 1], (images, 1)), np.full((images, 2), 1 / leaves, np.float32)
    sizes, nothing = np.full(leaves, images / leaves), np.zeros(images, np.int64)
    return Posterior(columns, probabilities, nothing.astype(np.float32), 0, sizes, 1, nothing)
