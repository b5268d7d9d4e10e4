"""Which images may show a person, so that an export can mark them: by a label, a probability or a box."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.exchange.survey import sheet_by_image
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import names_people
from everylabel.hierarchy.graph import Indices
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.survey.sheets import as_shares
from everylabel.survey.suggestions import OWN_SOURCE

MAY_BE_A_PERSON = 0.1  # the probability above which an image is marked


class _People:
    """The classes of a hierarchy that are people."""

    def __init__(self, tree: Hierarchy):
        self.tree = tree
        names = (*zip(tree.nodes, tree.nodes, strict=True), *tree.other_names)
        is_named = np.isin(tree.nodes, [node for name, node in names if names_people(name)])
        is_person_leaf = (tree.ancestors @ is_named)[tree.leaf_nodes]
        self.leaf_count = int(is_person_leaf.sum())
        self.includes_people: NDArray[np.bool_] = tree.leaves_under @ is_person_leaf  # by node, as the next is
        self.is_only_people: NDArray[np.bool_] = ~(tree.leaves_under @ ~is_person_leaf)

    def named_in(self, labels: pd.Series) -> pd.Series:
        """Other models and detectors know people even where the hierarchy does not."""
        distinct = labels.unique()
        nodes = LabelMatcher(self.tree).match(distinct)
        is_listed = (nodes >= 0) & self.is_only_people[nodes]
        return labels.isin(
            [label for label, own in zip(distinct, is_listed, strict=True) if own or names_people(label)]
        )

    def most_probability(self, nodes: pd.Series, probabilities: pd.Series) -> NDArray[np.float64]:
        """The most that can be left for a person, if each image lies under its node with that probability."""
        if not self.includes_people[0]:
            return np.zeros(len(nodes))
        at = self.tree.index(nodes)
        return np.select([self.is_only_people[at], self.includes_people[at]], [probabilities, 1], 1 - probabilities)


def person_scores(
    tree: Hierarchy, said: pd.DataFrame, given: Indices, labels: pd.Series, survey: Path, images: pd.DataFrame
) -> pd.Series:
    """For each image, the highest that anybody's label, another model, a detector or this model gives a person.

    `said` has a row of refined.csv for each of the `images`, and `given` a node. `labels` are indexed by image.
    """
    people = _People(tree)
    bounds = (
        people.most_probability(said.refined, said.confidence),
        people.most_probability(said.best_leaf, said.best_leaf_probability),
        people.leaf_count * said.best_leaf_probability.to_numpy(),  # no leaf is likelier than the best
    )
    by_model = np.min(bounds, axis=0).round(4)
    # Where the fit has not seen an image, only a label can tell that nobody is in it.
    without_fit = np.where(people.includes_people[given], np.nan, 0)
    scores = pd.Series(np.where(said.best_leaf == "", without_fit, by_model), said.index)
    signs = [
        pd.Series(1.0, labels.index[people.named_in(labels)]),
        pd.Series(1.0, said.index[people.is_only_people[given]]),
    ]
    for stem, column in (("suggestions", "label"), ("boxes", "category")):
        sheet = sheet_by_image(survey, stem, [column, "score", "source"], images)
        is_a_sign = people.named_in(sheet[column]) & (sheet.source != OWN_SOURCE)
        signs.append(as_shares(sheet.score[is_a_sign]).astype(float).fillna(1))
    strongest = pd.concat(signs).groupby(level=0).max().reindex(said.index)
    return pd.concat([scores, strongest[strongest > MAY_BE_A_PERSON]], axis=1).max(axis=1)
