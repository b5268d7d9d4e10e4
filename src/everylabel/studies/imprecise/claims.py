"""Applies the rule of each claim of Brust et al. to the published figures and to ours."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from everylabel.metrics.outcomes import Outcomes
from everylabel.studies.imprecise.claim_rules import CLAIMS, Claim
from everylabel.studies.imprecise.evidence import (
    DATASET_TITLES,
    Contrast,
    Evidence,
    Key,
    Measured,
    Published,
    published_results,
    published_table,
)
from everylabel.studies.imprecise.titles import level_title, model_title
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.verdicts import (
    BRUST_ET_AL,
    CASES_NOTE,
    HOLDS,
    NOT_RUN,
    OPEN,
    OPEN_NOTE,
    Findings,
    Headline,
    Judgement,
    predicate,
    tally,
    verdict_of,
    worst_of,
)
from everylabel.studies.presentation.wording import sentences, uncapitalised

_INTERVALS_NOTE = (
    "For imprecise labels, our intervals add, in squares, a paired bootstrap over the test images and a t-interval of "
    "differences paired by seed. Seeds with the very same outcomes count once. A case with one seed is judged on "
    "the test images alone, so another seed might decide it otherwise, and its verdict says so. "
    "Differences are in points of accuracy or, for the quality of mistakes, in levels of the hierarchy. The thresholds "
    "in the rules are our reading of the paper's words."
)


class Cases(NamedTuple):
    outcomes: list[str]  # one for each case, which is NOT_RUN where a run is lacking
    difference: str  # the mean, over the cases that ran, of each one's narrowest lead; empty if no seed has all
    has_one_seed: bool

    @property
    def that_ran(self) -> list[str]:
        return [outcome for outcome in self.outcomes if outcome != NOT_RUN]


def try_cases(claim: Claim, evidence: Evidence) -> Cases:
    outcomes, narrowest = [], []
    for case in claim.cases(evidence):
        estimates = [estimate for contrast in case if (estimate := evidence.estimate(contrast))]
        if len(estimates) < len(case):
            outcomes.append(NOT_RUN)
            continue
        outcomes.append(worst_of(own.outcome(claim.bounds) for own in estimates))
        narrowest.append(min(zip(estimates, case, strict=True), key=lambda pair: pair[0].mean)[1])
    difference = _mean_difference(evidence, narrowest) if narrowest else ""
    return Cases(outcomes, difference, any(map(evidence.has_one_seed, narrowest)))


def main_claim_cases(evidence: Evidence) -> dict[tuple[str, float], str]:
    """The outcome of the main claim about Table II, by noise model and level."""
    (claim,) = (own for claims in CLAIMS.values() for own in claims if own.is_main and own.table == "table2")
    keys = (next(iter(case[0])) for case in claim.cases(evidence))
    return {(key.noise, key.level): own for key, own in zip(keys, try_cases(claim, evidence).outcomes, strict=True)}


def _mean_difference(evidence: Evidence, contrasts: Sequence[Contrast]) -> str:
    average: dict[Key, float] = defaultdict(float)
    for contrast in contrasts:
        for key, weight in contrast.items():
            average[key] += weight / len(contrasts)
    if not (estimate := evidence.estimate(average)):
        return ""
    decimals = 2 if next(iter(average)).metric == "lca_depth" else 1
    return estimate.text(decimals)


def paper_dataset(table: str) -> str:
    return published_table(table).dataset.iloc[0]


def published_evidence(table: str, results: pd.DataFrame | None = None) -> Published:
    results = published_results() if results is None else results
    return Published(results[results.dataset == paper_dataset(table)])


def scope_of(about: About, table: str) -> str:
    """How a study differs from the paper's experiment, in words that follow a verdict."""
    if about.source != paper_dataset(table):
        return " on proxy data"
    return " with frozen features" if about.regime == "frozen" else ""


def imprecise_findings(runs: pd.DataFrame, datasets: Sequence[About], outcomes: Mapping[str, Outcomes]) -> Findings:
    """A judgement per claim and dataset that bears on it, and a headline per dataset that bears on a main claim."""
    measured = {about.dataset: Measured(runs[runs.dataset == about.dataset], outcomes) for about in datasets}
    judgements, headlines = [], {}
    for topic, claims in CLAIMS.items():
        for claim in claims:
            for about in (about for about in datasets if claim.table in about.tables):
                cases = try_cases(claim, measured[about.dataset])
                if not cases.that_ran:
                    continue
                papers = _settings_of_paper(claim)
                ran = measured[about.dataset].cells[["noise", "level"]].itertuples(index=False, name=None)
                left_out = papers - set(ran)
                judgement = _judgement(topic, claim, about, cases, _name_settings(left_out))
                judgements.append(judgement)
                if claim.is_main and about.dataset not in headlines:
                    headlines[about.dataset] = _headline(judgement, about, cases, len(papers - left_out), len(papers))
    notes = [CASES_NOTE, _INTERVALS_NOTE, *(text for about in datasets for text in about.small_print)]
    return Findings(list(headlines.values()), judgements, notes)


def _judgement(topic: str, claim: Claim, about: About, cases: Cases, left_out: str) -> Judgement:
    verdict = verdict_of(cases.outcomes, claim.share)
    published = try_cases(claim, published_evidence(claim.table))
    return Judgement(
        topic=f"Brust et al.: {uncapitalised(topic)}",
        claim=claim.text,
        rule=claim.rule,
        published=_figures(DATASET_TITLES[paper_dataset(claim.table)], published.that_ran, published.difference),
        measured=sentences(_figures(about.title, cases.outcomes, cases.difference), left_out),
        verdict=verdict,
        table=claim.table,
        scope=scope_of(about, claim.table)
        + (", at the levels that ran" if left_out and verdict == HOLDS else "")
        + ", with one seed" * cases.has_one_seed,
    )


def _figures(dataset: str, outcomes: Sequence[str], difference: str) -> str:
    if not outcomes:
        return "The paper gives no figures."
    if len(outcomes) == 1:
        return f"{dataset}: the difference is {difference}."
    mean = f"The mean difference is {difference}." if difference else ""
    return sentences(f"{dataset}: {uncapitalised(tally(outcomes))}", mean)


def _settings_of_paper(claim: Claim) -> set[tuple[str, float]]:
    """The noise settings on which the paper rests the claim."""
    keys = (key for case in claim.cases(published_evidence(claim.table)) for contrast in case for key in contrast)
    return {(key.noise, key.level) for key in keys}


def _name_settings(left_out: set[tuple[str, float]]) -> str:
    by_model: dict[str, list[str]] = defaultdict(list)
    for model, level in sorted(left_out):
        by_model[model].append(level_title(model, level))
    if not by_model:
        return ""
    models = [f"{model_title(model)} ({', '.join(levels)})" for model, levels in by_model.items()]
    return f"Of the paper's settings, these were not run: {', '.join(models)}."


def _headline(judgement: Judgement, about: About, cases: Cases, ran: int, of_paper: int) -> Headline:
    """`ran` counts those of the paper's settings that the study has."""
    claim = (
        f"{BRUST_ET_AL} propose CHILLAX for learning from imprecise labels. Their claim is: "
        f"{uncapitalised(judgement.claim)} We take that to mean: {uncapitalised(judgement.rule)} Each comparison "
        "is one case, and its difference is the lead of CHILLAX over the stronger rival, in points of accuracy."
    )
    measured = sentences(f"Measured on {judgement.measured}", OPEN_NOTE if judgement.verdict == OPEN else "")
    published = f"Published on {judgement.published}"
    if scope_of(about, judgement.table):
        model = "linear heads on frozen features" if about.regime == "frozen" else "a network"
        published += (
            f" The paper trained a whole ResNet-50 on that dataset, and this study trains {model} on {about.title}. "
            "So it shows how far the claim carries over, and not whether the paper's own figures are right."
        )
    verdict = predicate(judgement.verdict) + " with one seed" * cases.has_one_seed
    if ran == of_paper:
        title = f"The paper's main claim {verdict} on {about.title}."
        return Headline(judgement.verdict, title, [claim, measured, published], judgement.table)
    title = (
        f"On {about.title}, the paper's main claim is tested only in part, at {ran} of its {of_paper} settings. "
        f"At the levels that ran, the claim {verdict}."
    )
    return Headline(OPEN, title, [claim, measured, published], judgement.table)
