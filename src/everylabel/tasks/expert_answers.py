"""Adds the answers from `everylabel review` to a table's labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.common.errors import InputError, and_more
from everylabel.common.log import log
from everylabel.common.spreadsheet import name_key
from everylabel.datasets.formats.table import LabelTable
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import UNKNOWN, LabelMatcher
from everylabel.model.answers import read_answers
from everylabel.model.folder import ANSWERS

# Keeps a reviewer apart from their own earlier labels, which the answers may correct.
_REVIEW = "(review)"


def with_answers(tree: Hierarchy, table: LabelTable, folder: Path, *, skip_unknown: bool) -> LabelTable:
    """Each answer is an annotation by a trusted annotator. It replaces a trusted label that it contradicts."""
    answers = read_answers(folder).query("label != ''").drop_duplicates(["image", "annotator"], keep="last")
    if answers.empty:
        return table
    row_of = {name: row for names in (table.samples.images.names, table.typed.image) for row, name in enumerate(names)}
    keys = pd.Series(row_of).rename(name_key)  # a spreadsheet makes 7 of 007
    keys = keys[keys.groupby(level=0).transform("nunique") == 1].to_dict()
    row_of |= {name: keys[key] for name in answers.image if name not in row_of and (key := name_key(name)) in keys}
    if len(lost := answers.image[~answers.image.isin(row_of)]):
        log.warning(
            'warning: %s, line %d: "%s" is not among the images. Its answer stays there, unused.%s',
            *(ANSWERS, lost.index[0], lost.iloc[0], and_more(len(lost), "such answer")),
        )
    answers = answers.drop(lost.index)
    labels = (matcher := LabelMatcher(tree)).match(answers.label)
    if len(unknown := answers.label[labels == UNKNOWN]):
        problem = f"{folder / ANSWERS}, line {unknown.index[0]}: {matcher.explain(unknown.iloc[0], 'the hierarchy')}"
        problem += and_more(len(unknown), "such answer")
        if not skip_unknown:
            raise InputError(f"{problem} Correct the name there, or leave such answers unused with --skip-unknown.")
        log.warning("warning: %s Such answers stay there, unused.", problem)
    answers, labels = answers[labels != UNKNOWN], labels[labels != UNKNOWN]
    if answers.empty:
        return table
    names = [f"{name} {_REVIEW}".strip() for name in answers.annotator]
    given, rows = table.annotations, answers.image.map(row_of).to_numpy()
    said = pd.Series(labels, rows).groupby(level=0).last().reindex(given.image, fill_value=0).to_numpy()
    is_corrected = given.is_trusted & ~tree.covers(said, given.label) & ~tree.covers(given.label, said)
    annotations = given.select(~is_corrected).extended(rows, labels, names)
    return table.with_annotations(tree, annotations.trusting(dict.fromkeys(names)))


def answers_per_image(table: LabelTable) -> pd.Series:
    """Indexed by the image's name."""
    given = table.annotations
    is_reviewer = np.array([name.endswith(_REVIEW) for name in given.annotators], bool)
    images = given.image[:0] if given.annotator is None else given.image[is_reviewer[given.annotator]]
    return pd.Series(np.bincount(images, minlength=given.image_count), table.typed.image)
