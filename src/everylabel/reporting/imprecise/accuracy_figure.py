"""Accuracy against the share of labels that are still precise."""

from collections.abc import Sequence

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from everylabel.methods import METHODS
from everylabel.noise.setting import SIMULATED
from everylabel.reporting.about import About
from everylabel.reporting.failures import without_diverged
from everylabel.reporting.imprecise.runs import MODEL_TITLES, levels_in, method_title, methods_in
from everylabel.reporting.style import ERROR_BARS, add_footnote, new_figure, series_styles


def accuracy_figure(runs: pd.DataFrame, datasets: Sequence[About]) -> Figure:
    """A row per dataset, at its least inaccuracy, and a panel per noise model. Lines end at the noiseless setting."""
    figure = new_figure(3.8 * len(datasets))
    for row, about in zip(figure.subfigures(len(datasets), squeeze=False).flat, datasets, strict=True):
        own = without_diverged(runs[runs.dataset == about.dataset], ["top1"])
        own = own[own.inaccuracy == own.inaccuracy.min()]
        styles = series_styles(
            {_label(method): [*METHODS, *methods_in(own)].index(method) for method in methods_in(own)}
        )
        own = own.assign(
            series=own.method.map(_label), x=own.groupby(["noise", "level"]).precise_share.transform("mean")
        )
        models = [model for model in levels_in(own) if model not in ("none", *SIMULATED)] or ["none"]
        panels = row.subplots(1, len(models), sharey=True, squeeze=False)[0]
        for axes, model in zip(panels, models, strict=True):
            shown, is_last = own[own.noise.isin([model, "none"])], model == models[-1]
            sns.lineplot(shown, x="x", y="top1", errorbar="sd", legend=is_last, ax=axes, **styles, **ERROR_BARS)
            axes.set(title=MODEL_TITLES[model], xlabel="Precise training labels (%)", xlim=(-3, 103))
        panels[0].set_ylabel("Top-1 accuracy (%)")
        panels[-1].legend(loc="lower right", fontsize=8)
        inaccuracy, seeds = own.inaccuracy.iloc[0], own.seed.nunique()
        wrong = f"Inaccuracy {inaccuracy:g}." if inaccuracy else "No wrong labels."
        spread = f"Mean ± standard deviation over {seeds} seeds." if seeds > 1 else "One seed."
        add_footnote(row, [about.caption, wrong, spread, *about.caveats])
    return figure


def _label(method: str) -> str:
    return method_title(method) + ("" if method in METHODS and METHODS[method].in_paper else " (not from the paper)")
