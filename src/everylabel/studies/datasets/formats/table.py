"""A user's survey as the dataset of a study."""

from pathlib import Path

import numpy as np

from everylabel.annotations.holdout import split_whole_bursts
from everylabel.features.image_set import Samples
from everylabel.hierarchy import Hierarchy
from everylabel.survey.reading import read_survey
from everylabel.survey.sources import Sources


def read_hierarchy(root: Path) -> Hierarchy:
    return Sources(root).hierarchy()


def read_samples(root: Path, tree: Hierarchy) -> tuple[Samples, Samples]:
    survey = read_survey(Sources(root), tree)
    is_precise = tree.is_leaf[survey.labels]
    is_train, is_test = split_whole_bursts(survey.is_test, is_precise, survey.groups, survey.sequences)
    samples = Samples(survey.images, survey.labels, survey.sequences)
    return samples.select(np.flatnonzero(is_train)), samples.select(np.flatnonzero(is_test))
