"""Runs strategies, on repeated votes or on priced questions, and holds them to the rules."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from everylabel.annotations.table import Annotations, Indices, earlier_repeats, shares
from everylabel.budget.delivery import BudgetRun, accept
from everylabel.budget.pool import Labels, Pool, PricedPool, RuleViolation
from everylabel.budget.votes import Oracle, Slice
from everylabel.common.messages import InputError, log
from everylabel.features.kernel import embed
from everylabel.features.projection import Features, Projection
from everylabel.hierarchy.graph import Hierarchy
from everylabel.inference.posterior import Posterior
from everylabel.noise.models import cut_to_depth
from everylabel.training.predictions import rank_leaves

MAX_ANNOTATIONS = 50_000_000  # in one run
_ROUNDING = 1e-6  # so that budget 0.29 on 100 images buys 29 annotations


class Ledger:
    """The account of one run. It checks each question and charges for it, before the oracle is asked.

    A plain question costs 1. One with a proposal, or a coarse one, costs `reduced_price`.
    """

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


class Harness:
    """Runs strategies on the votes of one slice of a dataset."""

    def __init__(
        self, votes: Annotations, features: NDArray[Any], part: Slice, acceptance: float, cost: float, dimensions: int
    ):
        """`acceptance` and `cost` are those of a proposal."""
        self._oracle, self._cost = Oracle(votes, acceptance), cost
        self._classes, self._part = len(votes.classes), part
        self._positions = np.random.default_rng(len(part.pool)).permutation(len(part.pool))  # in the pool, by id
        own = features[part.pool]
        self._features = projected = _read_only(Projection.fit(own, dimensions)(own)[self._positions])
        self._embedding = cache(lambda: _read_only(embed(projected)))  # only some strategies need it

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

        access = buy, lambda is_reduced: ledger.affordable(is_reduced), self._embedding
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
    """Runs share the features, so no strategy may change them."""
    array.flags.writeable = False
    return array


@dataclass(frozen=True)
class PricedHarness:
    """Runs strategies round by round, and trains the one learner that they all share. No test label gets here.

    The simulated expert never errs: a coarse answer is the true label's ancestor.
    """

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
        from everylabel.methods.refine import Refine  # these bring torch, which repeated votes do without
        from everylabel.methods.refine_names import RefineNames
        from everylabel.training.frozen import leaf_log_probabilities, train_frozen

        if self.coarse_depth >= (depth := self.tree.depth.max()):
            raise InputError(
                f"priced.coarse_depth is {self.coarse_depth}, and the hierarchy has depth {depth}, so coarse "
                "answers would be precise. Choose a smaller depth, or a deeper hierarchy."
            )
        tree, rng = self.tree, np.random.default_rng(seed)
        rows = rng.permutation(len(self.train))
        features, ledger = self.train[rows], Ledger(len(rows), 0, coarse_price)
        coarse_truth = cut_to_depth(tree, self.truth, self.coarse_depth)
        answers = np.zeros(len(rows), np.int64)  # per id, the most precise so far; the learner gets these

        def buy(asked: ArrayLike, coarse: bool) -> tuple[Indices, Indices]:
            ids, _ = ledger.buy(asked, is_reduced=coarse)
            nodes = (coarse_truth if coarse else self.truth)[rows[ids]]
            answers[ids] = np.maximum(answers[ids], nodes)  # a node comes after all that lie above it
            return ids, answers[ids]

        learner, posterior = Refine(tree), _before_any_answer(tree, len(rows))
        if self.name_scores is not None:
            learner = RefineNames(tree)
            learner.name_scores = self.name_scores[rows]
            learner.prepare(_as_experts(tree, answers), features, seed)
            posterior = learner.refinement
        access, has_names = (buy, lambda coarse: ledger.affordable(coarse)), self.name_scores is not None
        pool = PricedPool(features.copy(), rng, *access, tree, self.coarse_depth, coarse_price, posterior, has_names)
        for cost in costs:
            ledger.allowance = cost
            with ledger.turn_of(name, cost):
                strategy(pool)
            head, _ = train_frozen(learner, features, _as_experts(tree, answers), seed=seed)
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
