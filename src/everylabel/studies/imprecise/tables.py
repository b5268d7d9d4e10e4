"""The tables that follow from runs: Tables II to V, the hierarchical metrics, the backbones and the comparison."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import nan

import pandas as pd

from everylabel.noise.setting import SIMULATED, NoiseSetting
from everylabel.studies.imprecise import sentences
from everylabel.studies.imprecise.dataset_runs import Level, Runs, levels_in, methods_in
from everylabel.studies.imprecise.evidence import Key, Measured
from everylabel.studies.imprecise.paper_tables import paper_section
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Cell, Panel, Section, Table, numbers_of, with_best_marked
from everylabel.studies.presentation.verdicts import FAILS, HOLDS, OPEN, Estimate, Headline

# Ten columns with their deviations would be too small to read on a page, so the metrics come in two halves.
_ACCURACIES = {
    "top1": "Top-1",
    "macro_top1": "Macro top-1",
    "hierarchical_precision": "hP",
    "hierarchical_recall": "hR",
    "hierarchical_f1": "hF1",
}
_MISTAKES = {
    "mistake_height": "Mistake height",
    "distance_at_1": "Distance@1",
    "distance_at_5": "Distance@5",
    "distance_at_20": "Distance@20",
    "calibration_error": "ECE",
}
_DECIMALS = dict.fromkeys(_ACCURACIES, 1) | dict.fromkeys(_MISTAKES, 2) | {"calibration_error": 3}
AHEAD, BEHIND, UNDECIDED = "ahead", "behind", "undecided"


def table_of_runs(name: str, datasets: Sequence[Runs]) -> Table:
    """The table of this name, which shows these datasets, with its title and its notes."""
    build = {"metrics": _metrics, "backbones": _backbones, "comparison": _comparison}.get(name)
    sections, sheet, shown = build(datasets) if build else _paper_table(name, datasets)
    abouts = [runs.about for runs in datasets]
    own_titles = [about.tables.get(name) for about in abouts if isinstance(about.tables, dict)]
    title = next(filter(None, own_titles), "").rstrip(". ")  # the caption that follows it brings the full stop
    cells = " ".join(cell.text for own in sections for panel in own.panels for row in panel.rows for cell in row)
    notes = sentences.each("notes", name, cells, shown.noise.isin(SIMULATED).any(), shown.seed.nunique())
    notes += sorted({caveat for about in abouts for caveat in about.caveats})
    return Table(title or sentences("table_title", name, bool(own_titles)), sections, sheet, notes)


_Content = tuple[list[Section], pd.DataFrame, pd.DataFrame]  # the sections, the CSV file, and the runs that they show


def _paper_table(name: str, datasets: Sequence[Runs]) -> _Content:
    """A section per dataset and inaccuracy."""
    sections, records, shown = [], [], []
    for runs in sorted(datasets, key=lambda runs: runs.about.dataset):
        settings = map(NoiseSetting, runs.rows.noise, runs.rows.level, runs.rows.inaccuracy)
        shown.append(runs.rows[[setting.belongs_in(name) for setting in settings]])
        for _, rows in shown[-1].groupby("inaccuracy"):
            section, own = paper_section(name, replace(runs, rows=rows))
            sections.append(section)
            records += own
    return sections, pd.DataFrame(records), pd.concat(shown)


def _comparison(datasets: Sequence[Runs]) -> _Content:
    """A section per dataset and compared method."""
    compared = [comparison_section(runs, method) for runs in datasets for method in runs.about.compare]
    sheet = pd.concat([leads for _, leads in compared], ignore_index=True)
    return [section for section, _ in compared], sheet, pd.concat(runs.rows for runs in datasets)


def _metrics(datasets: Sequence[Runs]) -> _Content:
    """Two sections per dataset, at its least inaccuracy, with a panel for each of up to three levels of noise."""
    sections, records, shown = [], [], []
    for runs in sorted(map(Runs.with_fewest_wrong_labels, datasets), key=lambda runs: runs.about.dataset):
        titles = methods_in(runs.rows)
        accuracies: list[Panel] = []
        mistakes: list[Panel] = []
        for level in runs.telling_levels():
            shown.append(runs.at(level).rows)
            methods = [runs.at(level, method=method) for method in titles]
            names = [seeds.marked(Cell(title)) for seeds, title in zip(methods, titles.values(), strict=True)]
            columns = {metric: _metric_column(methods, metric) for metric in _DECIMALS}
            for panels, headings in ((accuracies, _ACCURACIES), (mistakes, _MISTAKES)):
                cells = [columns[metric] for metric in headings]
                panels.append(Panel.of_columns([runs.title(level), *headings.values()], [names, *cells]))
            for row, method in enumerate(titles):
                numbers = numbers_of({metric: column[row] for metric, column in columns.items()})
                setting = NoiseSetting(*level, runs.inaccuracy)._asdict()
                records.append({"method": method, **runs.about.origin, **setting, **numbers})
        for caption, panels in zip(sentences.each("metrics_captions", runs), (accuracies, mistakes), strict=True):
            sections.append(Section(caption, panels))
    return sections, pd.DataFrame(records), pd.concat(shown)


def _metric_column(methods: Sequence[Runs], metric: str) -> list[Cell]:
    cells = [seeds.mean(metric, _DECIMALS[metric], compared=list(_DECIMALS)) for seeds in methods]
    return with_best_marked(cells, more_is_better=metric in _ACCURACIES)


def _backbones(datasets: Sequence[Runs]) -> _Content:
    """Top-1 accuracy under several backbones, side by side: a section per set of images, at its least inaccuracy."""
    rows, sections = pd.concat(runs.rows.assign(backbone=_network(runs.about)) for runs in datasets), []
    for images in dict.fromkeys(runs.about.shared_data for runs in datasets):
        columns = [runs.about for runs in datasets if runs.about.shared_data == images]
        own = rows[rows.dataset.isin([about.dataset for about in columns])]
        together = Runs(own, columns[0], outcomes={}).with_fewest_wrong_labels()
        panels = [_backbones_panel(together, columns, level) for level in together.telling_levels()]
        sections.append(Section(sentences("backbones_caption", together), panels))
    top1 = rows.groupby(["dataset", "backbone", "method", "noise", "level", "inaccuracy"]).top1
    return sections, top1.agg(top1="mean", top1_std="std").round(4).reset_index(), rows


def _backbones_panel(runs: Runs, columns: Sequence[About], level: Level) -> Panel:
    def cell(about: About, method: str) -> Cell:
        seeds = runs.at(level, dataset=about.dataset, method=method)
        return Cell("not run") if seeds.rows.empty else seeds.marked(seeds.mean("top1", 1))

    titles = methods_in(runs.at(level).rows)
    cells = [with_best_marked([cell(about, method) for method in titles]) for about in columns]
    headings = list(map(_network, columns))
    if len(set(headings)) < len(headings):
        headings = [f"{about.dataset}: {_network(about)}" for about in columns]
    return Panel.of_columns([runs.title(level), *headings], [list(map(Cell, titles.values())), *cells])


def _network(about: About) -> str:
    return f"{about.backbone}, {about.regime}"


def comparison_section(runs: Runs, method: str) -> tuple[Section, pd.DataFrame]:
    """A row per noise setting and a column per rival, and the rows of the CSV file, which has one for each lead."""
    evidence, titles, rivals = Measured(runs), methods_in(runs.rows), runs.about.compare[method]
    rows, records = [], []
    for inaccuracy, level in product(sorted(set(runs.rows.inaccuracy)), levels_in(runs.rows)):
        setting, own = NoiseSetting(level[0], level[1], inaccuracy), runs.at(level, inaccuracy=inaccuracy)
        name = f"{runs.title(level)}, {100 * inaccuracy:g}% wrong" if inaccuracy else runs.title(level)
        ours = own.where(method=method)
        rows.append([Cell(name), ours.marked(ours.mean("top1", 1))])
        for rival in rivals:
            lead = evidence.estimate({Key(method, *setting): 1, Key(rival, *setting): -1})
            mean, low, high = (lead or Estimate(nan, nan)).with_interval()
            outcome = AHEAD if low > 0 else BEHIND if high < 0 else UNDECIDED
            rows[-1].append(Cell(lead.text(1) if lead else "–", is_best=outcome == AHEAD))
            names = {"dataset": runs.about.dataset, "method": method, "rival": rival, **setting._asdict()}
            top1 = {"top1": ours.rows.top1.mean(), "rival_top1": own.where(method=rival).rows.top1.mean()}
            records.append(names | top1 | {"lead": mean, "lead_low": low, "lead_high": high, "outcome": outcome})

    # A sweep can be worth several points by itself, so the caption names the rivals that had none.
    swept = set(runs.rows.method[runs.rows.chosen.notna()] if "chosen" in runs.rows else ())
    untuned = [titles[rival] for rival in rivals if method in swept and rival not in swept]
    header = ["Setting", titles[method], *(f"Lead over {titles[rival]}" for rival in rivals)]
    caption = sentences("comparison_caption", runs, titles[method], untuned)
    return Section(caption, [Panel(header, rows)]), pd.DataFrame(records).round(4)


def comparison_headline(runs: Runs, method: str) -> Headline:
    (_, leads), titles = comparison_section(runs, method), methods_in(runs.rows)
    is_won = (leads.outcome == AHEAD).groupby([leads.noise, leads.level, leads.inaccuracy]).all()
    outcomes = [(titles[rival], list(own)) for rival, own in leads.groupby("rival", sort=False).outcome]
    verdict = HOLDS if is_won.all() else FAILS if (leads.outcome == BEHIND).all() else OPEN
    texts = sentences.each("comparison_headline", runs, titles[method], outcomes, is_won.sum(), len(is_won))
    return Headline(verdict, "comparison", *texts)
