"""Figure 3 of Brust et al.: how deep labels lie under each noise model."""

from collections.abc import Sequence

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from everylabel.studies.imprecise import say
from everylabel.studies.imprecise.runs import panels_in
from everylabel.studies.imprecise.titles import NO_ADDED_NOISE, level_title, model_title
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.style import add_footnote, new_figure, series_styles


def depth_figure(datasets: Sequence[tuple[About, pd.DataFrame]]) -> Figure:
    """A row per dataset, from its `expected` and `drawn` percentages by noise, level and depth."""
    figure = new_figure(4.2 * len(datasets))
    for row, (about, own) in zip(figure.subfigures(len(datasets), squeeze=False).flat, datasets, strict=True):
        levels = panels_in(own)
        is_coarse_already = "precise_as_given" in own and (own.precise_as_given < 100).any()
        panels = row.subplots(1, len(levels), sharey=True, squeeze=False)[0]
        for axes, (panel, settings) in zip(panels, levels.items(), strict=True):
            styles = series_styles({level_title(*setting): index for index, setting in enumerate(settings)})
            shares = own[own.noise.isin(dict(settings))]
            shares = shares.assign(series=[*map(level_title, shares.noise, shares.level)])
            shares = shares.fillna({"expected": shares.drawn})  # simulated annotators have no formula
            common = {"x": "depth", "estimator": None, "ax": axes}
            sns.lineplot(shares, y="expected", **common, **styles, markevery=[], legend=panel != "none")
            sns.lineplot(shares, y="drawn", **common, **styles, linewidth=0, clip_on=False, legend=False)
            title = NO_ADDED_NOISE if panel == "none" and is_coarse_already else model_title(panel)
            axes.set(title=title, xlabel="Depth (root = 0)")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            if panel != "none":  # below the panel, since any corner of it may hold a line
                axes.legend(fontsize=8, handlelength=2.4, loc="upper center", bbox_to_anchor=(0.5, -0.2))
        panels[0].set(ylabel="Training labels (%)", ylim=(0, None))
        add_footnote(row, say("depths_footnote", about, "simulated" in levels))
    return figure
