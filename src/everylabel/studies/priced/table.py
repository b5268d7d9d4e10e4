"""Strategies against costs, at each price of a coarse question, and what each pays to reach the target."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Cell, Panel, Section, Table
from everylabel.studies.priced.settings import PricedGrid


def at_price(runs: pd.DataFrame, price: float) -> pd.DataFrame:
    """With the strategies that ask nothing coarse."""
    return runs[runs.coarse_price.isin([price, 0])]


def half_interval(values: pd.Series) -> float:
    """Of 95%, by Student's t. NaN for one value."""
    return float(stdtrit(len(values) - 1, 0.975) * values.sem()) if len(values) > 1 else np.nan


def costs_to_reach(runs: pd.DataFrame, target: float) -> pd.Series:
    """Per seed of one strategy and price, where its curve first meets the target; infinity if it never does."""

    def crossing(top1: pd.Series) -> float:
        if not (top1 >= target).any():
            return np.inf
        after = int(np.argmax(top1 >= target))
        segment = top1.iloc[max(after - 1, 0) : after + 1]
        return float(np.interp(target, segment, segment.index))

    return runs.pivot(index="cost", columns="seed", values="top1").apply(crossing)


def is_upper_bound(costs: pd.Series, grid: PricedGrid) -> bool:
    """Whether some seed had met the target by the first round, so that what it would really have paid is unknown."""
    return bool((costs <= grid.costs[0]).any())


def describe_priced(grid: PricedGrid) -> str:
    seeds = f"Means with 95% intervals over {len(grid.seeds)} seeds." if len(grid.seeds) > 1 else "One seed."
    return (
        f"A precise question costs 1, and a coarse one asks down to depth {grid.coarse_depth}. The expert is simulated "
        f"by the dataset's labels, and never errs. Every strategy's answers go to refine. {seeds}"
    )


def priced_table(runs: pd.DataFrame, about: About, grid: PricedGrid) -> Table:
    panels, records = [], []
    for price in grid.coarse_prices:
        by_strategy = dict(list(at_price(runs, price).groupby("strategy")))
        best = at_price(runs, price).groupby(["cost", "strategy"]).top1.mean().groupby("cost").max()
        paid = {name: costs_to_reach(own, grid.target) for name, own in by_strategy.items()}
        first, *others = sorted(paid, key=lambda name: paid[name].mean())
        cheapest = None if any(is_upper_bound(paid[name], grid) for name in others) else first
        rows = []
        for name in grid.strategies:
            top1 = by_strategy[name].groupby("cost").top1
            cells = [Cell(_with_interval(own, 1), f"{own.mean():.1f}" == f"{best[cost]:.1f}") for cost, own in top1]
            is_reached, is_bound = np.isfinite(paid[name]).all(), is_upper_bound(paid[name], grid)
            reached = Cell(_with_interval(paid[name], 0), name == cheapest) if is_reached else Cell("–")
            if is_reached and is_bound:
                reached = replace(reached, text=f"≤ {paid[name].mean():.0f}")
            rows.append([Cell(grid.title_of(name)), *cells, reached])
            origin = {"dataset": about.dataset, "backbone": about.backbone, "coarse_price": price, "strategy": name}
            measures = {f"top1 at cost {cost:g}": own for cost, own in top1}
            records += [
                origin | {"measure": measure, "mean": own.mean(), "ci95": half_interval(own)}
                for measure, own in measures.items()
            ]
            if is_reached:
                cost = {"mean": paid[name].mean(), "ci95": np.nan if is_bound else half_interval(paid[name])}
                records.append(
                    origin | {"measure": f"cost of top1 {grid.target:g}", **cost, "is_upper_bound": is_bound}
                )
        header = [f"Coarse price {price:g}", *(f"Cost {cost:g}" for cost in grid.costs), f"Cost of {grid.target:g}%"]
        panels.append(Panel(header, rows))
    notes = [
        f"Bold is the best mean. The cost of {grid.target:g}% is interpolated between rounds, seed by seed; – means "
        f"that some seed had not reached it at cost {grid.costs[-1]:g}, and ≤ that some seed had by the first round, "
        "below which nothing was measured. Seeds share the training and test images.",
        *about.caveats,
        *[f"Data: {about.credit}."] * bool(about.credit),
    ]
    title, caption = (
        f"Priced questions on {about.title}: top-1 accuracy (%)",
        f"{about.caption} {describe_priced(grid)}",
    )
    return Table(title, [Section(caption, panels)], pd.DataFrame(records).round(4), notes)


def _with_interval(values: pd.Series, decimals: int) -> str:
    return f"{values.mean():.{decimals}f}" + f" ± {half_interval(values):.{decimals}f}" * (len(values) > 1)
