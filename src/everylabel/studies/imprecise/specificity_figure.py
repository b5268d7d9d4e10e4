"""Correctness against specificity (Valmadre 2022)."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from everylabel.noise.setting import SIMULATED
from everylabel.studies.imprecise.method_lines import add_method_legend, method_styles
from everylabel.studies.imprecise.runs import SIMULATED_NOTE, telling_settings
from everylabel.studies.imprecise.titles import Titles
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.style import add_footnote, new_figure, series_style

_EXPLANATION = (
    "For each image, a method names the narrowest class whose probability exceeds a threshold, which falls from 0.999 "
    "on the left to 0 on the right. Specificity is that class's information as a share of a leaf's."
)


def specificity_figure(curves: pd.DataFrame, runs: pd.DataFrame, datasets: Sequence[About]) -> Figure:
    """`curves` has the mean `specificity` and `correctness` by dataset, method, noise setting and threshold.

    A row per dataset, at its least inaccuracy, and a panel for each of up to three noise settings.
    """
    figure = new_figure(3.9 * len(datasets))
    for row, about in zip(figure.subfigures(len(datasets), squeeze=False).flat, datasets, strict=True):
        own = runs[runs.dataset == about.dataset]
        inaccuracy = own.inaccuracy.min()
        own = own[own.inaccuracy == inaccuracy]
        points = curves[(curves.dataset == about.dataset) & (curves.inaccuracy == inaccuracy)]
        titles, settings = Titles(own), telling_settings(own)
        panels = row.subplots(1, len(settings), squeeze=False)[0]
        for axes, (noise, level) in zip(panels, settings, strict=True):
            for method, style in method_styles(own).items():
                line = points[(points.method == method) & (points.noise == noise) & (points.level == level)]
                looks = series_style(style) | {"markersize": 3.5, "markevery": 2}
                axes.plot(line.specificity, line.correctness, label=titles.method(method), **looks)
            axes.set(title=titles.setting(noise, level), xlabel="Specificity (%)")
        panels[0].set_ylabel("Correct (%)")
        add_method_legend(panels[-1])
        seeds = own.seed.nunique()
        sentences = [about.caption, _EXPLANATION, f"Mean over {seeds} seeds." if seeds > 1 else "One seed."]
        if inaccuracy:
            sentences.append(f"Inaccuracy {inaccuracy:g}.")
        if any(noise in SIMULATED for noise, _ in settings):
            sentences.append(SIMULATED_NOTE)
        add_footnote(row, [*sentences, *about.caveats])
    return figure
