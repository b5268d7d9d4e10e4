"""Training images with the labels that they were given, and those that refine inferred."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from everylabel.features.images import open_image
from everylabel.hierarchy.graph import Hierarchy, Indices
from everylabel.studies.presentation.style import add_footnote, new_figure

_ROWS, _COLUMNS = 2, 7


def examples_figure(
    tree: Hierarchy,
    paths: Sequence[Path],
    labels: tuple[Indices, Indices, Indices],
    confidence: NDArray[np.float32],
    footnote: Sequence[str],
) -> Figure:
    """`labels` are the given, the refined and the true ones. The images are a random draw, mistakes and all."""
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
