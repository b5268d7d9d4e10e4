"""Images on which the votes agree and on which they split, as in Figure 2 of Schmarje et al."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from everylabel.annotations.table import Annotations, Indices, Matrix, shares
from everylabel.features.images import open_image
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.style import add_footnote, new_figure

COLUMNS = 8
_COLOURS = ("#D55E00", "#777777", "#0072B2")


def choose_examples(soft_labels: Matrix) -> tuple[tuple[int, int], list[Indices]]:
    """The two classes that share the most votes, and rows for: clearly the first, torn, clearly the second."""
    overlap = soft_labels.T @ soft_labels
    overlap[np.tril_indices_from(overlap)] = -1
    first, second = divmod(int(overlap.argmax()), len(overlap))
    ones, others = soft_labels[:, first], soft_labels[:, second]
    keys = (ones * (ones > 0.5), np.minimum(ones, others), others * (others > 0.5))
    best = [np.argsort(-key, kind="stable")[:COLUMNS] for key in keys]
    return (first, second), [rows[key[rows] > 0] for rows, key in zip(best, keys, strict=True)]


def budget_examples(votes: Annotations, paths: Sequence[Path], about: About) -> Figure:
    (first, second), chosen = choose_examples(shares(votes.counts))
    one, other = votes.classes[first], votes.classes[second]
    figure = new_figure(4.4)
    rows = zip(figure.subplots(3, COLUMNS), chosen, (one, "disputed", other), _COLOURS, strict=True)
    for panels, images, name, colour in rows:
        for axes in panels[len(images) :]:
            axes.set_axis_off()
        for axes, image in zip(panels, images, strict=False):
            if paths[image].is_file():
                axes.imshow(open_image(paths[image], 256), interpolation="nearest")
            else:
                axes.text(0.5, 0.5, "no image file", ha="center", fontsize=7)
            counts = votes.counts[image]
            axes.set(xticks=[], yticks=[], xlabel=f"{counts[first]} : {counts[second]} of {counts.sum()}")
            axes.spines[:].set(visible=True, color=colour, linewidth=2)
        panels[0].set_ylabel(name)
    figure.suptitle(f"{about.title}: the two classes that annotators confuse most")
    credit = [f"{about.credit}."] * bool(about.credit)
    add_footnote(figure, f'Below each image, its votes for "{one}" and for "{other}".', *about.caveats, *credit)
    return figure
