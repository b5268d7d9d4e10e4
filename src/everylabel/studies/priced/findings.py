"""Whether our way of choosing questions is the cheapest, on one dataset."""

import numpy as np
import pandas as pd

from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.paired import compare
from everylabel.studies.presentation.verdicts import (
    ALL,
    CASES_NOTE,
    FAILS,
    OPEN,
    OPEN_NOTE,
    Findings,
    Headline,
    Judgement,
    predicate,
    sentences,
    tally,
    uncapitalised,
    verdict_of,
)
from everylabel.studies.priced.settings import PricedGrid, strategy_entry
from everylabel.studies.priced.table import at_price, costs_to_reach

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
        claim=f"{strategy_entry(OURS).title} reaches {grid.target:g}% top-1 accuracy at the lowest cost.",
        rule="It costs less than every other strategy, at every price of a coarse question.",
        published="No paper claims this.",
        measured=f"{about.title}: {uncapitalised(sentences(tally(outcomes, 'prices'), *figures))}",
        verdict=verdict_of(outcomes, ALL),
        table=f"priced_{about.dataset}",
    )
    claim = (
        f"This benchmark is our own, and tests no paper. Our claim is: {judgement.claim} "
        f"We take that to mean: {uncapitalised(judgement.rule)}"
    )
    measured = sentences(f"Measured on {judgement.measured}", OPEN_NOTE if judgement.verdict == OPEN else "")
    title = f"Our claim {predicate(judgement.verdict)} on {about.title}."
    notes = [CASES_NOTE, _INTERVALS_NOTE, about.caption, *about.caveats]
    return Findings([Headline(judgement.verdict, title, [claim, measured], judgement.table)], [judgement], notes)


def _case(runs: pd.DataFrame, price: float, grid: PricedGrid) -> tuple[str, str]:
    """The outcome at one price of a coarse question, and a sentence with its figures."""
    by_strategy = at_price(runs, price).groupby("strategy")
    paid = pd.DataFrame({name: costs_to_reach(own, grid.target) for name, own in by_strategy})
    always_reaches = np.isfinite(paid).all()
    comparison = compare(-paid.clip(upper=grid.costs[-1]), OURS)
    if not always_reaches[OURS] or comparison is None:
        outcome = FAILS if always_reaches.any() and len(grid.seeds) > 1 else OPEN
        return outcome, f"At the price {price:g}, it does not reach the target with every seed."
    rival, saving = strategy_entry(comparison.best_rival).title, comparison.lead.text(0)
    return comparison.outcome, f"At the price {price:g}, its saving against the best rival, “{rival}”, is {saving}."
