"""A user's votes as the dataset of a study of labelling budgets."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.annotations.table import Annotations, Indices
from everylabel.budget.votes import FOLDS
from everylabel.common.cells import refuse
from everylabel.common.messages import InputError
from everylabel.features.image_set import ImageSet
from everylabel.survey.reading import read_voted_survey
from everylabel.survey.sources import Sources


@dataclass(frozen=True)
class VotedImages:
    """Images with their votes: what every format with disputed labels becomes."""

    images: ImageSet
    names: list[str]  # as the data spells them
    votes: Annotations
    folds: Indices | None = None  # from 1

    def for_benchmark(self) -> "VotedImages":
        """The images that have votes, each in a fold. Where the data names none, they are dealt out by a fixed seed."""
        kept, image = np.unique(self.votes.image, return_inverse=True)
        folds = np.random.default_rng(0).permutation(len(kept)) % FOLDS + 1 if self.folds is None else self.folds[kept]
        if empty := sorted(set(range(1, FOLDS + 1)) - set(folds)):
            raise InputError(f"Fold {empty[0]} has no image with a vote. The benchmark needs some in all {FOLDS}.")
        votes = replace(self.votes, image_count=len(kept), image=image)
        return VotedImages(self.images.select(kept), [self.names[row] for row in kept], votes, folds)


def read_voted_images(root: Path) -> VotedImages:
    """The classes are those that the votes name, whether or not the folder has a hierarchy."""
    sources = Sources(root)
    tree, survey = read_voted_survey(sources, None, with_exif=False)
    votes = replace(survey.annotations, classes=tree.leaves, label=tree.leaf_column[survey.annotations.label])
    return VotedImages(survey.images, survey.names, votes, _folds(sources.listing))


def _folds(listing: pd.DataFrame) -> Indices | None:
    if "fold" not in listing:
        return None
    folds = pd.to_numeric(listing.fold, errors="coerce")
    refuse(listing.fold[~folds.isin(range(1, FOLDS + 1))], f'the fold is "{{}}", not 1 to {FOLDS}.')
    return folds.to_numpy(np.int64)
