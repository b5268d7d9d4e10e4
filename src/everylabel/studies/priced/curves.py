"""Accuracy against cost, with a panel per price of a coarse question."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.style import add_footnote, new_figure, series_styles
from everylabel.studies.priced.settings import STRATEGIES, PricedGrid
from everylabel.studies.priced.table import at_price, describe_priced, half_interval

_PADDING = 2  # points of accuracy


def priced_curves(runs: pd.DataFrame, about: About, grid: PricedGrid) -> Figure:
    order = [*STRATEGIES, *grid.strategies]
    styles = series_styles({grid.title_of(name): order.index(name) for name in grid.strategies})
    runs = runs.assign(series=[grid.title_of(name) for name in runs.strategy])
    figure = new_figure(4.4)
    panels = figure.subplots(1, len(grid.coarse_prices), sharey=True, squeeze=False)[0]
    for axes, price in zip(panels, grid.coarse_prices, strict=True):
        sns.lineplot(at_price(runs, price), x="cost", y="top1", errorbar=_interval, ax=axes, **styles)
        axes.get_legend().remove()
        axes.axhline(grid.target, color="0.3", linewidth=0.8, linestyle=(0, (1, 1)))
        axes.set(title=f"A coarse question costs {price:g}", xlim=(0, None))
        axes.set(xlabel="Cost, in precise questions", ylabel="Top-1 accuracy (%)")
    lowest, highest = min(runs.top1.min(), grid.target), max(runs.top1.max(), grid.target)
    panels[0].set_ylim(max(0, lowest - _PADDING), min(100, highest + _PADDING))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, fontsize=8)
    add_footnote(figure, [about.caption, describe_priced(grid), f"The thin line is {grid.target:g}%.", *about.caveats])
    return figure


def _interval(values: pd.Series) -> tuple[float, float]:
    return values.mean() - half_interval(values), values.mean() + half_interval(values)
