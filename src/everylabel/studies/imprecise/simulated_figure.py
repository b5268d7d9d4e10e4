"""Accuracy under simulated annotators, beside the noise that ignores the image."""

from collections.abc import Sequence

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from everylabel.methods import METHODS
from everylabel.noise.setting import SIMULATED
from everylabel.studies.imprecise.runs import SIMULATED_NOTE, level_title, levels_in, methods_in
from everylabel.studies.imprecise.titles import Titles
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.failures import without_diverged
from everylabel.studies.presentation.style import add_footnote, new_figure, series_style


def simulated_figure(runs: pd.DataFrame, datasets: Sequence[About]) -> Figure:
    """A row per dataset that has such runs, at its least inaccuracy."""
    datasets = [about for about in datasets if about.dataset in set(runs.dataset[runs.noise.isin(SIMULATED)])]
    figure = new_figure(4.4 * len(datasets))
    for row, about in zip(figure.subfigures(len(datasets), squeeze=False).flat, datasets, strict=True):
        own = without_diverged(runs[runs.dataset == about.dataset], ["top1"])
        own = own[own.inaccuracy == own.inaccuracy.min()]
        titles, methods = _settings(levels_in(own)), methods_in(own)
        styles = [series_style([*METHODS, *methods].index(method)) for method in methods]
        settings = [titles.get(setting) for setting in zip(own.noise, own.level, strict=True)]
        axes = sns.pointplot(
            own.assign(setting=settings, method=own.method.map(Titles(own).method)),
            x="setting",
            y="top1",
            hue="method",
            order=list(titles.values()),
            hue_order=[*map(Titles(own).method, methods)],
            palette=[style["color"] for style in styles],
            markers=[style["marker"] for style in styles],
            errorbar="sd",
            dodge=0.5 if len(methods) > 1 else False,
            linestyle="none",
            markersize=4,
            err_kws={"linewidth": 1},
            ax=row.subplots(),
        )
        axes.set(xlabel="", ylabel="Top-1 accuracy (%)")
        sns.move_legend(axes, "lower center", bbox_to_anchor=(0.5, 1), ncols=6, title=None)
        inaccuracy, seeds = own.inaccuracy.iloc[0], own.seed.nunique()
        spread = f"Mean ± standard deviation over {seeds} seeds." if seeds > 1 else "One seed."
        wrong = [f"Inaccuracy {inaccuracy:g}."] * bool(inaccuracy)
        add_footnote(row, [about.caption, *wrong, spread, SIMULATED_NOTE, *about.caveats])
    return figure


def _settings(levels: dict[str, list[float]]) -> dict[tuple[str, float], str]:
    """The simulated ones with their titles, after those that they are to be compared with."""
    compared = {*levels.get("easy", ()), *levels.get("familiar", ())} & {*levels.get("poisson", ())}
    titles = {("none", level): "No noise" for level in levels.get("none", ())}
    titles |= {("poisson", level): f"Poisson,\n{level_title('poisson', level)}" for level in sorted(compared)}
    simulated = [(model, level) for model in SIMULATED for level in levels.get(model, ())]
    return titles | {own: level_title(*own).replace(", ", ",\n") + "\n(simulated)" for own in simulated}
