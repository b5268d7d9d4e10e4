"""A user's votes as the dataset of a study of labelling budgets."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.annotations.table import FOLDS, Indices
from everylabel.common.errors import InputError
from everylabel.survey.reading import read_voted_survey
from everylabel.survey.sources import Sheet, Sources
from everylabel.survey.voted_images import VotedImages


def read_voted_images(root: Path) -> VotedImages:
    """The classes are those that the votes name, whether or not the folder has a hierarchy."""
    sources = Sources(root)
    tree, survey = read_voted_survey(sources, None, with_exif=False)
    votes = replace(survey.annotations, classes=tree.leaves, label=tree.leaf_column[survey.annotations.label])
    return VotedImages(survey.images, survey.names, votes, _folds(sources.listing))


def _folds(listing: Sheet | None) -> Indices | None:
    if not listing or "fold" not in listing.rows:
        return None
    typed, name = listing.rows.fold, listing.path.name
    folds = pd.to_numeric(typed, errors="coerce")
    if len(unknown := typed[~folds.isin(range(1, FOLDS + 1))]):
        raise InputError(f'{name}, line {unknown.index[0]}: the fold is "{unknown.iloc[0]}", not 1 to {FOLDS}.')
    return folds.to_numpy(np.int64)
