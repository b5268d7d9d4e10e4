"""Applies each claim's rule to the published figures and to ours."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from everylabel.metrics.outcomes import Outcomes
from everylabel.reporting.about import About
from everylabel.reporting.imprecise.claim_rules import CLAIMS, Claim
from everylabel.reporting.imprecise.evidence import Contrast, Estimate, Evidence, FirstEdition, Key, Measured, Published
from everylabel.reporting.imprecise.published import published_results, published_table
from everylabel.reporting.table import Cell, Panel, Section, Table

HOLDS, FAILS, OPEN, NOT_RUN = "holds", "does not hold", "inconclusive", "not run"
COLUMNS = ["claim", "rule", "published", "measured", "verdict"]
_FLICKR = "Imprecision in Flickr (section V-F)"
_ROUNDING = 1e-9
_NOTE = (
    "A case bears a claim out if the 95% interval of each difference in it lies where the rule says, and contradicts "
    "it if one lies wholly elsewhere; other cases are open. The claim holds if enough cases bear it out, does not hold "
    "if too few would even with the open ones, and is else inconclusive. {} The difference shown is the mean over the "
    "cases of each one's narrowest lead. The thresholds are our reading of the paper's words."
)
_FIRST_INTERVALS = (
    "Our intervals are t-intervals of differences paired by seed; a single run has none, and is taken as it stands."
)
_SEED_INTERVALS = "Our intervals are t-intervals of differences paired by seed. Without one, a case is open."
_INTERVALS = (
    "Our intervals add, in squares, a paired bootstrap over the test images and a t-interval of differences paired by "
    "seed, in which seeds with the very same outcomes count once. A case with only one seed is open."
)


class Finding(NamedTuple):
    verdict: str
    figures: str


def judge(claim: Claim, evidence: Evidence) -> Finding:
    outcomes, narrowest = [], []
    for case in claim.cases(evidence):
        estimates = [estimate for contrast in case if (estimate := evidence.estimate(contrast))]
        if len(estimates) == len(case):
            each = [_outcome(estimate, claim.bounds) for estimate in estimates]
            each = each if all(map(evidence.is_replicated, case)) else [OPEN]
            outcomes.append(FAILS if FAILS in each else OPEN if OPEN in each else HOLDS)
            narrowest.append(min(zip(estimates, case, strict=True), key=lambda pair: pair[0].mean)[1])
    if not outcomes:
        return Finding(NOT_RUN, "")
    held, still_open, needed = outcomes.count(HOLDS), outcomes.count(OPEN), claim.share * len(outcomes) - _ROUNDING
    verdict = HOLDS if held >= needed else OPEN if held + still_open >= needed else FAILS
    tally = f"{held} of {len(outcomes)} cases{f', {still_open} open' * bool(still_open)}; " * (len(outcomes) > 1)
    return Finding(verdict, tally + _difference(evidence, narrowest))


def _outcome(estimate: Estimate, bounds: tuple[float, float]) -> str:
    low, high = (estimate.mean + side * (estimate.margin or 0) for side in (-1, 1))
    if bounds[0] + _ROUNDING < low and high <= bounds[1] + _ROUNDING:
        return HOLDS
    return FAILS if high <= bounds[0] + _ROUNDING or low > bounds[1] + _ROUNDING else OPEN


def _difference(evidence: Evidence, contrasts: Sequence[Contrast]) -> str:
    average: dict[Key, float] = defaultdict(float)
    for contrast in contrasts:
        for key, weight in contrast.items():
            average[key] += weight / len(contrasts)
    if not (estimate := evidence.estimate(average)):
        return "no seed has them all"
    decimals = 2 if next(iter(average)).metric == "lca_depth" else 1
    mean, margin = estimate

    def signed(value: float) -> str:
        return f"{value:+z.{decimals}f}".replace("-", "−")

    interval = "(no interval)" if margin is None else f"[{signed(mean - margin)}, {signed(mean + margin)}]"
    is_one_seed = margin is not None and not evidence.is_replicated(average)
    return f"difference {signed(mean)} {interval}" + ", one seed" * is_one_seed


def published_evidence(table: str, results: pd.DataFrame | None = None) -> Published:
    results = published_results() if results is None else results
    return Published(results[results.dataset == published_table(table).dataset.iloc[0]])


def claims_table(
    runs: pd.DataFrame | None,
    datasets: Sequence[About],
    flickr: Sequence[Mapping[str, str]],
    outcomes: Mapping[str, Outcomes] | None = None,
) -> Table:
    """A row per claim and dataset that bears on it. `flickr` holds the depth study's own findings, if it was run."""
    is_first = not outcomes and all(about.edition < 2 for about in datasets)
    kind, method = (
        (FirstEdition, _FIRST_INTERVALS) if is_first else (Measured, _INTERVALS if outcomes else _SEED_INTERVALS)
    )
    measured = (
        {} if runs is None else {own.dataset: kind(runs[runs.dataset == own.dataset], outcomes) for own in datasets}
    )
    rows = {
        heading: [row for claim in claims for row in _rows(claim, datasets, measured)]
        for heading, claims in CLAIMS.items()
    }
    suffixes = {"paper": "", "proxy": " on proxy data", "invented": " on invented data"}
    rows[_FLICKR] = [[*(own[name] for name in COLUMNS[:-1]), own["verdict"] + suffixes[own["data"]]] for own in flickr]
    rows[_FLICKR] = rows[_FLICKR] or [
        [
            "Titles are Poisson-like; descriptions and tags, shifted-geometric.",
            "Fits by likelihood.",
            "By eye",
            "–",
            NOT_RUN,
        ]
    ]
    header = [name.capitalize() for name in COLUMNS]
    sections = [Section(heading, [Panel(header, [[*map(Cell, row)] for row in own])]) for heading, own in rows.items()]
    sheet = pd.DataFrame([[heading, *row] for heading, own in rows.items() for row in own], columns=["topic", *COLUMNS])
    notes = [_NOTE.format(method), *(text for about in datasets for text in (about.caption, *about.caveats))]
    return Table("The claims of Brust et al.", sections, sheet, notes, is_prose=True)


def _rows(claim: Claim, datasets: Sequence[About], measured: Mapping[str, Measured]) -> list[list[str]]:
    start = [claim.text, claim.rule, judge(claim, published_evidence(claim.table)).figures or "no figures"]
    rows = []
    for about in (about for about in datasets if claim.table in about.tables):
        verdict, figures = judge(claim, measured[about.dataset])
        if verdict != NOT_RUN:
            is_proxy = about.source != published_table(claim.table).dataset.iloc[0]
            suffix = " on proxy data" if is_proxy else " with frozen features" * (about.regime == "frozen")
            rows.append([*start, f"{about.title}: " * (len(datasets) > 1) + figures, verdict + suffix])
    return rows or [[*start, "–", NOT_RUN]]
