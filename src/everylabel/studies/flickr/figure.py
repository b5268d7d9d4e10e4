"""Figure 4 of Brust et al., with the fitted models drawn over the histograms."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from everylabel.studies.flickr.depth import FITTED_VARIANTS
from everylabel.studies.flickr.fits import MODELS, log_chances
from everylabel.studies.flickr.results import MODEL_NAMES, SYMBOLS, Depths, select, sentences
from everylabel.studies.flickr.settings import FIELDS
from everylabel.studies.presentation.style import add_footnote, new_figure, series_style


def flickr_figure(depths: Depths) -> Figure:
    origin = depths.origin
    figure = new_figure(6.8)
    figure.set_layout_engine("none")  # the layout never varies, and solving it takes longer than drawing
    margins = {"left": 0.06, "right": 0.99, "top": 0.89, "bottom": 0.15, "wspace": 0.06, "hspace": 0.25}
    grid = figure.subplots(len(FITTED_VARIANTS), len(FIELDS), sharex=True, sharey=True, gridspec_kw=margins)
    for variant, panels in zip(FITTED_VARIANTS, grid, strict=True):
        for field, axes in zip(FIELDS, panels, strict=True):
            images = depths.histogram(field, variant)
            _draw(axes, images, depths.fits(field=field, variant=variant))
            total = select(depths.sheet("counts"), field=field, variant=variant).with_field.item()
            size = (
                f"{images.sum():,} of {total:,} images ({images.sum() / total:.0%})" if total else "not in the source"
            )
            axes.set_title(f"{field.capitalize()}, {variant} variant\n{size}")
        panels[0].set_ylabel("Images with a noun (%)")
    for axes in grid[-1]:
        axes.set(xlabel="Depth in WordNet (root = 0)", xticks=range(0, len(images), 2))
    grid[0, 0].set_ylim(0, 1.25 * grid[0, 0].get_ylim()[1])  # room for the legends
    subject = "a demonstration, not a finding" if origin.data == "invented" else "depth in WordNet"
    figure.suptitle(f"{origin.title}: {subject}", fontweight="bold")
    add_footnote(figure, sentences("footnote", origin))
    return figure


def _draw(axes: Axes, images: np.ndarray, fits: pd.DataFrame) -> None:
    depths = np.arange(len(images))
    shares = 100 * images / max(images.sum(), 1)
    # One outline: a patch per bar takes longer to draw than all the rest.
    sns.histplot(x=depths, weights=shares, discrete=True, element="step", color="0.78", alpha=1, linewidth=0, ax=axes)
    axes.set_ylabel("")
    if fits.empty:
        axes.text(0.5, 0.92, "too few texts for a fit", ha="center", color="0.4", transform=axes.transAxes)
        return
    for fit in fits.itertuples():
        chances = np.exp(log_chances(fit.model, fit.shift, fit.level, fit.below, len(images)))
        name, symbol = MODEL_NAMES[fit.model], SYMBOLS[fit.model]
        label = f"{name}, {symbol} {fit.level:.2f}, shift {fit.shift}, TV {fit.distance:.2f}"
        axes.plot(depths, 100 * chances, **series_style(3 * MODELS.index(fit.model)), markersize=3.5, label=label)
    legend = axes.legend(loc="upper center", fontsize=7.5, handlelength=2, borderaxespad=0)
    for text, is_better in zip(legend.get_texts(), fits.model == fits.better, strict=True):
        text.set_fontweight("bold" if is_better else "normal")
