"""Tables II to V of Brust et al., in the paper's layout, or as a study's own tables under its own titles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import NamedTuple

import pandas as pd

from everylabel.metrics.outcomes import Outcomes
from everylabel.noise.setting import SIMULATED, NoiseSetting
from everylabel.studies.imprecise.claims import main_claim_cases
from everylabel.studies.imprecise.evidence import Measured
from everylabel.studies.imprecise.published import DATASET_TITLES, NUMERALS, published_table
from everylabel.studies.imprecise.runs import (
    METRICS,
    SIMULATED_NOTE,
    levels_in,
    method_title,
    methods_in,
    panels_in,
)
from everylabel.studies.imprecise.titles import Titles, own_table_title, stands_alone
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.failures import MARK, NOTE, failures, without_diverged
from everylabel.studies.presentation.table import (
    Cell,
    Panel,
    Section,
    Table,
    figure_cell,
    mean_and_deviation,
    numbers_of,
)
from everylabel.studies.presentation.verdicts import FAILS, HOLDS, OPEN

Column = tuple[str, float]  # noise model and level


@dataclass(frozen=True)
class _Layout:
    title: str  # after the table's number in the paper
    metrics: tuple[str, ...]  # the first decides what is best; a second goes in brackets
    decimals: int


LAYOUTS = {
    "table2": _Layout("top-1 accuracy (%) with imprecise labels", ("top1",), 1),
    "table3": _Layout("LCA depth of mistakes (the root is 1; higher is better)", ("lca_depth",), 2),
    "table4": _Layout("top-1 accuracy (%) with imprecise and wrong labels", ("top1",), 1),
    "table5": _Layout("top-1 (top-5) accuracy (%) with labels moved to a parent", ("top1", "top5"), 1),
}
NO_SAMPLE_NOTE = "† With at least one seed the method was left no sample; such a run counts as guessing at random."
_MAIN_CLAIM = "CHILLAX beats both baselines"
_CASE_WORDS = {HOLDS: "yes", FAILS: "no", OPEN: "open"}
_NOTES = {
    "‡": "‡ Not from the paper's table.",
    "†": NO_SAMPLE_NOTE,
    MARK: NOTE,
    _MAIN_CLAIM: f"{_MAIN_CLAIM}: yes if the 95% intervals of its leads over both baselines lie above 0, "
    "no if one lies wholly at or below 0, and otherwise open. "
    "Each is a case of the paper's main claim.",
    "–": "– No value: not published or, for LCA depth, no mistake was made.",
}
_WIDEST_PANEL = 7  # columns of figures that fit across a page
ONE_RUN_NOTE = "Seeds that all gave the very same result are one run, and have no ±."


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
    sections, records, shown = [], [], ""
    for about in sorted(datasets, key=lambda about: about.dataset):
        for inaccuracy, own in runs[runs.dataset == about.dataset].groupby("inaccuracy"):
            rows = _rows(name, own, about)
            records += [_record(row, about, inaccuracy) for row in rows]
            if name == "table2" and outcomes and not stands_alone(about):
                rows += _main_claim_row(Measured(own, outcomes), rows[0])
            sections.append(Section(section_caption(about, own), _panels(name, own, rows, about)))
            shown += "".join(row.name + "".join(cell.text for cell in row.cells.values()) for row in rows)
    notes = ["Bold: the best measured mean in its column.", *(note for mark, note in _NOTES.items() if mark in shown)]
    notes += [SIMULATED_NOTE] * bool(runs.noise.isin(SIMULATED).any())
    notes += [ONE_RUN_NOTE] * (runs.seed.nunique() > 1)
    notes += sorted({caveat for about in datasets for caveat in about.caveats})
    return Table(_title(name, datasets), sections, pd.DataFrame(records), notes)


def _title(name: str, datasets: Sequence[About]) -> str:
    usual = LAYOUTS[name].title
    if not any(map(stands_alone, datasets)):
        return f"Table {NUMERALS[name]}: {usual}"
    usual = usual.replace("with imprecise labels", "under label noise")  # a user's noise may also make them wrong
    return own_table_title(name, datasets) or usual[0].upper() + usual[1:]


def _rows(name: str, runs: pd.DataFrame, about: About) -> list[_Row]:
    layout, published = LAYOUTS[name], published_table(name)
    in_paper, paper_dataset = set(published.method), published.dataset.iloc[0]
    published = published[published.inaccuracy == runs.inaccuracy.iloc[0]]
    columns = [(model, level) for model, levels in levels_in(runs).items() for level in levels]
    by_cell = dict(list(runs.groupby(["method", "noise", "level"])))
    means = runs.groupby(["noise", "level", "method"])[layout.metrics[0]].mean()
    rounded = means.map(lambda mean: float(f"{mean:.{layout.decimals}f}"))
    is_best = rounded == rounded.groupby(["noise", "level"]).transform("max")

    rows, titles = [], Titles(runs)
    marked = set() if stands_alone(about) else set(runs.method) - in_paper
    for method in sorted(methods_in(runs), key=lambda method: method in marked):
        cells = {
            own: replace(_measured(by_cell[method, *own], layout), is_best=is_best[*own, method]) for own in columns
        }
        rows.append(_Row(method, "measured", titles.method(method) + " ‡" * (method in marked), cells))
    if not (about.shows_published or (name == "table5" and not stands_alone(about))):
        return rows
    kind = f"published on {DATASET_TITLES[paper_dataset]}"
    for method in methods_in(published):
        own = published[published.method == method]
        values = {column: own[(own.noise == column[0]) & (own.level == column[1])] for column in columns}
        cells = {column: _published(values[column].set_index("metric"), layout) for column in columns}
        rows.append(_Row(method, kind, f"{method_title(method)}, {kind}", cells))
        if about.shows_published and about.source == paper_dataset and method in set(runs.method):
            cells = {
                own: _difference(by_cell[method, *own], values[own].set_index("metric"), layout) for own in columns
            }
            rows.append(
                _Row(method, "measured minus published", f"{method_title(method)}, measured − published", cells)
            )
    return rows


def _main_claim_row(evidence: Measured, like: _Row) -> list[_Row]:
    """None if the study cannot judge that claim."""
    words = {level: _CASE_WORDS.get(outcome, "") for level, outcome in main_claim_cases(evidence).items()}
    cells = {column: Cell(words.get(column, "")) for column in like.cells}
    return [_Row("", "", _MAIN_CLAIM, cells)] * any(words.values())


def measured_cell(runs: pd.DataFrame, metric: str, decimals: int) -> Cell:
    """Of the seeds of one method and setting, with its marks."""
    is_one_run = len(runs.drop_duplicates(METRICS)) == 1
    cell = mean_and_deviation(runs[metric][: 1 if is_one_run else None], decimals)
    has_failed = (failures(runs)[runs.samples > 0] != "").any()
    return replace(cell, text=cell.text + " †" * bool((runs.samples == 0).any()) + f" {MARK}" * bool(has_failed))


def _measured(runs: pd.DataFrame, layout: _Layout) -> Cell:
    first, *others = layout.metrics
    cells = {first: measured_cell(runs, first, layout.decimals)}
    return _joined(cells | {metric: figure_cell(runs[metric].mean(), nan, layout.decimals) for metric in others})


def _published(values: pd.DataFrame, layout: _Layout) -> Cell:
    values = values[["mean", "std"]].reindex(layout.metrics)
    return _joined({metric: figure_cell(mean, std, layout.decimals) for metric, mean, std in values.itertuples()})


def _difference(runs: pd.DataFrame, values: pd.DataFrame, layout: _Layout) -> Cell:
    def signed(gap: float) -> Cell:
        return Cell("–" if pd.isna(gap) else f"{gap:+z.{layout.decimals}f}".replace("-", "−"), numbers={"": gap})

    published = values["mean"].reindex(layout.metrics)
    return _joined({metric: signed(runs[metric].mean() - published[metric]) for metric in layout.metrics})


def _joined(cells: dict[str, Cell]) -> Cell:
    """From a cell per metric. All but the first go in brackets."""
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


def section_caption(about: About, runs: pd.DataFrame) -> str:
    seeds, inaccuracy = runs.seed.nunique(), runs.inaccuracy.iloc[0]
    sentences = [about.caption]
    if inaccuracy:
        sentences.append(f"First, {100 * inaccuracy:g}% of labels are replaced by a random leaf.")
    elif Titles(runs).has_coarse_labels:
        given = runs.precise_share[runs.noise == "none"].mean()
        sentences.append(f"As given, {given:.1f}% of the training labels name a leaf.")
    sentences.append(f"Mean ± standard deviation over {seeds} seeds." if seeds > 1 else "One seed.")
    return " ".join(sentences)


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
        "marks": "; ".join(
            f"{mark} {name}" for name, cell in cells.items() for mark in ("†", MARK) if mark in cell.text
        ),
    }
