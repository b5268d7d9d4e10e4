"""What each benchmark of strategies shows on one dataset: its claims, and its result in a paragraph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from everylabel.budget.strategies import CEILING
from everylabel.studies.budget import say
from everylabel.studies.budget.leaderboard import SHOWN, beaten_ceiling, ranked_strategies
from everylabel.studies.budget.priced_table import at_price, costs_to_reach, is_upper_bound
from everylabel.studies.budget.scoring import TEST_METRICS
from everylabel.studies.budget.settings import PricedGrid
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import without_diverged
from everylabel.studies.presentation.verdicts import (
    FAILS,
    MOST,
    OPEN,
    Comparison,
    Findings,
    Headline,
    Judgement,
    Result,
    compare,
    verdict_of,
)

OURS, OURS_PRICED = "active", "coverage"
_PLAIN = ("many_roughly", "few_in_detail", "until_consensus", "smoothing")  # they only count votes


class _Leads(NamedTuple):
    """How a strategy fares against its rivals in one metric. Each budget is a case."""

    outcomes: list[str]
    rising: list[tuple[float, Comparison]]  # each budget with its comparison, from the smallest lead
    decimals: int


def budget_findings(runs: pd.DataFrame, about: About) -> Findings:
    """The premise of the benchmark, and a claim of our own for each metric."""
    runs, table = without_diverged(runs[runs.strategy != CEILING], TEST_METRICS), f"budget_leaderboard_{about.dataset}"
    ranked, ours = ranked_strategies(runs), {}
    for metric in SHOWN if OURS in ranked else ():
        if leads := _leads(runs, metric, OURS, [name for name in ranked if name != OURS]):
            texts = say.each("our_claim", about, metric, leads)
            ours[metric] = Judgement(verdict_of(leads.outcomes), "", table, *texts)
    notes = say.each("claim_notes") + about.small_print
    contender = next((name for name in ranked if name not in _PLAIN), None)
    if not (contender and (leads := _leads(runs, "test_kl", contender, [name for name in ranked if name in _PLAIN]))):
        return Findings([], list(ours.values()), notes)
    premise = Judgement(verdict_of(leads.outcomes, MOST), "", table, *say.each("premise", about, contender, leads))
    headline = Headline(premise.verdict, table, *say.each("headline", about, premise, ours.get("test_kl")))
    return Findings([headline], [premise, *ours.values()], notes)


def _leads(runs: pd.DataFrame, metric: str, contender: str, rivals: Sequence[str]) -> _Leads | None:
    """The contender's leads over its rivals at each budget; None if nothing can be compared."""
    _, decimals, more_is_better = SHOWN[metric]
    cases = []
    for budget, own in runs.groupby("budget"):
        scores = own.pivot(index=["slice", "seed"], columns="strategy", values=metric)[[contender, *rivals]]
        if comparison := compare(scores if more_is_better else -scores, contender):
            cases.append((budget, comparison))
    rising = sorted(cases, key=lambda case: case[1].lead.mean)
    return _Leads([comparison.outcome for _, comparison in cases], rising, decimals) if cases else None


def budget_opening(runs: pd.DataFrame, about: About) -> Result:
    """The best strategy by test KL, and how often its labels are right at the smallest budget."""
    scored = without_diverged(runs[runs.strategy != CEILING], TEST_METRICS)
    best, *others = ranked = ranked_strategies(scored)
    overall = about, ranked, scored.groupby("strategy").test_kl.mean()
    if not others:
        return Result(*say.each("result", *overall))
    # Rounded as the leaderboard is.
    right = scored.pivot_table("label_accuracy", "budget", "strategy").map(lambda mean: float(f"{mean:.1f}"))
    at_smallest = {"budget": right.index[0], "right": right.iloc[0], "rival": right.iloc[0][others].idxmax()}
    lost = list(right.index[right[others].max(axis=1) > right[best]])
    return Result(*say.each("result", *overall, **at_smallest, lost=lost, beaten=beaten_ceiling(runs)))


class _AtPrice(NamedTuple):
    """How our strategy fares at one price of a coarse question, which is one case."""

    price: float
    outcome: str
    reaches: bool  # the target, with every seed
    comparison: Comparison | None = None  # if the costs can be ranked


def priced_findings(runs: pd.DataFrame, about: About, grid: PricedGrid) -> Findings:
    if OURS_PRICED not in grid.strategies or len(grid.strategies) == 1:
        return Findings()
    cases, table = [_at_price(runs, price, grid) for price in grid.coarse_prices], f"priced_{about.dataset}"
    verdict = verdict_of([case.outcome for case in cases])
    judgement = Judgement(verdict, "", table, *say.each("priced_claim", about, grid, cases))
    headline = Headline(verdict, table, *say.each("priced_headline", about, judgement))
    return Findings([headline], [judgement], say.each("priced_claim_notes") + about.small_print)


def _at_price(runs: pd.DataFrame, price: float, grid: PricedGrid) -> _AtPrice:
    paid = costs_to_reach(at_price(runs, price), grid.target)
    always_reaches = np.isfinite(paid).all()
    comparison = compare(-paid.clip(upper=grid.costs[-1]), OURS_PRICED)
    if not always_reaches[OURS_PRICED] or comparison is None:
        return _AtPrice(price, FAILS if always_reaches.any() and len(grid.seeds) > 1 else OPEN, reaches=False)
    early = [name for name in paid if is_upper_bound(paid[name], grid)]
    if OURS_PRICED in early and len(early) > 1:
        return _AtPrice(price, OPEN, reaches=True)
    return _AtPrice(price, comparison.outcome, reaches=True, comparison=comparison)


def priced_opening(runs: pd.DataFrame, about: About, grid: PricedGrid) -> Result:
    """What the two cheapest strategies pay for the target, at the lowest price of a coarse question."""
    paid = costs_to_reach(at_price(runs, grid.coarse_prices[0]), grid.target)
    early = [name for name in paid if is_upper_bound(paid[name], grid)]
    return Result(*say.each("priced_result", about, grid, paid.mean().sort_values(kind="stable")[:2], early))
