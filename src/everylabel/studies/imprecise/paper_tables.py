"""Tables I to V of Brust et al., in the paper's layout, or in that of a study's own tables."""

from collections.abc import Iterator, Mapping
from math import isnan, nan
from typing import Any, NamedTuple

import pandas as pd

from everylabel.noise.setting import SIMULATED
from everylabel.studies.datasets.catalog import catalogued
from everylabel.studies.imprecise import sentences
from everylabel.studies.imprecise.claims import Trial
from everylabel.studies.imprecise.dataset_runs import (
    NO_SAMPLE,
    Level,
    Runs,
    level_title,
    levels_in,
    methods_in,
    panels_in,
)
from everylabel.studies.imprecise.evidence import Key, Measured, Published
from everylabel.studies.presentation.runs import MARK
from everylabel.studies.presentation.table import Cell, Panel, Section, Table, figure_cell, numbers_of, with_best_marked
from everylabel.studies.presentation.verdicts import FAILS, HOLDS, OPEN
from everylabel.studies.presentation.wording import signed
from everylabel.training.settings import Training

# Each table's metrics and decimals. The first metric decides what is best, and a second goes in brackets.
_SHOWN = {
    "table2": (["top1"], 1),
    "table3": (["lca_depth"], 2),
    "table4": (["top1"], 1),
    "table5": (["top1", "top5"], 1),
}
_WIDEST_PANEL = 7  # columns of figures that fit across a page
_WEIGHTS = {"pretrained": "the backbone's own", "scratch": "none", "inat2018": "iNaturalist 2018"}


class _Row(NamedTuple):
    name: str
    cells: dict[Level, Cell]
    method: str = ""
    kind: str = ""  # measured, published on ..., or their difference


def paper_section(table: str, runs: Runs) -> tuple[Section, list[dict[str, object]]]:
    """The section on one dataset and inaccuracy, and its rows of the CSV file."""
    about, rows = runs.about, _measured_rows(table, runs)
    if about.shows_published or (table == "table5" and not about.stands_alone):
        rows += _published_rows(table, runs)
    records = [_record(row, runs) for row in rows]
    if table == "table2" and runs.outcomes and not about.stands_alone:
        rows.append(_main_claim_row(runs))
    return Section(sentences("caption", runs), _panels(table, runs, rows)), records


def _measured_rows(table: str, runs: Runs) -> list[_Row]:
    """A row per method. Those that the paper's table lacks come last, with a mark."""
    (first, *others), decimals = _SHOWN[table]

    def cell(seeds: Runs) -> Cell:
        brackets = {metric: figure_cell(seeds.rows[metric].mean(), nan, decimals) for metric in others}
        return _joined({first: seeds.marked(seeds.mean(first, decimals)), **brackets})

    titles = methods_in(runs.rows)
    added = set() if runs.about.stands_alone else titles.keys() - set(Published(table).rows_of_table.method)
    methods = sorted(titles, key=lambda method: method in added)
    rows = [_Row(f"{titles[name]} ‡" if name in added else titles[name], {}, name, "measured") for name in methods]
    for level in levels_in(runs.rows):
        column = with_best_marked([cell(runs.at(level, method=name)) for name in methods])
        for row, own in zip(rows, column, strict=True):
            row.cells[level] = own
    return rows


def _published_rows(table: str, runs: Runs) -> Iterator[_Row]:
    """A row per published method. On the paper's own dataset, each is followed by its difference from ours."""
    (metrics, decimals), paper = _SHOWN[table], Published(table)
    kind = f"published on {paper.title}"
    for method, title in methods_in(paper.rows_of_table[paper.rows_of_table.inaccuracy == runs.inaccuracy]).items():
        theirs, differences = {}, {}
        for level in levels_in(runs.rows):
            ours, cells, gaps = runs.at(level, method=method).rows, {}, {}
            for metric in metrics:
                mean, deviation = paper.figures.get(Key(method, *level, runs.inaccuracy, metric), (nan, nan))
                cells[metric], gap = figure_cell(mean, deviation, decimals), ours[metric].mean() - mean
                gaps[metric] = Cell("–" if isnan(gap) else signed(gap, decimals), numbers={"": gap})
            theirs[level], differences[level] = _joined(cells), _joined(gaps)
        yield _Row(f"{title}, {kind}", theirs, method, kind)
        if runs.about.shows_published and runs.about.source == paper.dataset and method in set(runs.rows.method):
            yield _Row(f"{title}, measured − published", differences, method, "measured minus published")


def _main_claim_row(runs: Runs) -> _Row:
    """The outcome of each case of the paper's main claim. A level that is no such case has an empty cell."""
    trial, words = Trial("beats_baselines", Measured(runs)), {HOLDS: "yes", FAILS: "no", OPEN: "open"}
    outcomes = dict(zip(trial.levels(), trial.outcomes, strict=True))
    cells = {level: Cell(words.get(outcomes.get(level, ""), "")) for level in levels_in(runs.rows)}
    return _Row("CHILLAX beats both baselines", cells)


def _joined(cells: dict[str, Cell]) -> Cell:
    """Joins a cell per metric. All but the first go in brackets."""
    (_, first), *others = cells.items()
    brackets = "".join(f" ({cell.text})" for _, cell in others if cell.text != "–")
    numbers = {f" {metric}": cell.numbers[""] for metric, cell in others}
    return Cell(first.text + brackets, numbers={**first.numbers, **numbers})


def _panels(table: str, runs: Runs, rows: list[_Row]) -> list[Panel]:
    """A panel per noise model, as in the paper. A study's own table is a single panel, if that fits across a page."""

    def panel(header: list[str], levels: list[Level]) -> Panel:
        filled = [row for row in rows if any(row.cells[level].text for level in levels)]
        return Panel(header, [[Cell(row.name), *(row.cells[level] for level in levels)] for row in filled])

    groups, everything = panels_in(runs.rows), levels_in(runs.rows)
    if runs.about.stands_alone and len(everything) <= _WIDEST_PANEL:
        return [panel(["Method", *map(runs.title, everything)], everything)]
    if table == "table5" and "relabel" in groups:
        groups["relabel"] += groups.pop("none", [])
    elif runs.about.stands_alone and "none" in groups:
        clean = groups.pop("none")
        min(groups.values(), key=len).extend(clean)
    return [
        panel([runs.model_title(model), *(level_title(own, runs.has_coarse_labels) for own in levels)], levels)
        for model, levels in groups.items()
    ]


def _record(row: _Row, runs: Runs) -> dict[str, object]:
    cells = {_column_name(*level): cell for level, cell in row.cells.items()}
    marks = [f"{mark} {name}" for name, cell in cells.items() for mark in (NO_SAMPLE, MARK) if mark in cell.text]
    return {
        "method": row.method,
        "figures": f"{row.kind}, not from the paper's table" if row.name.endswith("‡") else row.kind,
        "inaccuracy": runs.inaccuracy,
        **(dict.fromkeys(runs.about.origin, "") if row.kind.startswith("published") else runs.about.origin),
        **numbers_of(cells),
        "marks": "; ".join(marks),
    }


def _column_name(model: str, level: float) -> str:
    if model in ("none", "empirical"):
        return model
    return f"simulated {model} {level:g}" if model in SIMULATED else f"{model} {level:g}"


def settings_table(datasets: Mapping[str, Any]) -> Table:
    """Table I: how each dataset is fine-tuned. It follows from the `datasets` of a study's resolved settings."""
    titles, columns = [], {}
    for name, own in datasets.items():
        if (training := Training.model_validate(own["training"])).regime == "finetune":
            known = catalogued(own.get("source", name), needs_votes=False)
            titles.append(own.get("title") or (known.title if known else name))
            columns[name] = _training_settings(training)
    sheet = pd.DataFrame.from_dict(columns, orient="index")
    texts = sheet.map(lambda value: value if isinstance(value, str) else f"{value:g}")
    rows = [[Cell(setting), *map(Cell, own)] for setting, own in texts.items()]
    section = Section("The settings of this study.", [Panel(["Setting", *titles], rows)])
    return Table("Table I: the settings of fine-tuning", [section], sheet.reset_index(names="dataset"))


def _training_settings(training: Training) -> dict[str, str | float]:
    """The settings of the paper's table, and then those that it leaves open."""
    settings = training.finetune
    return {
        "Greatest learning rate": settings.max_lr,
        "Least learning rate": settings.min_lr,
        "Cosine period T0 (epochs)": settings.period_epochs or settings.epochs,
        "Warm-up (epochs)": settings.warmup_epochs,
        "Learning rate during warm-up": settings.warmup_lr,
        "Training (epochs)": settings.epochs,
        "Pre-training": _WEIGHTS.get(training.weights, "own weights"),
        "Batch size": settings.batch_size,
        "Image size (px)": training.image_size,
        "Random crop (px)": training.crop,
        "Backbone": training.backbone,
        "Momentum": settings.momentum,
        "Weight decay": settings.weight_decay,
    }
