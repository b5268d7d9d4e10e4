"""The few sentences with which a report opens."""

from pathlib import Path

import pandas as pd

from everylabel.budget.scoring import read_budget_runs
from everylabel.budget.strategies import strategy_title
from everylabel.flickr.fits import MOST_BELOW
from everylabel.flickr.results import Origin, select
from everylabel.noise.setting import SIMULATED
from everylabel.records.contents import Contents
from everylabel.reporting.about import About
from everylabel.reporting.budget.summary import ranked_strategies
from everylabel.reporting.failures import FAILURES, without_diverged
from everylabel.reporting.flickr.tables import NAMES
from everylabel.reporting.imprecise.runs import (
    MODEL_TITLES,
    level_title,
    method_title,
    read_runs_csv,
    run_name,
)
from everylabel.reporting.priced.record import priced_opening


def opening(folder: Path, contents: Contents) -> list[str]:
    """A short paragraph per dataset."""
    paragraphs = []
    for name in contents.datasets:
        runs = read_runs_csv(folder / "runs.csv")
        paragraphs.append(_imprecise(runs[runs.dataset == name], About.read(folder / "data" / name / "about.json")))
    for name in contents.budget_datasets:
        runs = read_budget_runs(folder / "budget_runs.csv")
        paragraphs.append(_budget(runs[runs.dataset == name], About.read(folder / "data" / name / "about.json")))
    paragraphs += [priced_opening(folder, name, contents.priced) for name in contents.priced_datasets]
    return paragraphs + ([_flickr(folder / "flickr")] if contents.has_flickr else [])


def failed_runs(folder: Path, contents: Contents) -> list[str]:
    """Each run that diverged or stayed at chance."""
    named = []
    if contents.datasets:
        named += [(run_name(run), run) for run in read_runs_csv(folder / "runs.csv").to_dict("records")]
    if contents.budget_datasets:
        runs = read_budget_runs(folder / "budget_runs.csv").to_dict("records")
        named += [
            ("{dataset} {strategy} budget {budget:g} slice {slice} seed {seed}".format(**run), run) for run in runs
        ]
    return [f"{name} {FAILURES[run['failure']]}." for name, run in named if run.get("failure") in FAILURES]


def _imprecise(runs: pd.DataFrame, about: About) -> str:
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


def _budget(runs: pd.DataFrame, about: About) -> str:
    best, budget = ranked_strategies(runs)[0], runs.budget.min()
    right = runs[runs.budget == budget].groupby("strategy").label_accuracy.mean()
    baseline = f", against {right['smoothing']:.1f}% for the baseline, smoothing" * (best != "smoothing")
    sentences = [
        f"On {about.title} ({about.regime}, {about.backbone}), the strategy “{strategy_title(best)}” gives the fixed "
        "model the lowest test KL over all budgets.",
        f"With {budget:g} annotations per image, {right[best]:.1f}% of its labels are right{baseline}.",
    ]
    return " ".join([*sentences, *about.caveats])


def _flickr(folder: Path) -> str:
    fits = select(pd.read_csv(folder / "fits.csv"), variant="cleaned", most_below=MOST_BELOW).drop_duplicates("field")
    closer = ", ".join(f"{NAMES[fit.better]} for {fit.field.removesuffix('s')}s" for fit in fits.itertuples())
    finding = f"The noise model closer to their depth in WordNet is: {closer}." if closer else "They allow no fit."
    origin = Origin.read(folder)
    caveat = {"invented": " The text says nothing about Flickr.", "proxy": " This is not the paper's crawl."}
    return f"{origin.title}: {origin.records:,} records. {finding}{caveat.get(origin.data, '')}"
