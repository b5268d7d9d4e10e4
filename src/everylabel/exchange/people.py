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


def person_scores(
    tree: Hierarchy, said: pd.DataFrame, given: Indices, labels: pd.Series, survey: Path, images: pd.DataFrame
) -> pd.Series:
    """Each image's highest score for a person: from anybody's label, another model, a detector or this model.

    `said` has a row of refined.csv for each of the `images`, and `given` a node. `labels` are indexed by image.
    """
    names = (*zip(tree.nodes, tree.nodes, strict=True), *tree.other_names)
    is_named = np.isin(tree.nodes, [node for name, node in names if names_people(name)])
    is_person = (tree.ancestors @ is_named)[tree.leaf_nodes]
    includes_people, is_only_people = tree.leaves_under @ is_person, ~(tree.leaves_under @ ~is_person)  # by node
    matcher = LabelMatcher(tree)

    def most_left(nodes: pd.Series, probabilities: pd.Series) -> NDArray[np.float64]:
        """The most that can be left for a person, if each image lies under its node with that probability."""
        at = tree.index(nodes)
        return np.select([is_only_people[at], includes_people[at]], [probabilities, 1], 1 - probabilities)

    def are_people(typed: pd.Series) -> NDArray[np.bool_]:
        """Other models and detectors know people even where the hierarchy does not."""
        nodes, by_name = matcher.match(typed), typed.isin(list(filter(names_people, typed.unique())))
        return ((nodes >= 0) & is_only_people[nodes]) | by_name.to_numpy()

    bounds = (
        most_left(said.refined, said.confidence),
        most_left(said.best_leaf, said.best_leaf_probability),
        is_person.sum() * said.best_leaf_probability.to_numpy(),  # no leaf is likelier than the best
    )
    # Where the fit has not seen an image, only a label can tell that nobody is in it.
    without_fit = np.where(includes_people[given], np.nan, 0)
    scores = pd.Series(np.where(said.best_leaf == "", without_fit, np.min(bounds, axis=0).round(4)), said.index)
    signs = [pd.Series(1.0, labels.index[are_people(labels)]), pd.Series(1.0, said.index[is_only_people[given]])]
    for stem, column in (("suggestions", "label"), ("boxes", "category")):
        sheet = sheet_by_image(survey, stem, [column, "score", "source"], images)
        is_a_sign = are_people(sheet[column]) & (sheet.source != OWN_SOURCE)
        signs.append(as_shares(sheet.score[is_a_sign]).astype(float).fillna(1))
    strongest = pd.concat(signs).groupby(level=0).max().reindex(said.index)
    return pd.concat([scores, strongest[strongest > MAY_BE_A_PERSON]], axis=1).max(axis=1)
