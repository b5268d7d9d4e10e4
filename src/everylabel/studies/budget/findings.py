"""What the annotation-budget benchmark shows on one dataset: its claims, and its result in a paragraph."""

from collections.abc import Sequence

import pandas as pd

from everylabel.budget.strategies import CEILING, strategy_title
from everylabel.studies.budget.leaderboard import SHOWN, ceiling_note, ranked_strategies
from everylabel.studies.budget.scoring import TEST_METRICS
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.intervals import compare
from everylabel.studies.presentation.runs import without_diverged
from everylabel.studies.presentation.verdicts import (
    ALL,
    CASES_NOTE,
    MOST,
    Findings,
    Headline,
    Judgement,
    Result,
    predicate,
    tally,
    verdict_of,
)
from everylabel.studies.presentation.wording import listed, sentences, uncapitalised

OURS = "active"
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
    """By metric. Empty if our strategy did not run."""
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
                published="No paper claims this.",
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
