"""What all figures share. Series differ in marker and dash as well as colour, so they read in grey print."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from everylabel.common.files import atomic

WIDTH = 9  # inches
_OKABE_ITO = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#000000", "#56B4E9", "#777777")
_TOL_MUTED = ("#999933", "#44AA99", "#332288", "#882255")
_COLOURS = _OKABE_ITO + _TOL_MUTED  # both palettes are made for colour-blind readers
_MARKERS = "os^Dv*PX<>"
_DASHES = ((3.7, 1.6), (1, 1.65), (6.4, 1.6, 1, 1.6), (), (5, 1, 1, 1, 1, 1), (), (6, 2))  # ink and gaps, in turn
ERROR_BARS = {"err_style": "bars", "err_kws": {"elinewidth": 1}}

mpl.rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "0.92",
        "legend.frameon": False,
        "legend.handlelength": 3,
        "lines.linewidth": 1.3,
        "lines.markersize": 4.5,
        "pdf.fonttype": 42,
        "text.parse_math": False,  # a $ in a user's name stays a $
    }
)


def new_figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def series_style(index: int) -> dict[str, Any]:
    colour, marker, dashes = (options[index % len(options)] for options in (_COLOURS, _MARKERS, _DASHES))
    return {"color": colour, "marker": marker, "linestyle": (0, dashes) if dashes else "-"}


def series_styles(indices: Mapping[str, int]) -> dict[str, Any]:
    """Options of `seaborn.lineplot` for a frame whose column `series` holds these names, each styled by its index."""
    looks = {"palette": _COLOURS, "markers": _MARKERS, "dashes": _DASHES}
    styles = {key: {name: own[index % len(own)] for name, index in indices.items()} for key, own in looks.items()}
    by_series = {"hue": "series", "style": "series", "hue_order": list(indices), "style_order": list(indices)}
    return by_series | styles | {"markeredgewidth": 0}


def add_footnote(figure: Any, *sentences: str) -> None:
    """Says below a figure or subfigure where its numbers come from."""
    figure.supxlabel(textwrap.fill(" ".join(sentences), 150), x=0.01, ha="left", fontsize=7.5, color="0.25")


def save_figure(figure: Figure, folder: Path, name: str) -> None:
    """Writes PDF and PNG, without a date, so that the same figure gives the same bytes."""
    figure.set_dpi(130)
    if engine := figure.get_layout_engine():  # or each format would solve the layout anew, and draw twice
        engine.execute(figure)
        figure.set_layout_engine(None)
    for suffix, metadata in ((".pdf", {"CreationDate": None}), (".png", {})):
        with atomic(folder / (name + suffix)) as partial:
            figure.savefig(partial, dpi=130, metadata=metadata)
