"""The benchmarks' figures: quality against what was spent, and images on which the votes agree or split."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from everylabel.annotations.table import Annotations, Indices, Matrix, shares
from everylabel.budget.strategies import CEILING, PRICED_STRATEGIES, STRATEGIES, strategy_title
from everylabel.features.images import open_image
from everylabel.studies.budget import sentences
from everylabel.studies.budget.priced import at_price
from everylabel.studies.budget.settings import PricedGrid
from everylabel.studies.budget.votes import SHOWN, describe_runs, ranked_strategies, summarise
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.style import add_footnote, new_figure, series_styles
from everylabel.studies.presentation.verdicts import half_interval

_EXAMPLES = 8  # in a row
_EXAMPLE_COLOURS = ("#D55E00", "#777777", "#0072B2")
_PADDING = 2  # points of accuracy
_REFERENCE_LINE = {"color": "0.3", "linestyle": (0, (1, 1))}


def budget_curves(runs: pd.DataFrame, about: About) -> Figure:
    """Quality against budget, as errors on logarithmic axes: the good strategies would otherwise lie on one line."""
    summary, strategies = summarise(runs, list(SHOWN)), ranked_strategies(runs)
    budgets = sorted(runs.budget.dropna().unique())
    order = [*STRATEGIES, *sorted(set(strategies) - STRATEGIES.keys())]  # a shipped one looks the same in every figure
    styles = series_styles({strategy_title(name): order.index(name) for name in strategies})
    if "active" in strategies:
        styles["palette"][strategy_title("active")], styles["dashes"][strategy_title("active")] = "#B00020", ()
    figure = new_figure(7.4)
    for axes, (metric, (heading, _, is_accuracy)) in zip(figure.subplots(2, 2).flat, SHOWN.items(), strict=True):
        shown = summary.assign(y=100 - summary[metric] if is_accuracy else summary[metric])
        lines = shown[shown.strategy != CEILING].assign(series=lambda own: own.strategy.map(strategy_title))
        sns.lineplot(lines, x="budget", y="y", estimator=None, legend=metric == "test_kl", ax=axes, **styles)
        half, colours = lines[f"{metric}_ci95"].fillna(0), lines.series.map(styles["palette"])
        axes.vlines(lines.budget, (lines.y - half).clip(lower=lines.y / 3), lines.y + half, colours, linewidth=1)
        if metric.startswith("test"):  # the ceiling's labels have no error
            ceiling = shown[shown.strategy == CEILING].iloc[0]
            axes.axhline(ceiling.y, linewidth=1, label=strategy_title(CEILING), **_REFERENCE_LINE)
            half = ceiling[f"{metric}_ci95"]
            if half < ceiling.y:
                axes.axhspan(ceiling.y - half, ceiling.y + half, color="0.3", alpha=0.12, linewidth=0)
        axes.set(
            title=heading.replace("accuracy", "error"), xlabel="Budget (annotations per image)", ylabel="", xscale="log"
        )
        if (shown.y > 0).any():
            axes.set_yscale("log", nonpositive="mask")
            is_narrow = axes.get_ylim()[1] < 6 * axes.get_ylim()[0]
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 4, 5, 7) if is_narrow else (1, 2, 5)))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(NullFormatter())
        axes.set_xticks(budgets, [f"{budget:g}" for budget in budgets])
        axes.set_xticks([], minor=True)
    return _finished(figure, axes, about, describe_runs(runs), "Lower is better.")


def priced_curves(runs: pd.DataFrame, about: About, grid: PricedGrid) -> Figure:
    """Accuracy against cost, with a panel per price of a coarse question."""
    order = [*PRICED_STRATEGIES, *grid.competitors()]
    styles = series_styles({grid.title_of(name): order.index(name) for name in grid.competitors()})
    runs = runs.assign(series=[grid.title_of(name) for name in runs.strategy])
    figure = new_figure(4.4)
    panels = figure.subplots(1, len(grid.coarse_prices), sharey=True, squeeze=False)[0]
    for axes, price in zip(panels, grid.coarse_prices, strict=True):
        own, has_legend = at_price(runs, price), axes is panels[0]
        sns.lineplot(own, x="cost", y="top1", errorbar=_interval, legend=has_legend, ax=axes, **styles)
        axes.axhline(grid.target, linewidth=0.8, **_REFERENCE_LINE)
        axes.set(title=f"A coarse question costs {price:g}", xlim=(0, None))
        axes.set(xlabel="Cost, in precise questions", ylabel="Top-1 accuracy (%)")
    lowest, highest = min(runs.top1.min(), grid.target), max(runs.top1.max(), grid.target)
    panels[0].set_ylim(max(0, lowest - _PADDING), min(100, highest + _PADDING))
    return _finished(figure, panels[0], about, sentences("priced_caption", grid), f"The thin line is {grid.target:g}%.")


def _finished(figure: Figure, with_legend: Axes, about: About, *sentences: str) -> Figure:
    """The legend of one panel goes above them all."""
    with_legend.legend().remove()
    figure.legend(*with_legend.get_legend_handles_labels(), loc="outside upper center", ncols=5, fontsize=8)
    add_footnote(figure, about.caption, *sentences, *about.caveats)
    return figure


def _interval(values: pd.Series) -> tuple[float, float]:
    return values.mean() - half_interval(values), values.mean() + half_interval(values)


def choose_examples(soft_labels: Matrix) -> tuple[tuple[int, int], list[Indices]]:
    """The two classes that share the most votes, and rows for: clearly the first, torn, clearly the second."""
    overlap = soft_labels.T @ soft_labels
    overlap[np.tril_indices_from(overlap)] = -1
    first, second = divmod(int(overlap.argmax()), len(overlap))
    ones, others = soft_labels[:, first], soft_labels[:, second]
    keys = (ones * (ones > 0.5), np.minimum(ones, others), others * (others > 0.5))
    best = [np.argsort(-key, kind="stable")[:_EXAMPLES] for key in keys]
    return (first, second), [rows[key[rows] > 0] for rows, key in zip(best, keys, strict=True)]


def budget_examples(votes: Annotations, paths: Sequence[Path], about: About) -> Figure:
    """Agreed and disputed images, as in Figure 2 of Schmarje et al."""
    (first, second), chosen = choose_examples(shares(votes.counts))
    one, other = votes.classes[first], votes.classes[second]
    figure = new_figure(4.4)
    rows = zip(figure.subplots(3, _EXAMPLES), chosen, (one, "disputed", other), _EXAMPLE_COLOURS, strict=True)
    for panels, images, name, colour in rows:
        for axes in panels[len(images) :]:
            axes.set_axis_off()
        for axes, image in zip(panels, images, strict=False):
            if paths[image].is_file():
                axes.imshow(open_image(paths[image], 256), interpolation="nearest")
            else:
                axes.text(0.5, 0.5, "no image file", ha="center", fontsize=7)
            counts = votes.counts[image]
            axes.set(xticks=[], yticks=[], xlabel=f"{counts[first]} : {counts[second]} of {counts.sum()}")
            axes.spines[:].set(visible=True, color=colour, linewidth=2)
        panels[0].set_ylabel(name)
    figure.suptitle(f"{about.title}: the two classes that annotators confuse most")
    credit = [f"{about.credit}."] if about.credit else []
    add_footnote(figure, f'Below each image, its votes for "{one}" and for "{other}".', *about.caveats, *credit)
    return figure
