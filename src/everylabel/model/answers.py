"""answers.csv: what reviewers have said about images, and how a fit adds that to the survey's labels.

The file lies in the model's folder, and outlives every fit. docs/review.md explains the columns. Only `image` and
`label` are required, so it may be typed by hand.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import BaseFileLock, FileLock
from numpy.typing import NDArray

from everylabel.annotations.table import UNNAMED, Annotations
from everylabel.common.cells import refuse, warn
from everylabel.common.messages import InputError, and_more, listed, log
from everylabel.common.spreadsheet import column_key, name_key, read_sheet, write_csv
from everylabel.counts import GRID, MODES, SINGLE
from everylabel.hierarchy.conventions import OTHER, UNUSABLE_CLASS
from everylabel.hierarchy.graph import Hierarchy, path_to
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.model.folder import ANSWERED_IMAGES, ANSWERS
from everylabel.survey import Survey
from everylabel.survey.image_finder import DIGESTS, NOT_FOUND, ImageFinder

# The two answers that name no class of the hierarchy.
OFF_LIST = UNLISTED, UNUSABLE = "unlisted", "unusable"
COLUMNS = ["image", "label", "annotator", "time", "mode", "off_list", "unlisted_name", *DIGESTS]
_SAME_ANSWER = ["image", "label", "annotator", "time"]
NAMELESS_CLASS = "not on the list"
# These end an annotator's name. They keep a reviewer apart from their own earlier labels, which the answers may
# correct, and their quick answers in a grid apart from their careful ones.
_REVIEW, _GRID_REVIEW = "(review)", "(grid review)"


def read_answers(folder: Path) -> pd.DataFrame:
    """The answers by line, oldest first, with all of `COLUMNS`. Columns that the user has added stay."""
    path = folder / ANSWERS
    if not (path.exists() and path.stat().st_size):
        return pd.DataFrame(columns=COLUMNS, dtype=object)
    sheet = read_sheet(path, COLUMNS[:2])
    ours = {column_key(column): column for column in COLUMNS if column not in sheet}  # "Off list" for off_list
    sheet = sheet.rename(columns=lambda typed: ours.pop(column_key(typed), typed))
    sheet = sheet.assign(**{column: "" for column in COLUMNS if column not in sheet})
    for column, allowed in (("mode", MODES), ("off_list", OFF_LIST)):
        sheet[column] = sheet[column].str.lower()
        remedy = f"Write {' or '.join(allowed)}, or leave the cell empty."
        refuse(sheet[column][~sheet[column].isin(["", *allowed])], f'the column {column} says "{{}}". {remedy}')
    return sheet.assign(mode=sheet["mode"].replace("", SINGLE))


def answers_lock(folder: Path) -> BaseFileLock:
    """The lock to hold from reading the answers to writing them. Several reviewers may each serve one folder."""
    return FileLock(folder / f".{ANSWERS}.lock")


def new_answer(image: str, label: str, reviewer: str, **further: str) -> dict[str, str]:
    """A row for `write_answers`. `further` fills other `COLUMNS`."""
    time = datetime.now(UTC).isoformat(timespec="seconds")
    return {"image": image, "label": label, "annotator": reviewer, "time": time, "mode": SINGLE, **further}


def write_answers(folder: Path, kept: pd.DataFrame, added: Iterable[Mapping[str, str]] = ()) -> None:
    # Appending would be quicker, but would spoil a file that a spreadsheet has saved with another separator.
    write_csv(folder / ANSWERS, pd.concat([kept, pd.DataFrame(added, columns=kept.columns, dtype=object)]))


def usable_answers(folder: Path, stored: pd.DataFrame) -> pd.DataFrame:
    """Those of the `stored` rows whose label the user has not emptied, each with its image's digests if known.

    An answer that was typed by hand or saved by an earlier release has none. No fit alters answers.csv, so the first
    that meets such an answer notes the digests in a file beside it.
    """
    answers = stored[(stored.label != "") | (stored.off_list != "")].copy()
    if not (folder / ANSWERED_IMAGES).exists():
        return answers
    noted = read_sheet(folder / ANSWERED_IMAGES, [*_SAME_ANSWER, *DIGESTS]).drop_duplicates(_SAME_ANSWER)
    bare = answers[_lacks_digests(answers)]
    found = bare[_SAME_ANSWER].merge(noted, how="left", on=_SAME_ANSWER).set_axis(bare.index)
    answers.update(found[DIGESTS])
    return answers


def _digests_to_remember(bare: pd.DataFrame, finder: ImageFinder) -> pd.DataFrame:
    """The next answered_images.csv. `bare` are the answers that it is for, with any digests noted so far."""
    found = bare.row[bare.row != NOT_FOUND]
    today = pd.DataFrame(map(finder.digests, found), found.index, DIGESTS)
    sheet = bare[[*_SAME_ANSWER, *DIGESTS]].copy()
    sheet.update(today[today != ""])
    return sheet[~_lacks_digests(sheet)]


def _lacks_digests(sheet: pd.DataFrame) -> pd.Series:
    return (sheet[DIGESTS] == "").all(axis=1)


def answered_classes(matcher: LabelMatcher, answers: pd.DataFrame) -> tuple[pd.Series, dict[str, str]]:
    """The class that each answer means, and the parent of each class that the hierarchy lacks.

    An answer whose label fits no node, or several, means "". The label of an unlisted answer is the group that the
    reviewer has put it in, if any.
    """
    tree = matcher.tree
    nodes = pd.Series(matcher.match(answers.label), answers.index)
    classes = pd.Series([tree.nodes[node] if node >= 0 else "" for node in nodes], answers.index, object)

    off_list = answers[(answers.off_list == UNUSABLE) | ((answers.off_list == UNLISTED) & (nodes >= 0))]
    spellings: dict[str, str] = {}
    groups: dict[str, list[int]] = {}
    for (kind, typed, label), same in off_list.groupby(["off_list", "unlisted_name", "label"], sort=False):
        group = _group(tree, matcher.match([label])[0]) if kind == UNLISTED else 0
        nameless = tree.nodes[group] + OTHER if group else NAMELESS_CLASS
        name = UNUSABLE_CLASS if kind == UNUSABLE else typed or nameless
        if len(known := matcher.named(name)) == 1:  # the user has since added it to the hierarchy
            name = tree.nodes[known[0]]
        else:
            name = spellings.setdefault(name_key(name), name)
            # An answer that names no group does not contradict those that do.
            groups.setdefault(name, []).extend([group] if group else [])
        classes[same.index] = name
    return classes, {name: tree.nodes[matcher.common_ancestor(own)] for name, own in groups.items()}


def _group(tree: Hierarchy, node: int) -> int:
    """A child under a leaf would take all that leaf's images, so it goes beside the leaf."""
    return [0, *path_to(tree, node)][-2] if tree.is_leaf[node] else int(node)


@dataclass(frozen=True)
class Answered:
    tree: Hierarchy  # with the classes that the answers add
    survey: Survey
    answers: pd.DataFrame  # the used rows of answers.csv, with their image's name and `row` today, and a node's name
    labels: pd.DataFrame  # the survey's own, without any answer, as `label_table` gives them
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
    answers, own_labels = usable_answers(folder, stored) if folder else stored, label_table(survey)
    if answers.empty or not folder:
        return Answered(tree, survey, answers.assign(row=0), own_labels)
    finder = ImageFinder(survey)
    answers = answers.assign(row=finder.rows(answers))
    noted = _digests_to_remember(answers[_lacks_digests(stored.loc[answers.index])], finder)
    _report_moved_and_lost(answers, finder)
    answers = answers[answers.row != NOT_FOUND].drop_duplicates(["row", "annotator"], keep="last")

    matcher = LabelMatcher(tree)
    classes, added = answered_classes(matcher, answers)
    _report_unknown(answers.label[classes == ""], matcher, folder, skip_unknown)
    answers = answers.assign(label=classes, image=survey.metadata.image.to_numpy()[answers.row])[classes != ""]
    if added:
        places = listed(f'"{name}" under "{parent}"' for name, parent in added.items())
        log.info("Classes that the answers add: %s.", places)
        shown_names = dict(zip(tree.nodes, tree.names, strict=True))
        tree = Hierarchy.from_edges([*tree.edges(), *added.items()], shown_names, tree.known_ranks(), tree.other_names)
    if len(answers):
        shown = survey.metadata.label.to_numpy(object, copy=True)
        shown[answers.row] = answers.label  # where an answer is an image's only label
        annotations = _extended(tree, Annotations.of(tree, survey.annotations), answers)
        survey = replace(survey, metadata=survey.metadata.assign(label=shown)).with_annotations(tree, annotations)
    return Answered(tree, survey, answers, own_labels, {ANSWERED_IMAGES: noted} if len(noted) else {})


def label_table(survey: Survey) -> pd.DataFrame:
    """A row per label: its `image`, that image's `row`, the `label` as a node's name, and the `annotator`."""
    given = survey.annotations
    annotator = UNNAMED if given.annotator is None else np.array(given.annotators, object)[given.annotator]
    images, labels = survey.metadata.image.to_numpy()[given.image], np.array(given.classes, object)[given.label]
    return pd.DataFrame({"image": images, "row": given.image, "label": labels, "annotator": annotator})


def _report_moved_and_lost(answers: pd.DataFrame, finder: ImageFinder) -> None:
    rows, named = answers.row.to_numpy(), np.array([finder.named(name) for name in answers.image])
    is_lost = rows == NOT_FOUND
    if moved := (~is_lost & (rows != named)).sum():
        log.info("Answers whose image was renamed or moved, and was found by its content: %d.", moved)
    unused = "Its answer stays there, unused."
    warn(answers.image[is_lost & (named == NOT_FOUND)], f'"{{}}" is not among the images. {unused}', "such answer")
    changed = (
        f'"{{}}" is no longer the image that was answered, and no other image is. {unused} If it is the same picture, '
        f"edited or with new features, empty the cells {' and '.join(DIGESTS)} in that line, and delete any "
        f"{ANSWERED_IMAGES}."
    )
    warn(answers.image[is_lost & (named != NOT_FOUND)], changed, "such answer")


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
