"""Which photographs may show a person, or a vehicle with its driver. The report embeds none, and exports mark them.

Each image has a score, which is the strongest sign of that, or 0 if there is none.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.cells import as_numbers
from everylabel.counts.mixed import beside_people
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import names_people
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.inference import Posterior
from everylabel.survey import Survey
from everylabel.survey.model_outputs import OWN_SOURCE
from everylabel.survey.paths import match_images
from everylabel.survey.sources import Sources

PERSON_SCORE = "person_score"  # the column of refined.csv
LEAST_PROBABILITY = 0.01  # by the fit
LEAST_SCORE = 0.1  # of a suggestion or a box; half of MegaDetector's usual threshold
_NAMING_COLUMNS = {"labels": "label", "mixed": "label", "suggestions": "label", "boxes": "category"}  # by table


def classes_of_people(tree: Hierarchy) -> NDArray[np.bool_]:
    """Per node, whether it lies under a class that any of its names shows to be one of people or vehicles."""
    names = [*zip(tree.nodes, tree.nodes, strict=True), *tree.other_names]
    named = tree.index(node for name, node in names if names_people(name, or_vehicles=True))
    return np.asarray(tree.ancestors[:, named[named > 0]].sum(axis=1) > 0)


def scores_of_fit(tree: Hierarchy, survey: Survey, posterior: Posterior) -> NDArray[np.float64]:
    """Each image's score by what only a fit knows: its probabilities, the answers, and the scores of the names."""
    is_people, given = classes_of_people(tree), survey.annotations
    probabilities = posterior.listed().astype(float) @ is_people[tree.leaf_nodes]
    scores = np.where(probabilities >= LEAST_PROBABILITY, probabilities, 0)
    scores[given.image[is_people[given.label]]] = 1
    for own in survey.suggestions:
        of_people = own.scores @ _are_people(tree, own.classes).astype(float)
        scores = np.maximum(scores, of_people * (of_people >= LEAST_SCORE))
    return np.maximum(scores, LEAST_PROBABILITY * beside_people(survey)) if len(survey.mixed) else scores


def person_scores(tree: Hierarchy, sources: Sources, images: pd.DataFrame) -> NDArray[np.float64]:
    """The scores that the `images` have from a fit, raised by the survey's tables and by the rest of their bursts.

    `images` has the columns `image`, `file`, `burst` and `score`. A score of NaN stays so, unless there is a sign.
    """
    signs = pd.concat([_signs(tree, sources, *table) for table in _NAMING_COLUMNS.items()])
    paths = zip(images.image, images.file, strict=True)
    named = signs.index.map(match_images(signs.index.unique(), paths) if len(signs) else {})
    scores = np.fmax(images.score.to_numpy(float), signs.groupby(named).max().reindex(images.image).to_numpy(float))
    is_in_burst = images.burst.isin(images.burst[scores > 0])
    return np.where(is_in_burst, np.fmax(scores, LEAST_PROBABILITY), scores).clip(max=1).round(4)


def _signs(tree: Hierarchy, sources: Sources, stem: str, column: str) -> pd.Series:
    """By their paths, the scores of the table's rows that name a person. A label has the score 1."""
    rows = sources.sheet(stem, ["image"], [column, "score", "source"])
    names = rows[column].unique()
    rows = rows[rows[column].isin(names[_are_people(tree, names)]) & (rows.source != OWN_SOURCE)]
    scores = as_numbers(rows.score).fillna(1) if stem in ("suggestions", "boxes") else 1.0
    signs = rows.assign(score=scores).set_axis(rows.image).score
    return signs[signs >= LEAST_SCORE]


def _are_people(tree: Hierarchy, names: Collection[str]) -> NDArray[np.bool_]:
    """Detectors and other models know people even where the hierarchy does not."""
    nodes = LabelMatcher(tree).match(list(names))
    by_name = np.array([names_people(name, or_vehicles=True) for name in names], bool)
    return by_name | classes_of_people(tree)[nodes.clip(min=0)]
