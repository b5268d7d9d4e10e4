"""Strategies against costs, at each price of a coarse question, and what each pays to reach the target."""

import numpy as np
import pandas as pd

from everylabel.studies.budget import say
from everylabel.studies.budget.settings import PricedGrid
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Cell, Panel, Section, Table, figure_cell, with_best_marked
from everylabel.studies.presentation.verdicts import half_interval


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


def is_upper_bound(costs: pd.Series, grid: PricedGrid) -> bool:
    """Whether some seed had met the target by the first round, so that what it would really have paid is unknown."""
    return bool((costs <= grid.costs[0]).any())


def priced_table(runs: pd.DataFrame, about: About, grid: PricedGrid) -> Table:
    panels, records = [], []
    for price in grid.coarse_prices:
        own = at_price(runs, price)
        top1, paid = dict(list(own.groupby(["strategy", "cost"]).top1)), costs_to_reach(own, grid.target)
        columns = [[Cell(grid.title_of(name)) for name in grid.strategies]]
        columns += [with_best_marked([_cell(top1[name, cost], 1) for name in grid.strategies]) for cost in grid.costs]
        header = [f"Coarse price {price:g}", *(f"Cost {cost:g}" for cost in grid.costs), f"Cost of {grid.target:g}%"]
        panels.append(Panel.of_columns(header, [*columns, _cost_cells(paid, grid)]))
        for name in grid.strategies:
            origin = {"dataset": about.dataset, "backbone": about.backbone, "coarse_price": price, "strategy": name}
            records += [origin | _record(f"top1 at cost {cost:g}", top1[name, cost]) for cost in grid.costs]
            if np.isfinite(paid[name]).all():
                is_bound = is_upper_bound(paid[name], grid)
                record = origin | _record(f"cost of top1 {grid.target:g}", paid[name]) | {"is_upper_bound": is_bound}
                records.append(record | {"ci95": np.nan} if is_bound else record)
    section = Section(f"{about.caption} {say('priced_caption', grid)}", panels)
    title = f"Priced questions on {about.title}: top-1 accuracy (%)"
    return Table(title, [section], pd.DataFrame(records).round(4), [say("priced_note", grid), *about.notes])


def _cost_cells(paid: pd.DataFrame, grid: PricedGrid) -> list[Cell]:
    """The cheapest is best, unless a rival has only a bound and so may be cheaper still."""
    cheapest = paid.mean().idxmin()
    is_known = not any(is_upper_bound(paid[name], grid) for name in paid.columns.drop(cheapest))

    def cell(name: str) -> Cell:
        if not np.isfinite(paid[name]).all():
            return Cell("–")
        text = f"≤ {paid[name].mean():.0f}" if is_upper_bound(paid[name], grid) else _cell(paid[name], 0).text
        return Cell(text, is_best=is_known and name == cheapest)

    return list(map(cell, grid.strategies))


def _cell(values: pd.Series, decimals: int) -> Cell:
    return figure_cell(values.mean(), half_interval(values), decimals)


def _record(measure: str, values: pd.Series) -> dict[str, str | float]:
    return {"measure": measure, "mean": values.mean(), "ci95": half_interval(values)}
