"""The claims table and the opening as editions 1 and 2 of the report worded them.

`verify` rebuilds a record by the edition that made it, so no word here may change. No new report uses this module.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from everylabel.budget.strategies import strategy_title
from everylabel.metrics.outcomes import Outcomes
from everylabel.noise.setting import SIMULATED
from everylabel.studies.budget.scoring import read_budget_runs
from everylabel.studies.budget.summary import ranked_strategies
from everylabel.studies.flickr.findings import SCOPES, flickr_opening
from everylabel.studies.imprecise.claim_rules import CLAIMS, Claim
from everylabel.studies.imprecise.claims import published_evidence, scope_of, try_cases
from everylabel.studies.imprecise.evidence import Evidence, FirstEdition, Measured
from everylabel.studies.imprecise.runs import MODEL_TITLES, level_title, method_title, read_runs_csv
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.failures import without_diverged
from everylabel.studies.presentation.table import Cell, Panel, Section, Table
from everylabel.studies.presentation.verdicts import HOLDS, NOT_RUN, OPEN, verdict_of
from everylabel.studies.priced.record import priced_opening
from everylabel.studies.records.contents import Contents

COLUMNS = ["claim", "rule", "published", "measured", "verdict"]
_FLICKR = "Imprecision in Flickr (section V-F)"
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
    """By the cases that ran alone."""
    cases = try_cases(claim, evidence)
    if not (outcomes := cases.that_ran):
        return Finding(NOT_RUN, "")
    held, still_open = outcomes.count(HOLDS), outcomes.count(OPEN)
    tally = f"{held} of {len(outcomes)} cases{f', {still_open} open' * bool(still_open)}; " * (len(outcomes) > 1)
    difference = f"difference {cases.difference}" if cases.difference else "no seed has them all"
    return Finding(verdict_of(outcomes, claim.share), tally + difference)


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
    rows[_FLICKR] = [[*(own[name] for name in COLUMNS[:-1]), own["verdict"] + SCOPES[own["data"]]] for own in flickr]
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
            suffix = scope_of(about, claim.table)
            rows.append([*start, f"{about.title}: " * (len(datasets) > 1) + figures, verdict + suffix])
    return rows or [[*start, "–", NOT_RUN]]


def opening(folder: Path, contents: Contents) -> list[str]:
    """A short paragraph per dataset."""
    paragraphs = []
    for name in contents.datasets:
        runs = read_runs_csv(folder / "runs.csv")
        paragraphs.append(
            _imprecise_opening(runs[runs.dataset == name], About.read(folder / "data" / name / "about.json"))
        )
    for name in contents.budget_datasets:
        runs = read_budget_runs(folder / "budget_runs.csv")
        paragraphs.append(
            _budget_opening(runs[runs.dataset == name], About.read(folder / "data" / name / "about.json"))
        )
    paragraphs += [priced_opening(folder, name, contents.priced) for name in contents.priced_datasets]
    return paragraphs + ([flickr_opening(folder)] if contents.has_flickr else [])


def _imprecise_opening(runs: pd.DataFrame, about: About) -> str:
    runs = without_diverged(runs[runs.inaccuracy == runs.inaccuracy.min()], ["top1"]).dropna(subset="top1")
    if runs.empty:
        return f"On {about.title}, every run diverged."
    top1 = runs.pivot_table("top1", ["noise", "level"], "method").rename(columns=method_title)
    precise = runs.groupby(["noise", "level"]).precise_share.mean()
    noise, _ = hardest = min(precise.index, key=lambda own: (own[0] == "none", own[0] in SIMULATED, precise[own]))
    model = "simulated" if noise in SIMULATED else MODEL_TITLES[noise]
    setting = "without imprecision" if noise == "none" else f"at {model} noise ({level_title(*hardest)})"
    wrong = f" and {100 * share:g}% are made random" if (share := runs.inaccuracy.iloc[0]) else ""
    ranked = ", ".join(f"{name} {value:.1f}%" for name, value in top1.loc[hardest].dropna().sort_values()[::-1].items())
    sentences = [
        f"On {about.title} ({about.regime}, {about.backbone}), {setting}, where {precise[hardest]:.0f}% of the "
        f"training labels name a leaf{wrong}, top-1 accuracy is: {ranked}."
    ]
    if noise != "none" and "none" in top1.index:
        sentences.append(f"With all labels precise, the best reaches {top1.loc['none'].max(axis=None):.1f}%.")
    if min(top1.shape) > 1:
        wins = top1.eq(top1.max(axis=1), axis=0).sum()
        leaders = wins.index[wins == wins.max()]
        have = "has" if len(leaders) == 1 else "each have"
        sentences.append(f"{' and '.join(leaders)} {have} the best mean in {wins.max()} of {len(top1)} settings.")
    return " ".join([*sentences, *["This is one seed."] * (runs.seed.nunique() == 1), *about.caveats])


def _budget_opening(runs: pd.DataFrame, about: About) -> str:
    best, budget = ranked_strategies(runs)[0], runs.budget.min()
    right = runs[runs.budget == budget].groupby("strategy").label_accuracy.mean()
    baseline = f", against {right['smoothing']:.1f}% for the baseline, smoothing" * (best != "smoothing")
    sentences = [
        f"On {about.title} ({about.regime}, {about.backbone}), the strategy “{strategy_title(best)}” gives the fixed "
        "model the lowest test KL over all budgets.",
        f"With {budget:g} annotations per image, {right[best]:.1f}% of its labels are right{baseline}.",
    ]
    return " ".join([*sentences, *about.caveats])
