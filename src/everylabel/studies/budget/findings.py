"""What each benchmark of strategies shows on one dataset: its claims, and its result in a paragraph."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from everylabel.budget.strategies import CEILING, strategy_title
from everylabel.studies.budget.leaderboard import SHOWN, ceiling_note, ranked_strategies
from everylabel.studies.budget.priced_table import at_price, costs_to_reach, is_upper_bound
from everylabel.studies.budget.scoring import TEST_METRICS
from everylabel.studies.budget.settings import PricedGrid
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.intervals import compare
from everylabel.studies.presentation.runs import without_diverged
from everylabel.studies.presentation.verdicts import (
    ALL,
    CASES_NOTE,
    FAILS,
    MOST,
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

OURS, OURS_PRICED = "active", "coverage"
_PLAIN = ("many_roughly", "few_in_detail", "until_consensus", "smoothing")  # they only count votes
_OUR_CLAIMS = {
    "label_accuracy": "delivers the most accurate labels",
    "label_kl": "delivers the labels with the lowest KL",
    "test_accuracy": "gives the fixed model the highest test accuracy",
    "test_kl": "gives the fixed model the lowest test KL",
}
_INTERVALS_NOTE = (
    "For budgets, our intervals are t-intervals of differences paired by slice and seed. Slices share images, so they "
    "are only a guide. A positive lead always favours the strategy that the claim is about."
)
_PRICED_NOTE = (
    "For priced questions, our intervals are t-intervals of differences paired by seed. A rival that never reaches the "
    "target counts with the largest budget, which understates its cost."
)

_NO_PAPER = "No paper claims this."


def budget_findings(runs: pd.DataFrame, about: About) -> Findings:
    runs = without_diverged(runs[runs.strategy != CEILING], TEST_METRICS)
    premise, ours = _premise(runs, about), _our_claims(runs, about)
    notes = [CASES_NOTE, _INTERVALS_NOTE, *about.small_print]
    if premise is None:
        return Findings([], list(ours.values()), notes)
    return Findings([_headline(premise, ours.get("test_kl"), about)], [premise, *ours.values()], notes)


def _premise(runs: pd.DataFrame, about: About) -> Judgement | None:
    ranked = ranked_strategies(runs)
    plain = [name for name in ranked if name in _PLAIN]
    contender = next((name for name in ranked if name not in _PLAIN), None)
    if contender is None or not (found := _over_budgets(runs, "test_kl", contender, plain, MOST)):
        return None
    verdict, figures = found
    return Judgement(
        topic="Schmarje et al.: the premise of the benchmark",
        claim="With the model and the budget fixed, better labelling trains a better model.",
        rule=f"{strategy_title(contender)}, the best strategy that does more than count votes, gives a lower test KL "
        "than all that only count them, at more than half of the budgets.",
        published="The paper leaves the size of the gain open.",
        measured=f"{about.title}: {figures}",
        verdict=verdict,
        table=f"budget_leaderboard_{about.dataset}",
    )


def _our_claims(runs: pd.DataFrame, about: About) -> dict[str, Judgement]:
    """The judgements on our strategy, by metric. Empty if our strategy did not run."""
    strategies, judgements = ranked_strategies(runs), {}
    if OURS not in strategies:
        return {}
    for metric, claim in _OUR_CLAIMS.items():
        if found := _over_budgets(runs, metric, OURS, [name for name in strategies if name != OURS], ALL):
            verdict, figures = found
            judgements[metric] = Judgement(
                topic="Our own strategy, against its best rival",
                claim=f"{strategy_title(OURS)} {claim}.",
                rule="It leads every other strategy at every budget.",
                published=_NO_PAPER,
                measured=f"{about.title}: {figures}",
                verdict=verdict,
                table=f"budget_leaderboard_{about.dataset}",
            )
    return judgements


def _over_budgets(
    runs: pd.DataFrame, metric: str, contender: str, rivals: Sequence[str], share: float
) -> tuple[str, str] | None:
    """The verdict and its figures, with each budget as a case. None if nothing can be compared."""
    _, decimals, more_is_better = SHOWN[metric]
    comparisons = {}
    for budget, own in runs.groupby("budget"):
        scores = own.pivot(index=["slice", "seed"], columns="strategy", values=metric)[[contender, *rivals]]
        if comparison := compare(scores if more_is_better else -scores, contender):
            comparisons[budget] = comparison
    if not comparisons:
        return None

    def lead_at(budget: float) -> str:
        _, rival, lead = comparisons[budget]
        return f"{lead.text(decimals)} at b = {budget:g}, against {strategy_title(rival)}"

    by_lead = sorted(comparisons, key=lambda budget: comparisons[budget].lead.mean)
    leads = f"Its lead is {lead_at(by_lead[0])}."
    if len(by_lead) > 1:
        leads = f"Its smallest lead is {lead_at(by_lead[0])}, and its largest {lead_at(by_lead[-1])}."
    outcomes = [comparison.outcome for comparison in comparisons.values()]
    return verdict_of(outcomes, share), uncapitalised(sentences(tally(outcomes, "budgets"), leads))


def _headline(premise: Judgement, ours: Judgement | None, about: About) -> Headline:
    claim = (
        "Schmarje, Liao and Koch (2021), in “A Data-Centric Image Classification Benchmark”, propose this benchmark "
        f"and report no results on it. Their premise is: {uncapitalised(premise.claim)} "
        f"We take that to mean: {premise.rule}"
    )
    measured = (
        f"Measured on {premise.measured} The budget b counts annotations per image, and KL is the divergence of the "
        "predicted classes from an image's votes, so lower is better."
    )
    paragraphs = [claim, measured]
    if ours:
        paragraphs.append(
            f"The harder claim that {strategy_title(OURS)} also beats its best rival of any kind, at every budget, "
            f"{predicate(ours.verdict)}. Measured on {ours.measured}"
        )
    title = f"The paper's premise {predicate(premise.verdict)} on {about.title}."
    return Headline(premise.verdict, title, paragraphs, premise.table)


def budget_opening(runs: pd.DataFrame, about: About) -> Result:
    scored = without_diverged(runs[runs.strategy != CEILING], TEST_METRICS)
    best, *others = ranked_strategies(scored)
    test_kl = scored.groupby("strategy").test_kl.mean()
    overall = (
        f"On {about.title}, averaged over the budgets, {strategy_title(best)} gives the fixed model a test KL of "
        f"{test_kl[best]:.3f}"
    )
    if not others:
        return Result(f"{overall}.", sentences(*about.small_print))
    # Rounded as the leaderboard is.
    right = scored.pivot_table("label_accuracy", "budget", "strategy").map(lambda mean: float(f"{mean:.1f}"))
    smallest, rival_right = right.index[0], right[others]
    rival = rival_right.loc[smallest].idxmax()
    lost = [f"{budget:g}" for budget in right.index[rival_right.max(axis=1) > right[best]]]
    text = (
        f"{overall}, the lowest, against {test_kl[others[0]]:.3f} for {strategy_title(others[0])}. "
        f"With {smallest:g} annotations per image, {right.loc[smallest, best]:.1f}% of its labels are right, against "
        f"{right.loc[smallest, rival]:.1f}% for the best rival there, {strategy_title(rival)}."
    )
    losses = f"With {listed(lost)} annotations per image, a rival's labels are more often right." if lost else ""
    return Result(text, sentences(losses, ceiling_note(runs), *about.small_print))


def priced_findings(runs: pd.DataFrame, about: About, grid: PricedGrid) -> Findings:
    if OURS_PRICED not in grid.strategies or len(grid.strategies) == 1:
        return Findings()
    outcomes, figures = zip(*(_at_one_price(runs, price, grid) for price in grid.coarse_prices), strict=True)
    judgement = Judgement(
        topic="Our own strategy for priced questions, against its best rival",
        claim=f"{grid.title_of(OURS_PRICED)} reaches {grid.target:g}% top-1 accuracy at the lowest cost.",
        rule="It costs less than every other strategy, at every price of a coarse question.",
        published=_NO_PAPER,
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
    notes = [CASES_NOTE, _PRICED_NOTE, *about.small_print]
    return Findings([Headline(judgement.verdict, title, [claim, measured], judgement.table)], [judgement], notes)


def _at_one_price(runs: pd.DataFrame, price: float, grid: PricedGrid) -> tuple[str, str]:
    """The outcome at one price of a coarse question, and a sentence with its figures."""
    paid = costs_to_reach(at_price(runs, price), grid.target)
    always_reaches = np.isfinite(paid).all()
    comparison = compare(-paid.clip(upper=grid.costs[-1]), OURS_PRICED)
    if not always_reaches[OURS_PRICED] or comparison is None:
        outcome = FAILS if always_reaches.any() and len(grid.seeds) > 1 else OPEN
        return outcome, f"At the price {price:g}, it does not reach the target with every seed."
    early = [name for name in paid if is_upper_bound(paid[name], grid)]
    if OURS_PRICED in early and len(early) > 1:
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
