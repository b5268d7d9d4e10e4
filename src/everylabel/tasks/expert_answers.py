"""Adds the answers from `everylabel review` to a table's labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.common.errors import and_more
from everylabel.common.log import log
from everylabel.datasets.formats.table import LabelTable
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import UNKNOWN, match_labels
from everylabel.model.answers import read_answers
from everylabel.model.folder import ANSWERS

# Keeps a reviewer apart from their own earlier labels, which the answers may correct.
_REVIEW = "(review)"


def with_answers(tree: Hierarchy, table: LabelTable, folder: Path, *, skip_unknown: bool) -> LabelTable:
    """Each answer is an annotation by a trusted annotator."""
    answers = read_answers(folder).drop_duplicates(["image", "annotator"], keep="last")
    if answers.empty:
        return table
    row_of = {name: row for names in (table.samples.images.names, table.typed.image) for row, name in enumerate(names)}
    if len(lost := answers.image[~answers.image.isin(row_of)]):
        log.warning(
            'warning: %s, line %d: "%s" is not among the images. Its answer stays there, unused.%s',
            *(ANSWERS, lost.index[0], lost.iloc[0], and_more(len(lost), "such answer")),
        )
    answers = answers.drop(lost.index)
    files = {"labels_file": folder / ANSWERS, "hierarchy_file": Path("hierarchy.csv")}
    labels = match_labels(tree, answers.label, **files, other_names=tree.other_names, skip_unknown=skip_unknown)
    answers, labels = answers[labels != UNKNOWN], labels[labels != UNKNOWN]
    if answers.empty:
        return table
    names = [f"{name} {_REVIEW}".strip() for name in answers.annotator]
    annotations = table.annotations.extended(answers.image.map(row_of), labels, names)
    return table.with_annotations(tree, annotations.trusting(dict.fromkeys(names)))


def answers_per_image(table: LabelTable) -> pd.Series:
    """Indexed by the image's name."""
    given = table.annotations
    is_reviewer = np.array([name.endswith(_REVIEW) for name in given.annotators], bool)
    images = given.image[:0] if given.annotator is None else given.image[is_reviewer[given.annotator]]
    return pd.Series(np.bincount(images, minlength=given.image_count), table.typed.image)
