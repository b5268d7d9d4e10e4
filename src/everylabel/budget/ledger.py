"""The harness's own account of one run: it checks each question, charges for it, and only then asks the oracle."""

from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from everylabel.annotations.table import Indices
from everylabel.budget.oracle import Oracle

_ROUNDING = 1e-6  # so that budget 0.29 on 100 images buys 29 annotations


class RuleViolation(Exception):
    """A strategy broke a rule. The message completes the sentence "The strategy ..."."""


Foul = RuleViolation  # the released name


class Ledger:
    def __init__(self, oracle: Oracle, rows: Indices, allowance: float, proposal_cost: float, seed: int):
        """`rows` holds the dataset's row for each id that may be asked about. The test images' ids follow those."""
        self.oracle, self.rows, self.seed = oracle, rows, seed
        self.allowance, self.proposal_cost = allowance, proposal_cost
        self.asked = np.zeros(len(rows), np.int64)
        self.plain = self.proposed = 0
        self.violation: RuleViolation | None = None  # kept, since a strategy could catch the exception

    @property
    def foul(self) -> RuleViolation | None:
        """The released name of `violation`."""
        return self.violation

    @property
    def spent(self) -> float:
        return self.plain + self.proposal_cost * self.proposed

    def affordable(self, with_proposal: bool) -> int:
        return int(max(0, self.allowance + _ROUNDING - self.spent) / (self.proposal_cost if with_proposal else 1))

    def buy(self, asked: ArrayLike, proposed: ArrayLike | None) -> tuple[Indices, Indices, Indices]:
        """The ids, their labels, and the annotators: -1 where unknown."""
        ids = self._checked_ids(asked)
        proposals = None if proposed is None else self._checked_proposals(proposed, len(ids))
        if len(ids) > self.affordable(proposals is not None):
            self._refuse(
                f"overspent: it asked for {len(ids):,} annotations, with {self.allowance - self.spent:g} of "
                f"{self.allowance:g} left to spend"
            )
        rows, draws = self.rows[ids], self.asked[ids] + earlier_repeats(ids)
        np.add.at(self.asked, ids, 1)
        annotators = np.full(len(ids), -1)
        if proposals is None:
            self.plain += len(ids)
            if self.oracle.votes.annotator is not None:
                annotators = self.oracle.votes.annotator[self.oracle.drawn_votes(self.seed, rows, draws)]
        else:
            self.proposed += len(ids)
        return ids, self.oracle.answer(self.seed, rows, draws, proposals), annotators

    def _checked_ids(self, asked: ArrayLike) -> Indices:
        ids = self._whole_numbers(asked, "ids")
        if len(outside := ids[(ids < 0) | (ids >= len(self.rows))]):
            what = "a test image" if 0 <= outside[0] < self.oracle.votes.image_count else "no image"
            self._refuse(f"asked about id {outside[0]}, which is {what}. The pool's ids are 0 to {len(self.rows) - 1}")
        return ids

    def _checked_proposals(self, proposed: ArrayLike, count: int) -> Indices:
        proposals, classes = self._whole_numbers(proposed, "proposals"), len(self.oracle.votes.classes)
        if len(proposals) != count or ((proposals < 0) | (proposals >= classes)).any():
            self._refuse(f"must propose one class, from 0 to {classes - 1}, for each id that it asks about")
        return proposals

    def _whole_numbers(self, given: Any, what: str) -> Indices:
        numbers = np.atleast_1d(given)
        if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
            self._refuse(f"gave {what} that are not a list of whole numbers, but {numbers.dtype} of {numbers.shape}")
        return numbers.astype(np.int64)

    def _refuse(self, cause: str) -> NoReturn:
        self.violation = RuleViolation(cause)
        raise self.violation


def earlier_repeats(ids: Indices) -> Indices:
    """For [5, 7, 5, 5] that is [0, 0, 1, 2]."""
    order = np.argsort(ids, kind="stable")
    repeats = np.empty_like(ids)
    repeats[order] = np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])
    return repeats
