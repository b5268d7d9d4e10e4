"""Tables II to V of Brust et al., in the paper's layout, or as a study's own tables under its own titles."""

from collections.abc import Iterator, Mapping, Sequence
from math import nan
from typing import NamedTuple

import pandas as pd

from everylabel.metrics.ranking import Outcomes
from everylabel.noise.setting import SIMULATED, NoiseSetting
from everylabel.studies.imprecise.cells import MARKS, measured_cell, notes_below, section_caption
from everylabel.studies.imprecise.evidence import DATASET_TITLES, NUMERALS, Measured, published_table
from everylabel.studies.imprecise.findings import main_claim_cases
from everylabel.studies.imprecise.runs import METRICS, in_setting, methods_in, panels_in, settings_in
from everylabel.studies.imprecise.titles import Titles, method_title, own_table_title, stands_alone
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import without_diverged
from everylabel.studies.presentation.table import Cell, Panel, Section, Table, figure_cell, numbers_of, with_best_marked
from everylabel.studies.presentation.verdicts import FAILS, HOLDS, OPEN
from everylabel.studies.presentation.wording import signed

Column = tuple[str, float]  # noise model and level


class _Layout(NamedTuple):
    title: str  # after the table's number in the paper
    metrics: tuple[str, ...]  # the first decides what is best; a second goes in brackets
    decimals: int


LAYOUTS = {
    "table2": _Layout("top-1 accuracy (%) with imprecise labels", ("top1",), 1),
    "table3": _Layout("LCA depth of mistakes (the root is 1; higher is better)", ("lca_depth",), 2),
    "table4": _Layout("top-1 accuracy (%) with imprecise and wrong labels", ("top1",), 1),
    "table5": _Layout("top-1 (top-5) accuracy (%) with labels moved to a parent", ("top1", "top5"), 1),
}
_MAIN_CLAIM = "CHILLAX beats both baselines"
_CASE_WORDS = {HOLDS: "yes", FAILS: "no", OPEN: "open"}
_WIDEST_PANEL = 7  # columns of figures that fit across a page


class _Row(NamedTuple):
    method: str
    kind: str  # measured, published on ..., or their difference
    name: str
    cells: dict[Column, Cell]


def paper_table(
    name: str, runs: pd.DataFrame, datasets: Sequence[About], outcomes: Mapping[str, Outcomes] | None = None
) -> Table:
    """A section per dataset and inaccuracy. With `outcomes`, Table II marks the cases of the paper's main claim."""
    settings = runs[["noise", "level", "inaccuracy"]].itertuples(index=False)
    runs = without_diverged(runs[[NoiseSetting(*setting).belongs_in(name) for setting in settings]], METRICS)
    sections, records = [], []
    for about in sorted(datasets, key=lambda about: about.dataset):
        for inaccuracy, own in runs[runs.dataset == about.dataset].groupby("inaccuracy"):
            rows = _rows(name, own, about)
            records += [_record(row, about, inaccuracy) for row in rows]
            if name == "table2" and outcomes and not stands_alone(about):
                rows += _main_claim_row(Measured(own, outcomes), rows[0])
            sections.append(Section(section_caption(about, own), _panels(name, own, rows, about)))
    notes = notes_below("paper", sections, datasets, runs)
    return Table(_title(name, datasets), sections, pd.DataFrame(records), notes)


def _title(name: str, datasets: Sequence[About]) -> str:
    usual = LAYOUTS[name].title
    if not any(map(stands_alone, datasets)):
        return f"Table {NUMERALS[name]}: {usual}"
    usual = usual.replace("with imprecise labels", "under label noise")  # a user's noise may also make them wrong
    return own_table_title(name, datasets) or usual[0].upper() + usual[1:]


def _rows(name: str, runs: pd.DataFrame, about: About) -> list[_Row]:
    layout, published = LAYOUTS[name], published_table(name)
    marked = set() if stands_alone(about) else set(runs.method) - set(published.method)
    methods, titles = sorted(methods_in(runs), key=lambda method: method in marked), Titles(runs)
    rows = [_Row(method, "measured", titles.method(method) + " ‡" * (method in marked), {}) for method in methods]
    for column in settings_in(runs):
        by_method = in_setting(runs, *column).groupby("method")
        cells = with_best_marked([_measured(by_method.get_group(method), layout) for method in methods])
        for row, cell in zip(rows, cells, strict=True):
            row.cells[column] = cell
    if about.shows_published or (name == "table5" and not stands_alone(about)):
        rows += _published_rows(published, runs, about, layout)
    return rows


def _published_rows(published: pd.DataFrame, runs: pd.DataFrame, about: About, layout: _Layout) -> Iterator[_Row]:
    """A row per published method. On the paper's own dataset, each is followed by its difference from ours."""
    paper_dataset, columns = published.dataset.iloc[0], settings_in(runs)
    kind, published = (
        f"published on {DATASET_TITLES[paper_dataset]}",
        published[published.inaccuracy == runs.inaccuracy.iloc[0]],
    )
    for method in methods_in(published):
        theirs, ours, title = published[published.method == method], runs[runs.method == method], method_title(method)
        values = {own: in_setting(theirs, *own).set_index("metric").reindex(layout.metrics) for own in columns}
        yield _Row(method, kind, f"{title}, {kind}", {own: _published(values[own], layout) for own in columns})
        if about.shows_published and about.source == paper_dataset and not ours.empty:
            cells = {own: _difference(in_setting(ours, *own), values[own], layout) for own in columns}
            yield _Row(method, "measured minus published", f"{title}, measured − published", cells)


def _main_claim_row(evidence: Measured, like: _Row) -> list[_Row]:
    """One row, or none if the study cannot judge that claim."""
    words = {level: _CASE_WORDS.get(outcome, "") for level, outcome in main_claim_cases(evidence).items()}
    cells = {column: Cell(words.get(column, "")) for column in like.cells}
    return [_Row("", "", _MAIN_CLAIM, cells)] * any(words.values())


def _measured(runs: pd.DataFrame, layout: _Layout) -> Cell:
    first, *others = layout.metrics
    cells = {first: measured_cell(runs, first, layout.decimals)}
    return _joined(cells | {metric: figure_cell(runs[metric].mean(), nan, layout.decimals) for metric in others})


def _published(values: pd.DataFrame, layout: _Layout) -> Cell:
    return _joined({own.Index: figure_cell(own.mean, own.std, layout.decimals) for own in values.itertuples()})


def _difference(runs: pd.DataFrame, values: pd.DataFrame, layout: _Layout) -> Cell:
    gaps = {metric: runs[metric].mean() - values["mean"][metric] for metric in layout.metrics}
    texts = {metric: "–" if pd.isna(gap) else signed(gap, layout.decimals) for metric, gap in gaps.items()}
    return _joined({metric: Cell(texts[metric], numbers={"": gap}) for metric, gap in gaps.items()})


def _joined(cells: dict[str, Cell]) -> Cell:
    """Joins a cell per metric. All but the first go in brackets."""
    (_, first), *others = cells.items()
    brackets = "".join(f" ({cell.text})" for _, cell in others if cell.text != "–")
    return Cell(
        first.text + brackets, numbers={**first.numbers} | {f" {name}": own.numbers[""] for name, own in others}
    )


def _panels(name: str, runs: pd.DataFrame, rows: list[_Row], about: About) -> list[Panel]:
    """A panel per noise model, as in the paper. A study's own table is a single panel, if that fits across a page."""

    def panel(header: list[str], columns: list[Column]) -> Panel:
        filled = [row for row in rows if any(row.cells[column].text for column in columns)]
        return Panel(header, [[Cell(row.name), *(row.cells[column] for column in columns)] for row in filled])

    groups, titles = panels_in(runs), Titles(runs)
    everything = [column for columns in groups.values() for column in columns]
    if stands_alone(about) and len(everything) <= _WIDEST_PANEL:
        return [panel(["Method", *(titles.setting(*column) for column in everything)], everything)]
    if name == "table5" and "relabel" in groups:
        groups["relabel"] += groups.pop("none", [])
    elif stands_alone(about) and "none" in groups:
        clean = groups.pop("none")
        min(groups.values(), key=len).extend(clean)
    return [
        panel([titles.model(model), *(titles.level(*column) for column in columns)], columns)
        for model, columns in groups.items()
    ]


def _record(row: _Row, about: About, inaccuracy: float) -> dict[str, object]:
    is_ours = not row.kind.startswith("published")
    origin = {"dataset": about.dataset, "regime": about.regime, "backbone": about.backbone}
    cells = {
        "simulated " * (model in SIMULATED)
        + (f"{model} {level:g}" if model not in ("none", "empirical") else model): cell
        for (model, level), cell in row.cells.items()
    }
    return {
        "method": row.method,
        "figures": row.kind + ", not from the paper's table" * row.name.endswith("‡"),
        "inaccuracy": inaccuracy,
        **(origin if is_ours else dict.fromkeys(origin, "")),
        **numbers_of(cells),
        "marks": "; ".join(f"{mark} {name}" for name, cell in cells.items() for mark in MARKS if mark in cell.text),
    }
