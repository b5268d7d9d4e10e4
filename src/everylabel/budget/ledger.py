"""The harness's own account of one run. It checks each question and charges for it, before the oracle is asked."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from everylabel.annotations.table import Indices
from everylabel.common.messages import InputError, log

_ROUNDING = 1e-6  # so that budget 0.29 on 100 images buys 29 annotations


class RuleViolation(Exception):
    """A strategy broke a rule. The message completes the sentence "The strategy ..."."""


class Ledger:
    """A plain question costs 1. One with a proposal, or a coarse one, costs `reduced_price`."""

    def __init__(self, size: int, allowance: float, reduced_price: float, test_images: int = 0):
        """The ids below `size` may be asked about. Those of the test images follow them."""
        self.size, self.allowance, self.reduced_price, self.test_images = size, allowance, reduced_price, test_images
        self.plain = self.reduced = 0
        self.asked = np.zeros(size, np.int64)  # how often, per id
        self.violation: RuleViolation | None = None  # kept, since a strategy could catch the exception

    @property
    def spent(self) -> float:
        return self.plain + self.reduced_price * self.reduced

    def affordable(self, is_reduced: bool) -> int:
        return int(max(0, self.allowance + _ROUNDING - self.spent) / (self.reduced_price if is_reduced else 1))

    def buy(self, asked: ArrayLike, is_reduced: bool) -> tuple[Indices, Indices]:
        """The ids, and for each question the number of earlier ones about its image."""
        ids = self.whole_numbers(asked, "ids")
        if len(outside := ids[(ids < 0) | (ids >= self.size)]):
            what = "a test image" if 0 <= outside[0] < self.size + self.test_images else "no image"
            self.refuse(f"asked about id {outside[0]}, which is {what}. The pool's ids are 0 to {self.size - 1}")
        if len(ids) > self.affordable(is_reduced):
            self.refuse(
                f"overspent: it asked for {len(ids):,} annotations, with {self.allowance - self.spent:g} of "
                f"{self.allowance:g} left to spend"
            )
        if is_reduced:
            self.reduced += len(ids)
        else:
            self.plain += len(ids)
        draws = self.asked[ids] + earlier_repeats(ids)
        np.add.at(self.asked, ids, 1)
        return ids, draws

    def whole_numbers(self, given: Any, what: str) -> Indices:
        numbers = np.atleast_1d(given)
        if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
            self.refuse(f"gave {what} that are not a list of whole numbers, but {numbers.dtype} of {numbers.shape}")
        return numbers.astype(np.int64)

    def refuse(self, cause: str) -> NoReturn:
        self.violation = RuleViolation(cause)
        raise self.violation

    @contextmanager
    def turn_of(self, strategy: str, budget: float) -> Iterator[None]:
        """Ends the study with the strategy's name and the cause, if it breaks a rule or fails within the block."""
        try:
            yield
            if self.violation:
                raise self.violation
        except RuleViolation as violation:
            cause = self.violation or violation
            raise InputError(f'The strategy "{strategy}" was stopped at budget {budget:g}. It {cause}.') from None
        except Exception as error:
            log.exception("In the strategy:")  # its author needs the traceback
            raise InputError(f'The strategy "{strategy}" failed at budget {budget:g}: {error!r}') from None


def earlier_repeats(ids: Indices) -> Indices:
    """How often each id has come before. For [5, 7, 5, 5] that is [0, 0, 1, 2]."""
    order = np.argsort(ids, kind="stable")
    repeats = np.empty_like(ids)
    repeats[order] = np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])
    return repeats
