"""The figures of noisy labels and of runs. Most have a row per dataset, at its least inaccuracy."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from everylabel.features.images import open_image
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.methods import METHODS
from everylabel.noise.setting import SIMULATED, is_own_noise
from everylabel.studies.imprecise import sentences
from everylabel.studies.imprecise.dataset_runs import (
    Level,
    Runs,
    level_title,
    levels_in,
    methods_in,
    model_title,
    panels_in,
)
from everylabel.studies.imprecise.runs import KEY
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.style import ERROR_BARS, add_footnote, new_figure, series_style, series_styles

_IN_PAPER = [name for name, entry in METHODS.items() if entry.in_paper]
MEASURES = {
    "loss": "Training loss",
    "held_out_accuracy": "Held-out accuracy (%)",
    "images_per_second": "Images a second",
}
_ROWS, _COLUMNS = 2, 7  # of example images


def depth_figure(datasets: Sequence[tuple[About, pd.DataFrame]]) -> Figure:
    """Figure 3 of Brust et al., from each dataset's `expected` and `drawn` percentages by noise, level and depth."""
    figure = new_figure(4.2 * len(datasets))
    for row, (about, own) in zip(figure.subfigures(len(datasets), squeeze=False).flat, datasets, strict=True):
        groups = panels_in(own)
        has_coarse_labels = "precise_as_given" in own and (own.precise_as_given < 100).any()
        panels = row.subplots(1, len(groups), sharey=True, squeeze=False)[0]
        for axes, (model, levels) in zip(panels, groups.items(), strict=True):
            styles = series_styles({level_title(level): index for index, level in enumerate(levels)})
            shares = own[own.noise.isin(dict(levels))]
            shares = shares.assign(series=[*map(level_title, zip(shares.noise, shares.level, strict=True))])
            shares = shares.fillna({"expected": shares.drawn})  # simulated annotators have no formula
            common = {"x": "depth", "estimator": None, "ax": axes}
            sns.lineplot(shares, y="expected", **common, **styles, markevery=[], legend=model != "none")
            sns.lineplot(shares, y="drawn", **common, **styles, linewidth=0, clip_on=False, legend=False)
            axes.set(title=model_title(model, has_coarse_labels), xlabel="Depth (root = 0)")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            if model != "none":  # below the panel, since any corner of it may hold a line
                axes.legend(fontsize=8, handlelength=2.4, loc="upper center", bbox_to_anchor=(0.5, -0.2))
        panels[0].set(ylabel="Training labels (%)", ylim=(0, None))
        add_footnote(row, sentences("depths_footnote", about, "simulated" in groups))
    return figure


def accuracy_figure(datasets: Sequence[Runs]) -> Figure:
    """Accuracy against the share of precise labels, with a panel per noise model. Lines end at the noiseless setting.

    A user's own noise may leave every label precise, so it is drawn against its level.
    """
    figure = new_figure(3.8 * len(datasets))
    for row, runs in _rows(figure, datasets):
        titles = methods_in(runs.rows)
        marked = [] if runs.about.stands_alone else [name for name in titles if name not in _IN_PAPER]
        titles |= {name: f"{titles[name]} ‡" for name in marked}
        styles = series_styles({titles[name]: style for name, style in _method_styles(runs.rows).items()})
        precise_share = runs.rows.groupby(["noise", "level"]).precise_share.transform("mean")
        own = runs.rows.assign(series=runs.rows.method.map(titles), precise_share=precise_share)

        models = [model for model in panels_in(own) if model not in ("none", "simulated")] or ["none"]
        panels = row.subplots(1, len(models), sharey=True, squeeze=False)[0]
        for axes, model in zip(panels, models, strict=True):
            common = {"y": "top1", "errorbar": "sd", "legend": model == models[-1], "ax": axes, **styles, **ERROR_BARS}
            if is_own_noise(model):
                sns.lineplot(own[own.noise == model], x="level", **common)
                axes.set(title=runs.model_title(model), xlabel="Level", xticks=own.level[own.noise == model].unique())
            else:
                sns.lineplot(own[own.noise.isin([model, "none"])], x="precise_share", **common)
                axes.set(title=runs.model_title(model), xlabel="Precise training labels (%)", xlim=(-3, 103))
        panels[0].set_ylabel("Top-1 accuracy (%)")
        _add_legend(panels[-1])
        add_footnote(row, sentences("footnote", runs, is_marked=bool(marked)))
    return figure


def simulated_figure(datasets: Sequence[Runs]) -> Figure:
    """Accuracy under simulated annotators, beside the noise that ignores the image, on the datasets that have them."""
    datasets = [runs for runs in datasets if runs.rows.noise.isin(SIMULATED).any()]
    figure = new_figure(4.4 * len(datasets))
    for row, runs in _rows(figure, datasets):
        own, styles = runs.rows, [series_style(index) for index in _method_styles(runs.rows).values()]
        levels, methods = _simulated_levels(levels_in(own)), methods_in(own)
        axes = sns.pointplot(
            x=[levels.get(level) for level in zip(own.noise, own.level, strict=True)],
            y=own.top1.to_numpy(),
            hue=own.method.map(methods).to_numpy(),
            order=list(levels.values()),
            hue_order=list(methods.values()),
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
        add_footnote(row, sentences("footnote", runs, has_simulated=True))
    return figure


def _simulated_levels(levels: list[Level]) -> dict[Level, str]:
    """The simulated levels with their titles, after those that they are to be compared with."""
    compared = {("poisson", level) for model, level in levels if model in ("easy", "familiar")}
    titles = {own: "No noise" for own in levels if own[0] == "none"}
    titles |= {own: f"Poisson,\n{level_title(own)}" for own in levels if own in compared}
    simulated = [own for own in levels if own[0] in SIMULATED]
    return titles | {own: level_title(own).replace(", ", ",\n") + "\n(simulated)" for own in simulated}


def specificity_figure(curves: pd.DataFrame, datasets: Sequence[Runs]) -> Figure:
    """Correctness against specificity (Valmadre 2022), with a panel for each of up to three levels of noise.

    `curves` has the mean `specificity` and `correctness` by dataset, method, noise setting and threshold.
    """
    figure = new_figure(3.9 * len(datasets))
    for row, runs in _rows(figure, datasets):
        points = Runs(curves, runs.about, outcomes={}).where(dataset=runs.about.dataset, inaccuracy=runs.inaccuracy)
        titles, levels = methods_in(runs.rows), runs.telling_levels()
        panels = row.subplots(1, len(levels), squeeze=False)[0]
        for axes, level in zip(panels, levels, strict=True):
            for method, style in _method_styles(runs.rows).items():
                line = points.at(level, method=method).rows
                looks = series_style(style) | {"markersize": 3.5, "markevery": 2}
                axes.plot(line.specificity, line.correctness, label=titles[method], **looks)
            axes.set(title=runs.title(level), xlabel="Specificity (%)")
        panels[0].set_ylabel("Correct (%)")
        _add_legend(panels[-1])
        add_footnote(row, sentences("specificity_footnote", runs, any(model in SIMULATED for model, _ in levels)))
    return figure


def training_figure(runs: pd.DataFrame, epochs: pd.DataFrame, titles: Mapping[str, str]) -> Figure:
    """A row for each dataset in `titles`. `epochs` has `KEY`, `epoch` and `MEASURES`, of those runs that logged any."""
    figure = new_figure(3.2 * len(titles))
    for row, (dataset, title) in zip(figure.subfigures(len(titles), squeeze=False).flat, titles.items(), strict=True):
        own, logged = runs[runs.dataset == dataset], epochs[epochs.dataset == dataset]
        panels = row.subplots(1, len(MEASURES))
        for axes, (measure, label) in zip(panels, MEASURES.items(), strict=True):
            for method, style in _method_styles(own).items():
                looks = series_style(style) | {"linewidth": 0.9, "markersize": 2.5}
                axes.plot([], [], label=methods_in(own)[method], **looks)
                for _, line in logged[logged.method == method].groupby(KEY):
                    axes.plot(line.epoch, line[measure], **looks)
            axes.set(xlabel="Epoch", ylabel=label, xlim=(0, None), ylim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            if logged[measure].isna().all():
                axes.text(0.5, 0.5, "Not logged", ha="center", transform=axes.transAxes)
        _add_legend(panels[-1])
        add_footnote(row, sentences("training_footnote", title))
    return figure


def _rows(figure: Figure, datasets: Sequence[Runs]) -> Iterator[tuple[SubFigure, Runs]]:
    rows = figure.subfigures(len(datasets), squeeze=False).flat
    return zip(rows, map(Runs.with_fewest_wrong_labels, datasets), strict=True)


def _method_styles(rows: pd.DataFrame) -> dict[str, int]:
    """An index of `series_style` for each method. A shipped one looks the same in every study."""
    shipped = {name: index for index, name in enumerate(METHODS) if name in set(rows.method)}
    unused = (index for index in count() if index not in shipped.values())
    return {name: shipped[name] if name in shipped else next(unused) for name in methods_in(rows)}


def _add_legend(axes: Axes) -> None:
    """Puts the legend beside the panel, since a dozen methods would hide its lines."""
    axes.legend(loc="center left", bbox_to_anchor=(1.02, 0.5), fontsize=8)


def examples_figure(
    tree: Hierarchy,
    paths: Sequence[Path],
    labels: tuple[Indices, Indices, Indices],
    confidence: NDArray[np.float32],
    footnote: Sequence[str],
) -> Figure:
    """A random draw of training images, mistakes and all, with their `labels`: the given, refined and true ones."""
    given, refined, true = labels
    is_wrong = ~tree.covers(given, true)
    order = np.random.default_rng(0).permutation(len(paths))
    wrong, coarse = order[is_wrong[order]][: _COLUMNS // 2], order[(~is_wrong & (given != true))[order]]
    chosen = [*coarse[: _ROWS * _COLUMNS - len(wrong)], *wrong] or order[: _ROWS * _COLUMNS].tolist()

    figure = new_figure(4.1)
    panels = figure.subplots(_ROWS, _COLUMNS).ravel()
    for axes in panels:
        axes.set_axis_off()
    for axes, row in zip(panels, chosen, strict=False):
        axes.imshow(open_image(paths[row], 160).resize((160, 160), resample=0))
        lines = [
            f"given: {tree.names[given[row]]}{' (wrong)' if is_wrong[row] else ''}",
            f"refined: {tree.names[refined[row]]}, {confidence[row]:.0%}",
            "right" if refined[row] == true[row] else f"truly: {tree.names[true[row]]}",
        ]
        text = "\n".join(textwrap.fill(line, 23) for line in lines)
        axes.text(0, -0.04, text, transform=axes.transAxes, va="top", fontsize=7)
    add_footnote(figure, *footnote)
    return figure
