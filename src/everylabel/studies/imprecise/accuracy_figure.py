"""Accuracy against the share of labels that are still precise."""

from collections.abc import Sequence

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from everylabel.methods import METHODS
from everylabel.noise.setting import SIMULATED, is_own_noise
from everylabel.studies.imprecise.method_lines import add_method_legend, method_styles
from everylabel.studies.imprecise.runs import levels_in, methods_in
from everylabel.studies.imprecise.titles import Titles, stands_alone
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.failures import without_diverged
from everylabel.studies.presentation.style import ERROR_BARS, add_footnote, new_figure, series_styles


def accuracy_figure(runs: pd.DataFrame, datasets: Sequence[About]) -> Figure:
    """A row per dataset, at its least inaccuracy, and a panel per noise model. Lines end at the noiseless setting.

    A user's own noise may leave every label precise, so it is drawn against its level.
    """
    figure = new_figure(3.8 * len(datasets))
    for row, about in zip(figure.subfigures(len(datasets), squeeze=False).flat, datasets, strict=True):
        own = without_diverged(runs[runs.dataset == about.dataset], ["top1"])
        own = own[own.inaccuracy == own.inaccuracy.min()]
        titles = Titles(own)
        marked = [] if stands_alone(about) else [name for name in methods_in(own) if not _is_in_paper(name)]
        labels = {name: titles.method(name) + " ‡" * (name in marked) for name in methods_in(own)}
        styles = series_styles({labels[name]: style for name, style in method_styles(own).items()})
        precise_share = own.groupby(["noise", "level"]).precise_share.transform("mean")
        own = own.assign(series=own.method.map(labels), precise_share=precise_share)

        models = [model for model in levels_in(own) if model not in ("none", *SIMULATED)] or ["none"]
        panels = row.subplots(1, len(models), sharey=True, squeeze=False)[0]
        for axes, model in zip(panels, models, strict=True):
            common = {"y": "top1", "errorbar": "sd", "legend": model == models[-1], "ax": axes, **styles, **ERROR_BARS}
            if is_own_noise(model):
                sns.lineplot(own[own.noise == model], x="level", **common)
                axes.set(title=titles.model(model), xlabel="Level", xticks=levels_in(own)[model])
            else:
                sns.lineplot(own[own.noise.isin([model, "none"])], x="precise_share", **common)
                axes.set(title=titles.model(model), xlabel="Precise training labels (%)", xlim=(-3, 103))
        panels[0].set_ylabel("Top-1 accuracy (%)")
        add_method_legend(panels[-1])

        inaccuracy, seeds = own.inaccuracy.iloc[0], own.seed.nunique()
        sentences = [about.caption, f"Mean ± standard deviation over {seeds} seeds." if seeds > 1 else "One seed."]
        if inaccuracy:
            sentences.append(f"Inaccuracy {inaccuracy:g}.")
        if marked:
            sentences.append("‡ Not from the paper of Brust et al.")
        add_footnote(row, [*sentences, *about.caveats])
    return figure


def _is_in_paper(method: str) -> bool:
    return method in METHODS and METHODS[method].in_paper
