"""The results of priced questions: what each strategy pays to reach the target, and how `verify` checks that."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from everylabel.metrics.ranking import score_ranking
from everylabel.studies.budget import sentences
from everylabel.studies.budget.settings import PricedGrid
from everylabel.studies.imprecise.runs import predicted_runs
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Cell, Panel, Section, Table, figure_cell, with_best_marked
from everylabel.studies.presentation.verdicts import (
    FAILS,
    OPEN,
    Comparison,
    Findings,
    Headline,
    Judgement,
    Result,
    compare,
    half_interval,
    verdict_of,
)
from everylabel.studies.records.part import Check, Run, RunsPart, Verification

KEY = ["dataset", "strategy", "coarse_price", "seed", "cost"]
COLUMNS = [*KEY, "coarse", "precise", "spent", "top1", "lca_depth"]
OURS = "coverage"
_ROUNDING = 1e-5


class PricedPart(RunsPart):
    key, heading = "priced", "Priced questions"
    order = ("priced",)
    figure_titles = {"priced": "Accuracy against cost"}
    runs_file, run_key, columns = "priced_runs.csv", KEY, COLUMNS

    priced_datasets: list[str] = []

    @cached_property
    def grid(self) -> PricedGrid:
        return PricedGrid.within(self.settings)

    @property
    def dataset_names(self) -> list[str]:
        return self.priced_datasets

    def evidence_files(self) -> list[str]:
        files = [self.runs_file]
        for name in self.priced_datasets:
            files += [f"data/{name}/about.json", *self.grid.scored_files(name)]
        return files

    def tables(self) -> dict[str, Table]:
        return {f"priced_{about.dataset}": priced_table(runs, about, self.grid) for runs, about in self.by_dataset()}

    def findings(self) -> list[Findings]:
        return [priced_findings(*own, self.grid) for own in self.by_dataset()]

    def results(self) -> list[Result]:
        return [priced_opening(*own, self.grid) for own in self.by_dataset()]

    def planned_runs(self) -> Iterator[tuple[Any, ...]]:
        return ((name, *run) for name in self.priced_datasets for run in self.grid.runs())

    def stored_runs(self) -> Iterator[Run]:
        """All that is stored of each run, with its scores."""
        files = (self.folder / file for name in self.priced_datasets for file in self.grid.prediction_files(name))
        for run, tree, truth in predicted_runs(self.folder, files):
            yield run.facts | score_ranking(tree, run.ranking, truth)

    def checks(self) -> list[Check]:
        return [self.check_rows, self.check_spending, self.check_priced_runs]

    def check_spending(self, result: Verification) -> None:
        runs = self.runs
        paid = runs.precise + runs.coarse_price * runs.coarse
        is_free = (runs.coarse_price == 0) & (runs.coarse > 0)
        overspent = runs[is_free | ((paid - runs.spent).abs() > _ROUNDING) | (paid > runs.cost + _ROUNDING)]
        for name in map(self.run_name, overspent.to_dict("records")):
            result.differences.append(f"{self.runs_file}: the run {name} bought more than it paid for.")

    def check_priced_runs(self, result: Verification) -> None:
        scored = list(self.stored_runs())
        result.differences += self.differing_runs(scored, "the predictions give")
        if len(scored) < len(self.runs):
            result.differences.append(f"{self.runs_file}: only {len(scored)} of its runs have predictions.")
        result.done.append(f"Recomputed the metrics and spending of {len(scored)} priced runs from predictions.")


def at_price(runs: pd.DataFrame, price: float) -> pd.DataFrame:
    """The runs at this price, and those of the strategies that ask nothing coarse."""
    return runs[runs.coarse_price.isin([price, 0])]


def costs_to_reach(runs: pd.DataFrame, target: float) -> pd.DataFrame:
    """The cost at which each seed (row) of each strategy (column) first meets the target, or infinity."""

    def crossing(top1: pd.Series) -> float:
        if not (top1 >= target).any():
            return np.inf
        after = int(np.argmax(top1 >= target))
        segment = top1.iloc[max(after - 1, 0) : after + 1]
        return float(np.interp(target, segment, segment.index))

    return runs.pivot(index="cost", columns=["seed", "strategy"], values="top1").apply(crossing).unstack()


def _met_early(paid: pd.DataFrame, grid: PricedGrid) -> list[str]:
    """The strategies that met the target by the first round with some seed, so that their cost is only a bound."""
    return [name for name in paid if (paid[name] <= grid.costs[0]).any()]


def priced_table(runs: pd.DataFrame, about: About, grid: PricedGrid) -> Table:
    """Strategies against costs, with a panel for each price of a coarse question."""
    names, panels, records = list(grid.competitors()), [], []
    for price in grid.coarse_prices:
        own = at_price(runs, price)
        top1, paid = dict(list(own.groupby(["strategy", "cost"]).top1)), costs_to_reach(own, grid.target)
        early = _met_early(paid, grid)
        columns = [[Cell(grid.title_of(name)) for name in names]]
        columns += [with_best_marked([_cell(top1[name, cost], 1) for name in names]) for cost in grid.costs]
        columns.append([_cost_cell(name, paid, early) for name in names])
        header = [f"Coarse price {price:g}", *(f"Cost {cost:g}" for cost in grid.costs), f"Cost of {grid.target:g}%"]
        panels.append(Panel.of_columns(header, columns))
        for name in names:
            origin = {"dataset": about.dataset, "backbone": about.backbone, "coarse_price": price, "strategy": name}
            records += [origin | _record(f"top1 at cost {cost:g}", top1[name, cost]) for cost in grid.costs]
            if np.isfinite(paid[name]).all():
                record = _record(f"cost of top1 {grid.target:g}", paid[name]) | {"is_upper_bound": name in early}
                records.append(origin | record | ({"ci95": np.nan} if name in early else {}))
    section = Section(f"{about.caption} {sentences('priced_caption', grid)}", panels)
    title = f"Priced questions on {about.title}: top-1 accuracy (%)"
    return Table(title, [section], pd.DataFrame(records).round(4), [sentences("priced_note", grid), *about.notes])


def _cost_cell(name: str, paid: pd.DataFrame, early: list[str]) -> Cell:
    """The cheapest is best, unless a rival has only a bound and so may be cheaper still."""
    if not np.isfinite(paid[name]).all():
        return Cell("–")
    text = f"≤ {paid[name].mean():.0f}" if name in early else _cell(paid[name], 0).text
    return Cell(text, is_best=name == paid.mean().idxmin() and set(early) <= {name})


def _cell(values: pd.Series, decimals: int) -> Cell:
    return figure_cell(values.mean(), half_interval(values), decimals)


def _record(measure: str, values: pd.Series) -> dict[str, str | float]:
    return {"measure": measure, "mean": values.mean(), "ci95": half_interval(values)}


class _AtPrice(NamedTuple):
    """How our strategy fares at one price of a coarse question, which is one case."""

    price: float
    outcome: str
    reaches: bool  # the target, with every seed
    comparison: Comparison | None = None  # if the costs can be ranked


def priced_findings(runs: pd.DataFrame, about: About, grid: PricedGrid) -> Findings:
    if OURS not in grid.competitors() or len(grid.strategies) == 1:
        return Findings()
    cases, table = [_at_price(runs, price, grid) for price in grid.coarse_prices], f"priced_{about.dataset}"
    verdict = verdict_of([case.outcome for case in cases])
    judgement = Judgement(verdict, "", table, *sentences.each("priced_claim", about, grid, cases))
    headline = Headline(verdict, table, *sentences.each("priced_headline", about, judgement))
    return Findings([headline], [judgement], sentences.each("priced_claim_notes") + about.small_print)


def _at_price(runs: pd.DataFrame, price: float, grid: PricedGrid) -> _AtPrice:
    paid = costs_to_reach(at_price(runs, price), grid.target)
    always_reaches = np.isfinite(paid).all()
    comparison = compare(-paid.clip(upper=grid.costs[-1]), OURS)
    if not always_reaches[OURS] or comparison is None:
        return _AtPrice(price, FAILS if always_reaches.any() and len(grid.seeds) > 1 else OPEN, reaches=False)
    early = _met_early(paid, grid)
    if OURS in early and len(early) > 1:
        return _AtPrice(price, OPEN, reaches=True)
    return _AtPrice(price, comparison.outcome, reaches=True, comparison=comparison)


def priced_opening(runs: pd.DataFrame, about: About, grid: PricedGrid) -> Result:
    """What the two cheapest strategies pay for the target, at the lowest price of a coarse question."""
    paid = costs_to_reach(at_price(runs, grid.coarse_prices[0]), grid.target)
    cheapest = paid.mean().sort_values(kind="stable")[:2]
    return Result(*sentences.each("priced_result", about, grid, cheapest, _met_early(paid, grid)))
