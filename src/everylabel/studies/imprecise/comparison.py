"""The comparison that a study asks for with `compare`: a method's lead over each rival, with paired intervals."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import nan

import pandas as pd

from everylabel.metrics.outcomes import Outcomes
from everylabel.noise.setting import NoiseSetting
from everylabel.studies.imprecise.cells import caveats_of, measured_cell, notes_on_marks
from everylabel.studies.imprecise.evidence import Key, Measured
from everylabel.studies.imprecise.runs import METRICS, settings_in
from everylabel.studies.imprecise.titles import Titles, own_table_title
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.intervals import Estimate
from everylabel.studies.presentation.runs import without_diverged
from everylabel.studies.presentation.table import Cell, Panel, Section, Table
from everylabel.studies.presentation.verdicts import FAILS, HOLDS, OPEN, Findings, Headline
from everylabel.studies.presentation.wording import counted, listed, sentences

AHEAD, BEHIND, UNDECIDED = "ahead", "behind", "undecided"
_NOTE = (
    "Brackets hold 95% intervals, and a lead is bold if its interval lies above 0. An interval adds, in squares, a "
    "paired bootstrap over the test images and a t-interval of differences paired by seed. It is not corrected for the "
    "number of comparisons."
)
_ONE_SEED = "There is one seed, so the intervals cover only the choice of test images."


def comparison_table(runs: pd.DataFrame, datasets: Sequence[About], outcomes: Mapping[str, Outcomes]) -> Table:
    """A section per dataset and compared method, with a row per noise setting and a column per rival."""
    sections, sheets, datasets = [], [], [about for about in datasets if about.compare]
    for about in datasets:
        own = without_diverged(runs[runs.dataset == about.dataset], METRICS)
        for method, rivals in about.compare.items():
            sheets.append(leads := _leads(own, method, rivals, outcomes))
            seeds = f"Means over {own.seed.nunique()} seeds." if own.seed.nunique() > 1 else _ONE_SEED
            caption = sentences(about.caption, seeds, _unequal_tuning(own, method, rivals))
            sections.append(Section(caption, [_panel(own, method, leads)]))
    notes = [_NOTE, *notes_on_marks(sections), *caveats_of(datasets)]
    title = own_table_title("comparison", datasets) or "Top-1 accuracy (%), and the lead over each rival in points"
    return Table(title, sections, pd.concat(sheets, ignore_index=True).round(4), notes)


def _unequal_tuning(runs: pd.DataFrame, method: str, rivals: Sequence[str]) -> str:
    """Choosing a penalty for each run can be worth several points by itself."""
    swept, titles = set(runs.method[runs.chosen.notna()] if "chosen" in runs else ()), Titles(runs)
    fixed = [titles.method(rival) for rival in rivals if rival not in swept]
    if method not in swept or not fixed:
        return ""
    return (
        f"The settings of {titles.method(method)} were chosen for each run on held-out training images, and those of "
        f"{listed(fixed)} were fixed, so a part of the lead may be due to that."
    )


def _leads(runs: pd.DataFrame, method: str, rivals: Sequence[str], outcomes: Mapping[str, Outcomes]) -> pd.DataFrame:
    evidence, rows = Measured(runs, outcomes), []
    for inaccuracy, (model, level), rival in product(sorted(set(runs.inaccuracy)), settings_in(runs), rivals):
        setting = NoiseSetting(model, level, inaccuracy)
        lead = evidence.estimate({Key(method, *setting): 1, Key(rival, *setting): -1}) or Estimate(nan, nan)
        margin = lead.margin or 0
        outcome = AHEAD if lead.mean - margin > 0 else BEHIND if lead.mean + margin < 0 else UNDECIDED
        names = {"dataset": runs.dataset.iloc[0], "method": method, "rival": rival, **setting._asdict()}
        ours, theirs = (_runs_of(runs, name, setting).top1.mean() for name in (method, rival))
        interval = {"lead": lead.mean, "lead_low": lead.mean - margin, "lead_high": lead.mean + margin}
        rows.append(names | {"top1": ours, "rival_top1": theirs} | interval | {"outcome": outcome})
    return pd.DataFrame(rows)


def _runs_of(runs: pd.DataFrame, method: str, setting: NoiseSetting) -> pd.DataFrame:
    return runs[(runs.method == method) & (runs[list(setting._fields)] == list(setting)).all(axis=1)]


def _panel(runs: pd.DataFrame, method: str, leads: pd.DataFrame) -> Panel:
    titles, rows = Titles(runs), []
    for fields, own in leads.groupby(list(NoiseSetting._fields), sort=False):
        setting = NoiseSetting(*fields)
        wrong = f", {100 * setting.inaccuracy:g}% wrong" * bool(setting.inaccuracy)
        row = [Cell(titles.setting(*setting[:2]) + wrong), measured_cell(_runs_of(runs, method, setting), "top1", 1)]
        for lead in own.itertuples():
            text = "–" if pd.isna(lead.lead) else Estimate(lead.lead, lead.lead_high - lead.lead).text(1)
            row.append(Cell(text, is_best=lead.outcome == AHEAD))
        rows.append(row)
    rivals = [f"Lead over {titles.method(rival)}" for rival in leads.rival.unique()]
    return Panel(["Setting", titles.method(method), *rivals], rows)


def comparison_findings(table: Table, runs: pd.DataFrame, datasets: Sequence[About]) -> Findings:
    """A headline for each section of the table."""
    headlines, dataset_titles = [], {about.dataset: about.title for about in datasets}
    for (dataset, method), leads in table.sheet.groupby(["dataset", "method"], sort=False):
        own = runs[runs.dataset == dataset]
        titles, by_setting = Titles(own), leads.groupby(list(NoiseSetting._fields)).outcome
        won = by_setting.agg(lambda outcomes: (outcomes == AHEAD).all()).sum()
        rivals = listed([titles.method(rival) for rival in leads.rival.unique()])
        title = (
            f"On {dataset_titles[dataset]}, {titles.method(method)} is clearly ahead of {rivals} in {won} of "
            f"{counted(by_setting.ngroups, 'setting')}."
        )
        paragraphs = [
            f"Against {titles.method(rival)}, it is ahead in {(one.outcome == AHEAD).sum()}, behind in "
            f"{(one.outcome == BEHIND).sum()} and undecided in {(one.outcome == UNDECIDED).sum()}."
            for rival, one in leads.groupby("rival", sort=False)
        ]
        verdict = HOLDS if won == by_setting.ngroups else FAILS if (leads.outcome == BEHIND).all() else OPEN
        text = " ".join([*paragraphs, *[_ONE_SEED] * (own.seed.nunique() == 1)])
        headlines.append(Headline(verdict, title, [text], "comparison"))
    return Findings(headlines)
