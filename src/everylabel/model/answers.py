"""answers.csv: what reviewers have said about images. It lies in the model's folder, and outlives every fit.

docs/review.md explains the columns. Only `image` and `label` are required, so a file may be typed by hand.
"""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import column_key, name_key, read_sheet, write_csv
from everylabel.counts import MODES, SINGLE
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import OTHER, UNUSABLE_CLASS
from everylabel.hierarchy.graph import path_to
from everylabel.hierarchy.labels import LabelMatcher
from everylabel.model.folder import ANSWERED_IMAGES, ANSWERS
from everylabel.survey.image_finder import DIGESTS, NOT_FOUND, ImageFinder

# The two answers that name no class of the hierarchy.
OFF_LIST = UNLISTED, UNUSABLE = "unlisted", "unusable"
COLUMNS = ["image", "label", "annotator", "time", "mode", "off_list", "unlisted_name", *DIGESTS]
_SAME_ANSWER = ["image", "label", "annotator", "time"]
NAMELESS_CLASS = "not on the list"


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
        if len(unknown := sheet[column][~sheet[column].isin(["", *allowed])]):
            raise InputError(
                f'{path}, line {unknown.index[0]}: the column {column} says "{unknown.iloc[0]}". '
                f"Write {' or '.join(allowed)}, or leave the cell empty."
            )
    return sheet.assign(mode=sheet["mode"].replace("", SINGLE))


def is_filled_in(answers: pd.DataFrame) -> pd.Series:
    """Whether each row names anything. The user may have emptied its label."""
    return (answers.label != "") | (answers.off_list != "")


def answers_lock(folder: Path) -> AbstractContextManager[Any]:
    """The lock to hold from reading the answers to writing them. Several reviewers may each serve one folder."""
    return FileLock(folder / f".{ANSWERS}.lock")


def new_answer(image: str, label: str, reviewer: str, **further: str) -> dict[str, str]:
    """A row for `write_answers`. `further` fills other `COLUMNS`."""
    time = datetime.now(UTC).isoformat(timespec="seconds")
    return {"image": image, "label": label, "annotator": reviewer, "time": time, "mode": SINGLE, **further}


def write_answers(folder: Path, kept: pd.DataFrame, added: Iterable[Mapping[str, str]] = ()) -> None:
    # Appending would be quicker, but would spoil a file that a spreadsheet has saved with another separator.
    write_csv(folder / ANSWERS, pd.concat([kept, pd.DataFrame(added, columns=kept.columns, dtype=object)]))


def with_remembered_digests(folder: Path, answers: pd.DataFrame) -> pd.DataFrame:
    """Adds the noted digests to answers that were typed by hand or saved by an earlier release, and so have none.

    No fit alters answers.csv, so the first that meets such an answer notes its image's digests in a file beside it.
    """
    if not (folder / ANSWERED_IMAGES).exists():
        return answers
    noted = read_sheet(folder / ANSWERED_IMAGES, [*_SAME_ANSWER, *DIGESTS]).drop_duplicates(_SAME_ANSWER)
    bare = answers[_lacks_digests(answers)]
    found = bare[_SAME_ANSWER].merge(noted, how="left", on=_SAME_ANSWER).set_axis(bare.index)
    answers = answers.copy()
    answers.update(found[DIGESTS])
    return answers


def digests_to_remember(folder: Path, answers: pd.DataFrame, finder: ImageFinder) -> pd.DataFrame:
    """The next answered_images.csv, for the answers as `read_answers` gives them."""
    noted = with_remembered_digests(folder, answers[_lacks_digests(answers)])[[*_SAME_ANSWER, *DIGESTS]]
    rows = zip(noted.to_dict("records"), finder.rows(noted), strict=True)
    current = [answer if row == NOT_FOUND else answer | _known(finder.digests(row)) for answer, row in rows]
    sheet = pd.DataFrame(current, columns=noted.columns)
    return sheet[~_lacks_digests(sheet)]


def _known(digests: dict[str, str]) -> dict[str, str]:
    return {column: digest for column, digest in digests.items() if digest}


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
        if len(listed := matcher.named(name)) == 1:  # the user has since added it to the hierarchy
            name = tree.nodes[listed[0]]
        else:
            name = spellings.setdefault(name_key(name), name)
            groups.setdefault(name, []).append(group)
        classes[same.index] = name
    return classes, {name: tree.nodes[_common_group(tree, own)] for name, own in groups.items()}


def with_classes(tree: Hierarchy, parents: dict[str, str]) -> Hierarchy:
    """With these further leaves, each under its parent."""
    if not parents:
        return tree
    names = dict(zip(tree.nodes, tree.names, strict=True))
    return Hierarchy.from_edges([*tree.edges(), *parents.items()], names, tree.rank_of(), tree.other_names)


def _group(tree: Hierarchy, node: int) -> int:
    """A child under a leaf would take all that leaf's images, so it goes beside the leaf."""
    return [0, *path_to(tree, node)][-2] if tree.is_leaf[node] else int(node)


def _common_group(tree: Hierarchy, groups: list[int]) -> int:
    """The root stands for an answer that names no group, which does not contradict those that do."""
    named = [group for group in groups if group] or [0]
    return reduce(lambda one, other: int(tree.lowest_common_ancestor(one, other)[0]), named)
