"""Which images may show a person, so that an export can mark them: by a label, a probability or a box."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.spreadsheet import name_key
from everylabel.exchange.taxa import HUMAN
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.hierarchy.names import without_qualifier

MAY_BE_A_PERSON = 0.1  # the probability above which an image is marked


class People:
    """The classes of a hierarchy that are people."""

    def __init__(self, tree: Hierarchy):
        self.tree = tree
        names = (*zip(tree.nodes, tree.nodes, strict=True), *tree.other_names)
        is_named = np.isin(tree.nodes, [node for name, node in names if _is_word_for_people(name)])
        is_person_leaf = (tree.ancestors @ is_named)[tree.leaf_nodes]
        self.includes_people: NDArray[np.bool_] = tree.leaves_under @ is_person_leaf  # by node, as the next is
        self.is_only_people: NDArray[np.bool_] = ~(tree.leaves_under @ ~is_person_leaf)

    def named_in(self, labels: pd.Series) -> pd.Series:
        """Other models and detectors know people even where the hierarchy does not."""
        distinct = labels.unique()
        nodes = LabelMatcher(self.tree).match(distinct)
        is_listed = (nodes >= 0) & self.is_only_people[nodes]
        return labels.isin(
            [label for label, own in zip(distinct, is_listed, strict=True) if own or _is_word_for_people(label)]
        )

    def most_probability(self, nodes: pd.Series, probabilities: pd.Series) -> NDArray[np.float64]:
        """The most that can be left for a person, if each image lies under its node with that probability."""
        if not self.includes_people[0]:
            return np.zeros(len(nodes))
        at = self.tree.index(nodes)
        return np.select([self.is_only_people[at], self.includes_people[at]], [probabilities, 1], 1 - probabilities)


def _is_word_for_people(name: str) -> bool:
    key = name_key(without_qualifier(name))
    return key in HUMAN or key.startswith("human-")  # Wildlife Insights has Human-Pedestrian and more
