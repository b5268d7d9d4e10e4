"""Quality against budget, for the delivered labels and for the fixed model."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from everylabel.budget.strategies import CEILING, strategy_title
from everylabel.studies.budget.summary import (
    SHOWN,
    counted_runs,
    describe_runs,
    ranked_strategies,
    style_index,
    summarise,
)
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.style import add_footnote, new_figure, series_styles


def budget_curves(runs: pd.DataFrame, about: About) -> Figure:
    """Errors instead of accuracies, on logarithmic axes: the good strategies would otherwise lie on one line."""
    summary, strategies = summarise(counted_runs(runs), list(SHOWN)), ranked_strategies(runs)
    budgets = sorted(runs.budget.dropna().unique())
    styles = series_styles({strategy_title(name): style_index(name, strategies) for name in strategies})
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
            axes.axhline(ceiling.y, color="0.3", linewidth=1, linestyle=(0, (1, 1)), label=strategy_title(CEILING))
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
    axes.get_legend().remove()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5, fontsize=8)
    add_footnote(figure, [about.caption, describe_runs(runs), "Lower is better.", *about.caveats])
    return figure
