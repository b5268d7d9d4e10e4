"""Tables II to V of Brust et al., in the paper's layout."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from everylabel.noise.setting import SIMULATED, WITH_LEVELS, NoiseSetting
from everylabel.reporting.about import About
from everylabel.reporting.failures import MARK, NOTE, failures, without_diverged
from everylabel.reporting.imprecise.published import DATASET_TITLES, published_table
from everylabel.reporting.imprecise.runs import (
    METRICS,
    MODEL_TITLES,
    SIMULATED_NOTE,
    level_title,
    levels_in,
    method_title,
    methods_in,
    panels_in,
)
from everylabel.reporting.table import Cell, Panel, Section, Table, mean_and_deviation

Column = tuple[str, float]  # noise model and level


@dataclass(frozen=True)
class _Layout:
    title: str
    metrics: tuple[str, ...]  # the first decides what is best; a second goes in brackets
    decimals: int


LAYOUTS = {
    "table2": _Layout("Table II: top-1 accuracy (%) with imprecise labels", ("top1",), 1),
    "table3": _Layout("Table III: LCA depth of mistakes (the root is 1; higher is better)", ("lca_depth",), 2),
    "table4": _Layout("Table IV: top-1 accuracy (%) with imprecise and wrong labels", ("top1",), 1),
    "table5": _Layout("Table V: top-1 (top-5) accuracy (%) with labels moved to a parent", ("top1", "top5"), 1),
}
_NOTES = {
    "‡": "‡ Not from the paper's table.",
    "†": "† With at least one seed the method was left no sample; such a run counts as guessing at random.",
    MARK: NOTE,
    "–": "– No value: not published or, for LCA depth, no mistake was made.",
}
_ONE_RUN = "Seeds that all gave the very same result are one run, and have no ±."


class _Row(NamedTuple):
    method: str
    kind: str  # measured, published on ..., or their difference
    name: str
    cells: dict[Column, Cell]


def paper_table(name: str, runs: pd.DataFrame, datasets: Sequence[About]) -> Table:
    """A section per dataset and inaccuracy."""
    settings = runs[["noise", "level", "inaccuracy"]].itertuples(index=False)
    runs = without_diverged(runs[[NoiseSetting(*setting).belongs_in(name) for setting in settings]], METRICS)
    sections, records, shown = [], [], ""
    for about in sorted(datasets, key=lambda about: about.dataset):
        for inaccuracy, own in runs[runs.dataset == about.dataset].groupby("inaccuracy"):
            rows = _rows(name, own, about)
            sections.append(Section(_caption(about, own), _panels(name, own, rows)))
            records += [_record(row, about, inaccuracy) for row in rows]
            shown += "".join(row.name + "".join(cell.text for cell in row.cells.values()) for row in rows)
    notes = ["Bold: the best measured mean in its column.", *(note for mark, note in _NOTES.items() if mark in shown)]
    notes += [SIMULATED_NOTE] * bool(runs.noise.isin(SIMULATED).any())
    notes += [_ONE_RUN] * (runs.seed.nunique() > 1 and any(about.edition > 1 for about in datasets))
    notes += sorted({caveat for about in datasets for caveat in about.caveats})
    return Table(LAYOUTS[name].title, sections, pd.DataFrame(records), notes)


def _rows(name: str, runs: pd.DataFrame, about: About) -> list[_Row]:
    layout, published = LAYOUTS[name], published_table(name)
    in_paper, paper_dataset = set(published.method), published.dataset.iloc[0]
    published = published[published.inaccuracy == runs.inaccuracy.iloc[0]]
    columns = [(model, level) for model, levels in levels_in(runs).items() for level in levels]
    by_cell = dict(list(runs.groupby(["method", "noise", "level"])))
    means = runs.groupby(["noise", "level", "method"])[layout.metrics[0]].mean()
    rounded = means.map(lambda mean: float(f"{mean:.{layout.decimals}f}"))
    is_best = rounded == rounded.groupby(["noise", "level"]).transform("max")

    rows = []
    for method in sorted(methods_in(runs), key=lambda method: method not in in_paper):
        cells = {
            own: replace(_measured(by_cell[method, *own], layout, about), is_best=is_best[*own, method])
            for own in columns
        }
        rows.append(_Row(method, "measured", method_title(method) + " ‡" * (method not in in_paper), cells))
    if not (about.shows_published or name == "table5"):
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


def _measured(runs: pd.DataFrame, layout: _Layout, about: About) -> Cell:
    first, *others = layout.metrics
    means = [f"{runs[metric].mean():.{layout.decimals}f}" for metric in others if runs[metric].notna().any()]
    is_one_run = about.edition > 1 and runs[first].count() > 1 and len(runs.drop_duplicates(METRICS)) == 1
    cell = _joined([mean_and_deviation(runs[first][: 1 if is_one_run else None], layout.decimals), *means])
    has_failed = (failures(runs)[runs.samples > 0] != "").any()
    return Cell(cell.text + " †" * bool((runs.samples == 0).any()) + f" {MARK}" * bool(has_failed))


def _published(values: pd.DataFrame, layout: _Layout) -> Cell:
    def text(metric: str) -> str:
        mean, deviation = values.loc[metric, ["mean", "std"]]
        return f"{mean:.{layout.decimals}f}" + ("" if pd.isna(deviation) else f" ± {deviation:.{layout.decimals}f}")

    return _joined([text(metric) for metric in layout.metrics if metric in values.index])


def _difference(runs: pd.DataFrame, values: pd.DataFrame, layout: _Layout) -> Cell:
    gaps = (runs[metric].mean() - values.loc[metric, "mean"] for metric in layout.metrics if metric in values.index)
    return _joined([f"{gap:+z.{layout.decimals}f}".replace("-", "−") for gap in gaps if pd.notna(gap)])


def _joined(texts: list[str]) -> Cell:
    return Cell(" ".join([*texts[:1], *(f"({text})" for text in texts[1:])]) or "–")


def _panels(name: str, runs: pd.DataFrame, rows: list[_Row]) -> list[Panel]:
    """A panel per noise model. In Table V, the setting without noise joins the relabelled ones."""
    groups = panels_in(runs)
    if name == "table5" and "relabel" in groups:
        groups["relabel"] += groups.pop("none", [])
    panels = []
    for model, columns in groups.items():
        body = [[Cell(row.name), *(row.cells[column] for column in columns)] for row in rows]
        panels.append(Panel([MODEL_TITLES[model], *(level_title(*column) for column in columns)], body))
    return panels


def _caption(about: About, runs: pd.DataFrame) -> str:
    seeds, inaccuracy = runs.seed.nunique(), runs.inaccuracy.iloc[0]
    wrong = f" First, {100 * inaccuracy:g}% of labels are replaced by a random leaf." if inaccuracy else ""
    return about.caption + wrong + (f" Mean ± standard deviation over {seeds} seeds." if seeds > 1 else " One seed.")


def _record(row: _Row, about: About, inaccuracy: float) -> dict[str, object]:
    is_ours = not row.kind.startswith("published")
    origin = {"dataset": about.dataset, "regime": about.regime, "backbone": about.backbone}
    cells = {
        "simulated " * (model in SIMULATED) + (f"{model} {level:g}" if model in WITH_LEVELS else model): cell.text
        for (model, level), cell in row.cells.items()
    }
    return {
        "method": row.method,
        "figures": row.kind + ", not from the paper's table" * row.name.endswith("‡"),
        "inaccuracy": inaccuracy,
        **(origin if is_ours else dict.fromkeys(origin, "")),
        **cells,
    }
