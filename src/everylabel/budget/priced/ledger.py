"""The oracle of priced questions, and the account of one run."""

import numpy as np
from numpy.typing import ArrayLike

from everylabel.budget.ledger import Account
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.noise.models import cut_to_depth


class RankOracle:
    """Never errs. A coarse answer is the true label's ancestor at `coarse_depth`."""

    def __init__(self, tree: Hierarchy, truth: Indices, coarse_depth: int):
        self.precise = truth
        self.coarse = cut_to_depth(tree, truth, coarse_depth)


class PricedLedger(Account):
    def __init__(self, oracle: RankOracle, rows: Indices, coarse_price: float):
        """`rows` holds the dataset's row for each id. The harness raises `allowance` round by round."""
        super().__init__(rows, 0, coarse_price)
        self.oracle = oracle
        self.answers = np.zeros(len(rows), np.int64)  # per id, the most precise so far; the learner gets these

    def buy(self, asked: ArrayLike, coarse: bool) -> tuple[Indices, Indices]:
        """The ids, and the most precise answer that has been bought for each."""
        ids = self.checked_ids(asked)
        self.charge(len(ids), coarse)
        nodes = (self.oracle.coarse if coarse else self.oracle.precise)[self.rows[ids]]
        self.answers[ids] = np.maximum(self.answers[ids], nodes)  # a node comes after all that lie above it
        return ids, self.answers[ids]
