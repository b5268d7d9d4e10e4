"""The comparison that a study asks for with `compare`: a method's lead over each rival, with paired intervals."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import nan

import pandas as pd

from everylabel.metrics.ranking import Outcomes
from everylabel.noise.setting import NoiseSetting
from everylabel.studies.imprecise import say
from everylabel.studies.imprecise.cells import measured_cell, notes_below
from everylabel.studies.imprecise.evidence import Key, Measured
from everylabel.studies.imprecise.runs import METRICS, settings_in
from everylabel.studies.imprecise.titles import Titles, own_table_title
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import without_diverged
from everylabel.studies.presentation.table import Cell, Panel, Section, Table
from everylabel.studies.presentation.verdicts import FAILS, HOLDS, OPEN, Estimate, Findings, Headline

AHEAD, BEHIND, UNDECIDED = "ahead", "behind", "undecided"


def comparison_table(runs: pd.DataFrame, datasets: Sequence[About], outcomes: Mapping[str, Outcomes]) -> Table:
    """A section per dataset and compared method, with a row per noise setting and a column per rival."""
    sections, sheets, datasets = [], [], [about for about in datasets if about.compare]
    for about in datasets:
        own = without_diverged(runs[runs.dataset == about.dataset], METRICS)
        for method, rivals in about.compare.items():
            sheets.append(leads := _leads(own, method, rivals, outcomes))
            titles, fixed = Titles(own), _untuned_rivals(own, method, rivals)
            names = titles.method(method), [*map(titles.method, fixed)]
            caption = say("comparison_caption", about, own.seed.nunique(), *names)
            sections.append(Section(caption, [_panel(own, method, leads)]))
    notes = notes_below("comparison", sections, datasets)
    title = own_table_title("comparison", datasets) or "Top-1 accuracy (%), and the lead over each rival in points"
    return Table(title, sections, pd.concat(sheets, ignore_index=True).round(4), notes)


def _untuned_rivals(runs: pd.DataFrame, method: str, rivals: Sequence[str]) -> list[str]:
    """The rivals without a sweep, if the method has one. That can be worth several points by itself."""
    swept = set(runs.method[runs.chosen.notna()] if "chosen" in runs else ())
    return [rival for rival in rivals if method in swept and rival not in swept]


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
        outcomes = [(titles.method(rival), list(one)) for rival, one in leads.groupby("rival", sort=False).outcome]
        verdict = HOLDS if won == by_setting.ngroups else FAILS if (leads.outcome == BEHIND).all() else OPEN
        subject = dataset_titles[dataset], own.seed.nunique(), titles.method(method)
        texts = say.each("comparison_headline", *subject, outcomes, won, by_setting.ngroups)
        headlines.append(Headline(verdict, "comparison", *texts))
    return Findings(headlines)
