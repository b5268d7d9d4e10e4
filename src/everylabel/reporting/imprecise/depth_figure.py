"""Figure 3 of Brust et al.: how deep labels lie under each noise model."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from everylabel.reporting.about import About
from everylabel.reporting.imprecise.runs import MODEL_TITLES, level_title, levels_in
from everylabel.reporting.style import add_footnote, new_figure, series_style


def depth_figure(datasets: Sequence[tuple[About, pd.DataFrame]]) -> Figure:
    """Each frame has a row per noise, level and depth, with the `expected` and the `drawn` percentage."""
    figure = new_figure(3.5 * len(datasets))
    for row, (about, own) in zip(figure.subfigures(len(datasets), squeeze=False).flat, datasets, strict=True):
        levels = levels_in(own)
        panels = row.subplots(1, len(levels), sharey=True, squeeze=False)[0]
        for axes, (model, model_levels) in zip(panels, levels.items(), strict=True):
            for index, level in enumerate(model_levels):
                shares, style = own[(own.noise == model) & (own.level == level)], series_style(index)
                axes.plot(shares.depth, shares.expected, **style | {"marker": ""})
                axes.plot(shares.depth, shares.drawn, **style | {"linestyle": ""}, fillstyle="none", clip_on=False)
                axes.plot([], [], **style, fillstyle="none", label=level_title(model, level))
            axes.set(title=MODEL_TITLES[model], xlabel="Depth of the label (root = 0)")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            if model != "none":
                axes.legend(fontsize=8, handlelength=2.4)
        panels[0].set(ylabel="Training labels (%)", ylim=(0, None))
        source = f"{about.title} ({about.size}). Lines: expected. Markers: really drawn, over all seeds."
        add_footnote(row, [source, *(caveat for caveat in about.caveats if "backbone" not in caveat)])
    return figure
