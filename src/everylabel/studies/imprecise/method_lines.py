"""How figures with a line per method tell the methods apart."""

from itertools import count

import pandas as pd
from matplotlib.axes import Axes

from everylabel.methods import METHODS
from everylabel.studies.imprecise.runs import methods_in


def method_styles(runs: pd.DataFrame) -> dict[str, int]:
    """An index of `series_style` for each method. A shipped one looks the same in every study."""
    shipped = {name: index for index, name in enumerate(METHODS) if name in set(runs.method)}
    unused = (index for index in count() if index not in shipped.values())
    return {name: shipped[name] if name in shipped else next(unused) for name in methods_in(runs)}


def add_method_legend(axes: Axes) -> None:
    """Beside the last panel, since a dozen methods would hide its lines."""
    axes.legend(loc="center left", bbox_to_anchor=(1.02, 0.5), fontsize=8)
