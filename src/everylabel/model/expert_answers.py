"""Adds the answers from `everylabel review` to a survey's labels."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.annotations.table import UNNAMED, Annotations
from everylabel.common.messages import InputError, and_more, log
from everylabel.counts import GRID
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.model.answers import (
    COLUMNS,
    answered_classes,
    digests_to_remember,
    is_filled_in,
    read_answers,
    with_classes,
    with_remembered_digests,
)
from everylabel.model.folder import ANSWERED_IMAGES, ANSWERS
from everylabel.survey import Survey
from everylabel.survey.image_finder import DIGESTS, NOT_FOUND, ImageFinder

# These end an annotator's name. They keep a reviewer apart from their own earlier labels, which the answers may
# correct, and their quick answers in a grid apart from their careful ones.
_REVIEW, _GRID_REVIEW = "(review)", "(grid review)"
_CLASSES_NAMED = 8


@dataclass(frozen=True)
class Answered:
    tree: Hierarchy  # with the classes that the answers add
    survey: Survey
    answers: pd.DataFrame  # the used rows of answers.csv, with their image's name and `row` today, and a node's name
    labels: pd.DataFrame  # the survey's own, without any answer: `image`, `row`, `label` and `annotator`
    sheets: dict[str, pd.DataFrame] = field(default_factory=dict)  # for the model's folder, by file name

    def with_survey(self, tree: Hierarchy, survey: Survey) -> "Answered":
        """The same, once the survey has been completed, and may have lost images or classes."""
        rows = pd.DataFrame({"image": survey.names, "row": np.arange(len(survey.names))})
        answers, labels = (table.drop(columns="row").merge(rows, on="image") for table in (self.answers, self.labels))
        return Answered(tree, survey, answers, labels, self.sheets)

    def is_answered(self, survey: Survey, *, with_grids: bool = True) -> NDArray[np.bool_]:
        """Per image of the survey, or of a part of it, whether it has an answer."""
        answers = self.answers if with_grids else self.answers[self.answers["mode"] != GRID]
        return survey.metadata.image.isin(answers.image).to_numpy()


def as_annotations(tree: Hierarchy, survey: Survey, labels: pd.DataFrame, answers: pd.DataFrame) -> Annotations:
    """Other labels and answers for the survey's images, each with its `row`. Those that have no place are left out."""
    count, matcher = len(survey.names), LabelMatcher(tree)

    def placed(table: pd.DataFrame) -> pd.DataFrame:
        nodes = matcher.match(table.label)  # a class may have been renamed or pruned, and an image removed
        return table.assign(label=np.array(tree.nodes, object)[nodes])[(nodes >= 0) & (table.row < count)]

    labels, answers = placed(labels), placed(answers)
    given = Annotations(count, tree.nodes, labels.row.to_numpy(np.int64), tree.index(labels.label))
    if (labels.annotator != UNNAMED).any():
        numbers, names = pd.factorize(labels.annotator)
        trusted = tuple(name for name in survey.annotations.trusted if name in names)
        given = replace(given, annotator=numbers, annotators=list(names), trusted=trusted)
    return _extended(tree, given, answers) if len(answers) else given


def with_answers(tree: Hierarchy, survey: Survey, folder: Path | None, *, skip_unknown: bool) -> Answered:
    """The survey with each answer in `folder` as a further annotation.

    One given to a single image is trusted, and replaces a trusted label that it contradicts. One given in a grid comes
    from an ordinary annotator, whose reliability the inference learns.
    """
    stored = read_answers(folder) if folder else pd.DataFrame(columns=COLUMNS)
    stored, own_labels = stored[is_filled_in(stored)], _label_table(survey)
    if stored.empty or not folder:
        return Answered(tree, survey, stored.assign(row=0), own_labels)
    finder = ImageFinder(survey)
    answers = _placed(with_remembered_digests(folder, stored), finder)
    answers = answers.drop_duplicates(["row", "annotator"], keep="last")

    matcher = LabelMatcher(tree)
    classes, added = answered_classes(matcher, answers)
    _report_unknown(answers.label[classes == ""], matcher, folder, skip_unknown)
    answers = answers.assign(label=classes, image=survey.metadata.image.to_numpy()[answers.row])[classes != ""]
    if added:
        names = "; ".join(f'"{name}" under "{parent}"' for name, parent in list(added.items())[:_CLASSES_NAMED])
        log.info("Classes that the answers add: %s.%s", names, and_more(len(added) - _CLASSES_NAMED + 1, "name"))
    if len(answers):
        tree, shown = with_classes(tree, added), survey.metadata.label.to_numpy(object, copy=True)
        shown[answers.row] = answers.label  # where an answer is an image's only label
        annotations = _extended(tree, Annotations.of(tree, survey.annotations), answers)
        survey = replace(survey, metadata=survey.metadata.assign(label=shown)).with_annotations(tree, annotations)
    noted = digests_to_remember(folder, stored, finder)
    return Answered(tree, survey, answers, own_labels, {ANSWERED_IMAGES: noted} if len(noted) else {})


def _label_table(survey: Survey) -> pd.DataFrame:
    given = survey.annotations
    annotator = UNNAMED if given.annotator is None else np.array(given.annotators, object)[given.annotator]
    images, labels = survey.metadata.image.to_numpy()[given.image], np.array(given.classes, object)[given.label]
    return pd.DataFrame({"image": images, "row": given.image, "label": labels, "annotator": annotator})


def _placed(answers: pd.DataFrame, finder: ImageFinder) -> pd.DataFrame:
    """The answers whose image is in the survey, with its `row`."""
    rows, named = finder.rows(answers), np.array([finder.named(name) for name in answers.image])
    is_lost = rows == NOT_FOUND
    if moved := (~is_lost & (rows != named)).sum():
        log.info("Answers whose image was renamed or moved, and was found by its content: %d.", moved)
    changed = (
        "is no longer the image that was answered, and no other image is. Its answer stays there, unused. If it is "
        f"the same picture, edited or with new features, empty the cells {' and '.join(DIGESTS)} in that line, and "
        f"delete any {ANSWERED_IMAGES}."
    )
    for problem, lost in (
        ("is not among the images. Its answer stays there, unused.", answers.image[is_lost & (named == NOT_FOUND)]),
        (changed, answers.image[is_lost & (named != NOT_FOUND)]),
    ):
        if len(lost):
            more = and_more(len(lost), "such answer")
            log.warning('warning: %s, line %d: "%s" %s%s', ANSWERS, lost.index[0], lost.iloc[0], problem, more)
    return answers.assign(row=rows)[~is_lost]


def _report_unknown(labels: pd.Series, matcher: LabelMatcher, folder: Path, skip_unknown: bool) -> None:
    if labels.empty:
        return
    problem = f"{folder / ANSWERS}, line {labels.index[0]}: {matcher.explain(labels.iloc[0], 'the hierarchy')}"
    problem += and_more(len(labels), "such answer")
    if not skip_unknown:
        raise InputError(
            f'{problem} If you have renamed the class, write "{labels.iloc[0]}" into a column synonyms of '
            "hierarchy.csv, in the row of its new name, and all its answers follow. Otherwise correct the answer, or "
            "leave such answers unused with --skip-unknown."
        )
    log.warning("warning: %s Such answers stay there, unused.", problem)


def _extended(tree: Hierarchy, given: Annotations, answers: pd.DataFrame) -> Annotations:
    """The `given` labels and the `answers`, which have `row`, `label`, `annotator` and `mode`."""
    rows, labels, is_careful = answers.row.to_numpy(), tree.index(answers.label), (answers["mode"] != GRID).to_numpy()
    endings = np.where(is_careful, _REVIEW, _GRID_REVIEW)
    names = pd.Series([f"{name} {ending}".strip() for name, ending in zip(answers.annotator, endings, strict=True)])

    latest = pd.Series(labels, rows)[is_careful].groupby(level=0).last()
    answered = latest.reindex(given.image, fill_value=0).to_numpy()  # the root contradicts nothing
    is_corrected = given.is_trusted & ~tree.covers(answered, given.label) & ~tree.covers(given.label, answered)
    return given.select(~is_corrected).extended(rows, labels, names.tolist()).trusting(names[is_careful].unique())
