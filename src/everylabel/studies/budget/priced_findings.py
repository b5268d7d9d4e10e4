"""Whether our way of choosing questions is the cheapest, on one dataset."""

import numpy as np
import pandas as pd

from everylabel.studies.budget.priced_table import at_price, costs_to_reach, is_upper_bound
from everylabel.studies.budget.settings import PricedGrid
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.intervals import compare
from everylabel.studies.presentation.verdicts import (
    CASES_NOTE,
    FAILS,
    OPEN,
    OPEN_NOTE,
    Findings,
    Headline,
    Judgement,
    Result,
    predicate,
    tally,
    verdict_of,
)
from everylabel.studies.presentation.wording import listed, sentences, uncapitalised

OURS = "coverage"
_INTERVALS_NOTE = (
    "For priced questions, our intervals are t-intervals of differences paired by seed. A rival that never reaches the "
    "target counts with the largest budget, which understates its cost."
)


def priced_findings(runs: pd.DataFrame, about: About, grid: PricedGrid) -> Findings:
    if OURS not in grid.strategies or len(grid.strategies) == 1:
        return Findings()
    outcomes, figures = zip(*(_case(runs, price, grid) for price in grid.coarse_prices), strict=True)
    judgement = Judgement(
        topic="Our own strategy for priced questions, against its best rival",
        claim=f"{grid.title_of(OURS)} reaches {grid.target:g}% top-1 accuracy at the lowest cost.",
        rule="It costs less than every other strategy, at every price of a coarse question.",
        published="No paper claims this.",
        measured=f"{about.title}: {uncapitalised(sentences(tally(outcomes, 'prices'), *figures))}",
        verdict=verdict_of(outcomes),
        table=f"priced_{about.dataset}",
    )
    claim = (
        f"This benchmark is our own, and tests no paper. Our claim is: {judgement.claim} "
        f"We take that to mean: {uncapitalised(judgement.rule)}"
    )
    measured = sentences(f"Measured on {judgement.measured}", OPEN_NOTE if judgement.verdict == OPEN else "")
    title = f"Our claim {predicate(judgement.verdict)} on {about.title}."
    notes = [CASES_NOTE, _INTERVALS_NOTE, *about.small_print]
    return Findings([Headline(judgement.verdict, title, [claim, measured], judgement.table)], [judgement], notes)


def _case(runs: pd.DataFrame, price: float, grid: PricedGrid) -> tuple[str, str]:
    """The outcome at one price of a coarse question, and a sentence with its figures."""
    paid = costs_to_reach(at_price(runs, price), grid.target)
    always_reaches = np.isfinite(paid).all()
    comparison = compare(-paid.clip(upper=grid.costs[-1]), OURS)
    if not always_reaches[OURS] or comparison is None:
        outcome = FAILS if always_reaches.any() and len(grid.seeds) > 1 else OPEN
        return outcome, f"At the price {price:g}, it does not reach the target with every seed."
    early = [name for name in paid if is_upper_bound(paid[name], grid)]
    if OURS in early and len(early) > 1:
        return OPEN, f"At the price {price:g}, it and a rival both meet the target by the first round."
    rival, saving = grid.title_of(comparison.best_rival), comparison.lead.text(0)
    return comparison.outcome, f"At the price {price:g}, its saving against the best rival, “{rival}”, is {saving}."


def priced_opening(runs: pd.DataFrame, about: About, grid: PricedGrid) -> Result:
    price, small_print = grid.coarse_prices[0], sentences(*about.small_print)
    paid = costs_to_reach(at_price(runs, price), grid.target)

    def cost(name: str) -> str:
        if not np.isfinite(paid[name]).all():
            return f"more than {grid.costs[-1]:g}"
        return "at most " * is_upper_bound(paid[name], grid) + f"{paid[name].mean():.0f}"

    setting = f"On {about.title}, with a simulated expert and coarse questions at {price:g} of the price"
    if len(early := [name for name in paid if is_upper_bound(paid[name], grid)]) > 1:
        text = f"{len(early)} strategies reach {grid.target:g}% top-1 accuracy at the first cost, {grid.costs[0]:g}"
        return Result(f"{setting}, {text}. So that cost does not rank them.", small_print)
    cheapest = [f"{cost(name)} for “{grid.title_of(name)}”" for name in paid.mean().sort_values(kind="stable").index]
    return Result(f"{setting}, {grid.target:g}% top-1 accuracy costs {listed(cheapest[:2])}.", small_print)
