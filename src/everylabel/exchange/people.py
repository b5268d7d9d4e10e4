"""The images that an export marks, since they may show a person. The rule is that of the report."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.cells import as_numbers
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.graph import Indices
from everylabel.report.people import LEAST_PROBABILITY, PERSON_SCORE, classes_of_people, person_scores
from everylabel.survey.sources import Sources, sheet_by_image
from everylabel.survey.table import burst_numbers

_BURST = ["group", "sequence"]
OF_REFINED = [PERSON_SCORE, *_BURST]  # the optional columns of refined.csv that are used here


def scores_for_export(
    tree: Hierarchy, said: pd.DataFrame, given: Indices, survey: Path, images: pd.DataFrame
) -> NDArray[np.float64]:
    """Each image's score, or NaN if nothing has judged it.

    `said` has a row of refined.csv for each of the `images`, and `given` the node of its label.
    """
    is_people, nodes = classes_of_people(tree), tree.index(said.refined)
    includes_people = tree.leaves_under @ is_people[tree.leaf_nodes]
    # An earlier release wrote no score. Its label's confidence tells how much may be left for a person.
    is_open = includes_people[nodes] | (is_people.any() & (1 - said.confidence >= LEAST_PROBABILITY))
    by_label = np.where(is_people[nodes], said.confidence, LEAST_PROBABILITY * is_open)
    fitted = as_numbers(said[PERSON_SCORE]).to_numpy()
    # Where the fit has not seen an image, only a label can tell that nobody is in it.
    without_fit = np.where(includes_people[given], np.nan, 0)
    scores = np.select([said.best_leaf == "", np.isnan(fitted)], [without_fit, by_label], fitted)

    stated = sheet_by_image(survey, "labels", _BURST, images).groupby(level=0).max().reindex(said.index)
    bursts = burst_numbers(said[_BURST].where(said.sequence.fillna("") != "", stated).fillna(""))
    return person_scores(tree, Sources(survey), images.assign(burst=bursts, score=scores))
