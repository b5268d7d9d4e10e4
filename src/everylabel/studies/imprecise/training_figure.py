"""How fine-tuning went, epoch by epoch."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from everylabel.studies.imprecise import say
from everylabel.studies.imprecise.run_figures import add_method_legend, method_styles
from everylabel.studies.imprecise.titles import Titles
from everylabel.studies.presentation.style import add_footnote, new_figure, series_style

MEASURES = {
    "loss": "Training loss",
    "held_out_accuracy": "Held-out accuracy (%)",
    "images_per_second": "Images a second",
}
RUN = ["dataset", "method", "noise", "level", "inaccuracy", "seed"]


def training_figure(runs: pd.DataFrame, epochs: pd.DataFrame, titles: Mapping[str, str]) -> Figure:
    """A row for each dataset in `titles`. `epochs` has `RUN`, `epoch` and `MEASURES`, of those runs that logged any."""
    figure = new_figure(3.2 * len(titles))
    for row, (dataset, title) in zip(figure.subfigures(len(titles), squeeze=False).flat, titles.items(), strict=True):
        own, logged = runs[runs.dataset == dataset], epochs[epochs.dataset == dataset]
        panels = row.subplots(1, len(MEASURES))
        for axes, (measure, label) in zip(panels, MEASURES.items(), strict=True):
            for method, style in method_styles(own).items():
                looks = series_style(style) | {"linewidth": 0.9, "markersize": 2.5}
                axes.plot([], [], label=Titles(own).method(method), **looks)
                for _, line in logged[logged.method == method].groupby(RUN):
                    axes.plot(line.epoch, line[measure], **looks)
            axes.set(xlabel="Epoch", ylabel=label, xlim=(0, None), ylim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            if logged[measure].isna().all():
                axes.text(0.5, 0.5, "Not logged", ha="center", transform=axes.transAxes)
        add_method_legend(panels[-1])
        add_footnote(row, say("training_footnote", title))
    return figure
