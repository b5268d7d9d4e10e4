"""The figures that compare methods, with a row per dataset. Those of accuracy show its least inaccuracy."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from everylabel.methods import METHODS
from everylabel.noise.setting import SIMULATED, is_own_noise
from everylabel.studies.imprecise import say
from everylabel.studies.imprecise.runs import (
    in_setting,
    levels_in,
    methods_in,
    telling_settings,
    with_fewest_wrong_labels,
)
from everylabel.studies.imprecise.titles import Titles, level_title, stands_alone
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.style import ERROR_BARS, add_footnote, new_figure, series_style, series_styles

_IN_PAPER = [name for name, entry in METHODS.items() if entry.in_paper]
MEASURES = {
    "loss": "Training loss",
    "held_out_accuracy": "Held-out accuracy (%)",
    "images_per_second": "Images a second",
}
RUN = ["dataset", "method", "noise", "level", "inaccuracy", "seed"]


def accuracy_figure(runs: pd.DataFrame, datasets: Sequence[About]) -> Figure:
    """Accuracy against the share of precise labels, with a panel per noise model. Lines end at the noiseless setting.

    A user's own noise may leave every label precise, so it is drawn against its level.
    """
    figure = new_figure(3.8 * len(datasets))
    for row, own, about in _rows(figure, runs, datasets):
        titles = Titles(own)
        marked = [] if stands_alone(about) else [name for name in methods_in(own) if name not in _IN_PAPER]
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
        add_footnote(row, say("footnote", about, own, is_marked=bool(marked)))
    return figure


def simulated_figure(runs: pd.DataFrame, datasets: Sequence[About]) -> Figure:
    """Accuracy under simulated annotators, beside the noise that ignores the image, on the datasets that have them."""
    datasets = [about for about in datasets if about.dataset in set(runs.dataset[runs.noise.isin(SIMULATED)])]
    figure = new_figure(4.4 * len(datasets))
    for row, own, about in _rows(figure, runs, datasets):
        titles, methods = _simulated_settings(levels_in(own)), methods_in(own)
        styles = [series_style(index) for index in method_styles(own).values()]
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
        add_footnote(row, say("footnote", about, own, has_simulated=True))
    return figure


def _simulated_settings(levels: dict[str, list[float]]) -> dict[tuple[str, float], str]:
    """The simulated ones with their titles, after those that they are to be compared with."""
    compared = {*levels.get("easy", ()), *levels.get("familiar", ())} & {*levels.get("poisson", ())}
    titles = {("none", level): "No noise" for level in levels.get("none", ())}
    titles |= {("poisson", level): f"Poisson,\n{level_title('poisson', level)}" for level in sorted(compared)}
    simulated = [(model, level) for model in SIMULATED for level in levels.get(model, ())]
    return titles | {own: level_title(*own).replace(", ", ",\n") + "\n(simulated)" for own in simulated}


def specificity_figure(curves: pd.DataFrame, runs: pd.DataFrame, datasets: Sequence[About]) -> Figure:
    """Correctness against specificity (Valmadre 2022), with a panel for each of up to three noise settings.

    `curves` has the mean `specificity` and `correctness` by dataset, method, noise setting and threshold.
    """
    figure = new_figure(3.9 * len(datasets))
    for row, own, about in _rows(figure, runs, datasets):
        points = curves[(curves.dataset == about.dataset) & (curves.inaccuracy == own.inaccuracy.iloc[0])]
        titles, settings = Titles(own), telling_settings(own)
        panels = row.subplots(1, len(settings), squeeze=False)[0]
        for axes, (noise, level) in zip(panels, settings, strict=True):
            for method, style in method_styles(own).items():
                line = in_setting(points[points.method == method], noise, level)
                looks = series_style(style) | {"markersize": 3.5, "markevery": 2}
                axes.plot(line.specificity, line.correctness, label=titles.method(method), **looks)
            axes.set(title=titles.setting(noise, level), xlabel="Specificity (%)")
        panels[0].set_ylabel("Correct (%)")
        add_method_legend(panels[-1])
        has_simulated = any(noise in SIMULATED for noise, _ in settings)
        add_footnote(row, say("specificity_footnote", about, own, has_simulated))
    return figure


def method_styles(runs: pd.DataFrame) -> dict[str, int]:
    """An index of `series_style` for each method. A shipped one looks the same in every study."""
    shipped = {name: index for index, name in enumerate(METHODS) if name in set(runs.method)}
    unused = (index for index in count() if index not in shipped.values())
    return {name: shipped[name] if name in shipped else next(unused) for name in methods_in(runs)}


def add_method_legend(axes: Axes) -> None:
    """Puts the legend beside the panel, since a dozen methods would hide its lines."""
    axes.legend(loc="center left", bbox_to_anchor=(1.02, 0.5), fontsize=8)


def _rows(
    figure: Figure, runs: pd.DataFrame, datasets: Sequence[About]
) -> Iterator[tuple[SubFigure, pd.DataFrame, About]]:
    for row, about in zip(figure.subfigures(len(datasets), squeeze=False).flat, datasets, strict=True):
        yield row, with_fewest_wrong_labels(runs, about.dataset), about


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
