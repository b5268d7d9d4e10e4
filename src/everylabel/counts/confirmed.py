"""What people have said that an image shows. No count may contradict that, whatever the model or a sample says."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from everylabel.annotations.majority import majority
from everylabel.annotations.table import Annotations
from everylabel.hierarchy.graph import Hierarchy, Indices

# How the question was put: one image with the model's candidates, many images at once, or one image blind.
MODES = SINGLE, GRID, BLIND = "single", "grid", "audit"


class Confirmed(NamedTuple):
    """Per image, the node that its answers agree on, or the root."""

    nodes: Indices
    # Without the answers from grids. Those show that an animal was there, but can miss one, and so rule nothing out.
    singly: Indices

    def overruled(self, tree: Hierarchy, rows: Indices, answers: Indices) -> "Confirmed":
        """What is confirmed once these blind answers, for the images `rows`, overrule all others."""
        blind = np.zeros_like(self.nodes)
        blind[rows] = answers
        return Confirmed(_overruled(tree, self.nodes, blind), _overruled(tree, self.singly, blind))


def confirmed_by(tree: Hierarchy, answers: pd.DataFrame, image_count: int, *, with_grids: bool) -> Confirmed:
    """What the `answers` confirm. They have `row`, `label` and `mode`."""

    def agreed(own: pd.DataFrame) -> Indices:
        return majority(tree, Annotations(image_count, tree.nodes, own.row.to_numpy(np.int64), tree.index(own.label)))

    in_grid = answers["mode"] == GRID
    singly = agreed(answers[~in_grid])
    return Confirmed(_overruled(tree, agreed(answers[in_grid & with_grids]), singly), singly)


def _overruled(tree: Hierarchy, weaker: Indices, stronger: Indices) -> Indices:
    """The `stronger` nodes, except where the `weaker` agree with them and say more."""
    return np.where(tree.covers(stronger, weaker), weaker, stronger)


def contradicted_grid_answers(tree: Hierarchy, earlier: pd.DataFrame, blind: pd.Series) -> int:
    """How many of the `earlier` answers from grids the `blind` ones, which are nodes by row, have shown to be wrong."""
    checked = earlier[(earlier["mode"] == GRID) & earlier.row.isin(blind.index) & earlier.label.isin(tree.nodes)]
    accepted, seen = tree.index(checked.label), blind.loc[checked.row].to_numpy(np.int64)
    return int((~tree.covers(accepted, seen) & ~tree.covers(seen, accepted)).sum())
