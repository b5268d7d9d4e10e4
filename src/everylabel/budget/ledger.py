"""The harness's own account of one run: it checks each question, charges for it, and only then asks the oracle."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from everylabel.annotations.table import Indices
from everylabel.budget.oracle import Oracle
from everylabel.common.errors import InputError
from everylabel.common.log import log

_ROUNDING = 1e-6  # so that budget 0.29 on 100 images buys 29 annotations


class RuleViolation(Exception):
    """A strategy broke a rule. The message completes the sentence "The strategy ..."."""


class Account:
    """What both benchmarks charge: 1 for a plain question, and `reduced_price` for one of a cheaper kind."""

    def __init__(self, rows: Indices, allowance: float, reduced_price: float, image_count: int = 0):
        """`rows` holds the dataset's row for each id that may be asked about. Test images' ids follow those."""
        self.rows, self.allowance, self.reduced_price, self.image_count = rows, allowance, reduced_price, image_count
        self.plain = self.reduced = 0
        self.violation: RuleViolation | None = None  # kept, since a strategy could catch the exception

    @property
    def spent(self) -> float:
        return self.plain + self.reduced_price * self.reduced

    def affordable(self, is_reduced: bool, /) -> int:
        return int(max(0, self.allowance + _ROUNDING - self.spent) / (self.reduced_price if is_reduced else 1))

    def charge(self, count: int, is_reduced: bool) -> None:
        if count > self.affordable(is_reduced):
            self._refuse(
                f"overspent: it asked for {count:,} annotations, with {self.allowance - self.spent:g} of "
                f"{self.allowance:g} left to spend"
            )
        self.plain += count * (not is_reduced)
        self.reduced += count * is_reduced

    def checked_ids(self, asked: ArrayLike) -> Indices:
        ids = self._whole_numbers(asked, "ids")
        if len(outside := ids[(ids < 0) | (ids >= len(self.rows))]):
            what = "a test image" if 0 <= outside[0] < self.image_count else "no image"
            self._refuse(f"asked about id {outside[0]}, which is {what}. The pool's ids are 0 to {len(self.rows) - 1}")
        return ids

    def _whole_numbers(self, given: Any, what: str) -> Indices:
        numbers = np.atleast_1d(given)
        if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
            self._refuse(f"gave {what} that are not a list of whole numbers, but {numbers.dtype} of {numbers.shape}")
        return numbers.astype(np.int64)

    def _refuse(self, cause: str) -> NoReturn:
        self.violation = RuleViolation(cause)
        raise self.violation


class Ledger(Account):
    """The cheaper question is one with a proposal."""

    def __init__(self, oracle: Oracle, rows: Indices, allowance: float, proposal_cost: float, seed: int):
        super().__init__(rows, allowance, proposal_cost, oracle.votes.image_count)
        self.oracle, self.seed = oracle, seed
        self.asked = np.zeros(len(rows), np.int64)

    def affordable(self, with_proposal: bool) -> int:
        return super().affordable(with_proposal)

    def buy(self, asked: ArrayLike, proposed: ArrayLike | None) -> tuple[Indices, Indices, Indices]:
        """The ids, their labels, and the annotators: -1 where unknown."""
        ids = self.checked_ids(asked)
        proposals = None if proposed is None else self._checked_proposals(proposed, len(ids))
        self.charge(len(ids), proposals is not None)
        rows, draws = self.rows[ids], self.asked[ids] + earlier_repeats(ids)
        np.add.at(self.asked, ids, 1)
        annotators = np.full(len(ids), -1)
        if proposals is None and self.oracle.votes.annotator is not None:
            annotators = self.oracle.votes.annotator[self.oracle.drawn_votes(self.seed, rows, draws)]
        return ids, self.oracle.answer(self.seed, rows, draws, proposals), annotators

    def _checked_proposals(self, proposed: ArrayLike, count: int) -> Indices:
        proposals, classes = self._whole_numbers(proposed, "proposals"), len(self.oracle.votes.classes)
        if len(proposals) != count or ((proposals < 0) | (proposals >= classes)).any():
            self._refuse(f"must propose one class, from 0 to {classes - 1}, for each id that it asks about")
        return proposals


@contextmanager
def refereed(name: str, budget: float, account: Account) -> Iterator[None]:
    """Around a strategy's turn: ends the study with its name and the cause, if it breaks a rule or fails."""
    try:
        yield
        if account.violation:
            raise account.violation
    except RuleViolation as violation:
        raise InputError(f'The strategy "{name}" was stopped at budget {budget:g}. It {violation}.') from None
    except Exception as error:
        log.exception("In the strategy:")  # its author needs the traceback
        raise InputError(f'The strategy "{name}" failed at budget {budget:g}: {error!r}') from None


def earlier_repeats(ids: Indices) -> Indices:
    """For [5, 7, 5, 5] that is [0, 0, 1, 2]."""
    order = np.argsort(ids, kind="stable")
    repeats = np.empty_like(ids)
    repeats[order] = np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])
    return repeats
