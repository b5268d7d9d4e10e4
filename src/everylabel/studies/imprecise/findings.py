"""What a study of imprecise labels shows: each claim of Brust et al., by their figures and ours, and its result."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from everylabel.metrics.ranking import Outcomes
from everylabel.noise.setting import SIMULATED
from everylabel.studies.imprecise import say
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
from everylabel.studies.imprecise.runs import settings_in, with_fewest_wrong_labels
from everylabel.studies.imprecise.titles import Titles, level_title, model_title
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.verdicts import (
    HOLDS,
    NOT_RUN,
    OPEN,
    Findings,
    Headline,
    Judgement,
    Result,
    verdict_of,
    worst_of,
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
        for claim, about in product(claims, datasets):
            evidence = measured[about.dataset]
            if claim.table not in about.tables or not (cases := try_cases(claim, evidence)).that_ran:
                continue
            papers = _settings_of_paper(claim)
            left_out = papers - set(settings_in(evidence.cells))
            judgements.append(judgement := _judgement(topic, claim, about, cases, left_out))
            if claim.is_main and about.dataset not in headlines:
                is_proxy, counts = bool(scope_of(about, claim.table)), (len(papers - left_out), len(papers))
                texts = say.each("headline", about, judgement, cases.has_one_seed, is_proxy, *counts)
                headlines[about.dataset] = Headline(OPEN if left_out else judgement.verdict, claim.table, *texts)
    notes = say.each("claim_notes") + [text for about in datasets for text in about.small_print]
    return Findings(list(headlines.values()), judgements, notes)


def _judgement(topic: str, claim: Claim, about: About, cases: Cases, left_out: set[tuple[str, float]]) -> Judgement:
    """The verdict on one claim and dataset. `left_out` are the paper's settings that the study has not run."""
    verdict, levels = verdict_of(cases.outcomes, claim.share), defaultdict(list)
    for model, level in sorted(left_out):
        levels[model_title(model)].append(level_title(model, level))
    published = DATASET_TITLES[paper_dataset(claim.table)], try_cases(claim, published_evidence(claim.table))
    scope = scope_of(about, claim.table) + ", at the levels that ran" * (bool(left_out) and verdict == HOLDS)
    texts = say.each("claim", about, topic, claim, cases, *published, levels)
    return Judgement(verdict, scope + ", with one seed" * cases.has_one_seed, claim.table, *texts)


def _settings_of_paper(claim: Claim) -> set[tuple[str, float]]:
    """The noise settings on which the paper rests the claim."""
    keys = (key for case in claim.cases(published_evidence(claim.table)) for contrast in case for key in contrast)
    return {(key.noise, key.level) for key in keys}


def imprecise_opening(runs: pd.DataFrame, about: About) -> Result:
    """The opening speaks of the runs with the fewest wrong labels, which are those of the first table."""
    runs = with_fewest_wrong_labels(runs).dropna(subset="top1")
    if runs.empty:
        return Result(f"On {about.title}, every run diverged.", about.caption)
    # Rounded as the tables are, so that "best" means here what bold means there.
    top1 = runs.pivot_table("top1", ["noise", "level"], "method").map(lambda mean: float(f"{mean:.1f}"))
    precise_share = runs.groupby(["noise", "level"]).precise_share.mean()

    def ease(setting: tuple[str, float]) -> tuple[bool, bool, float, float]:
        """The hardest has the fewest precise labels. Simulated annotators count only if no other noise ran."""
        return setting[0] == "none", setting[0] in SIMULATED, precise_share[setting], top1.loc[setting].max()

    hardest = min(precise_share.index, key=ease)
    first_two = top1.loc[hardest].dropna().sort_values(ascending=False, kind="stable")[:2]
    leader = _leader(top1) if min(top1.shape) > 1 else None
    return Result(*say.each("result", about, runs, Titles(runs), leader, hardest, precise_share[hardest], first_two))


def _leader(top1: pd.DataFrame) -> dict[str, Any]:
    """The method that is best most often. `top1` has a row per setting and a column per method."""
    is_best = top1.eq(top1.max(axis=1), axis=0)
    method = max(top1.columns, key=lambda method: (is_best[method].sum(), top1[method].mean()))
    ties = (is_best[method] & (is_best.sum(axis=1) > 1)).sum()
    return {"method": method, "won": is_best[method].sum(), "settings": len(top1), "ties": ties}
