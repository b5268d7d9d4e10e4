"""Runs strategies on one slice of a dataset, and holds them to the rules."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from everylabel.annotations.table import Annotations, Indices, shares
from everylabel.budget.delivery import BudgetRun, accept
from everylabel.budget.ledger import Ledger
from everylabel.budget.pool import Labels, Pool
from everylabel.budget.votes import Oracle, Slice
from everylabel.common.messages import InputError
from everylabel.features.kernel import embed
from everylabel.features.projection import Features, Projection

MAX_ANNOTATIONS = 50_000_000  # in one run


class Harness:
    def __init__(
        self, votes: Annotations, features: NDArray[Any], part: Slice, acceptance: float, cost: float, dimensions: int
    ):
        """`acceptance` and `cost` are those of a proposal."""
        self._oracle, self._cost = Oracle(votes, acceptance), cost
        self._classes, self._part = len(votes.classes), part
        self._positions = np.random.default_rng(len(part.pool)).permutation(len(part.pool))  # in the pool, by id
        own = features[part.pool]
        self._features = _read_only(Projection.fit(own, dimensions)(own)[self._positions])

    @cached_property
    def _embedding(self) -> Features:
        return _read_only(embed(self._features))

    def run(self, name: str, strategy: Callable[[Pool], Labels], budget: float, seed: int) -> BudgetRun:
        """The delivered labels, in the order of the slice's pool."""
        size, classes = len(self._features), self._classes
        if budget * size > MAX_ANNOTATIONS:
            raise InputError(f"Budget {budget:g} on {size:,} images is past the limit of {MAX_ANNOTATIONS:,} answers.")
        rows, is_validation = self._part.pool[self._positions], self._part.is_validation[self._positions]
        ledger = Ledger(size, budget * size, self._cost, len(self._part.test))

        def buy(asked: ArrayLike, proposed: ArrayLike | None) -> tuple[Indices, ...]:
            ids, draws = ledger.buy(asked, is_reduced=proposed is not None)
            proposals = None if proposed is None else ledger.whole_numbers(proposed, "proposals")
            if proposals is not None and (len(proposals) != len(ids) or not np.isin(proposals, range(classes)).all()):
                ledger.refuse(f"must propose one class, from 0 to {classes - 1}, for each id that it asks about")
            return ids, *self._oracle.answer(seed, rows[ids], draws, proposals)

        access = buy, lambda is_reduced: ledger.affordable(is_reduced), lambda: self._embedding
        pool = Pool(self._features, np.random.default_rng(seed), *access, is_validation, classes)
        with ledger.turn_of(name, budget):
            arrays = accept(strategy(pool), size, classes)

        by_position = np.argsort(self._positions)
        arrays |= {key: arrays[key][by_position] for key in ("probabilities", "weights")}
        if "derived_sources" in arrays:
            arrays["derived_sources"] = self._positions[arrays["derived_sources"]]
        return BudgetRun({"annotations": ledger.plain + ledger.reduced, "spent": round(ledger.spent, 6)}, arrays)

    def ceiling(self) -> BudgetRun:
        """What every recorded vote would deliver."""
        counts = self._oracle.counts[self._part.pool]
        facts = {"annotations": int(counts.sum()), "spent": float(counts.sum())}
        return BudgetRun(facts, accept(Labels(shares(counts)), *counts.shape))


def _read_only(array: Features) -> Features:
    """Runs share these."""
    array.flags.writeable = False
    return array
