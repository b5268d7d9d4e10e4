"""Votes in any layout: a row per vote, a column per annotator, a Mechanical Turk batch, or Timelapse's CSV."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.common.errors import InputError
from everylabel.common.spreadsheet import BLANKS, column_key, name_key, read_sheet
from everylabel.datasets.file_names import with_relative_paths
from everylabel.datasets.mechanical_turk import batch_votes, is_batch
from everylabel.hierarchy.names import is_placeholder
from everylabel.hierarchy.ranks import rank_columns

# What each column may be called, from the likeliest.
_NAMES = {
    "image": "image img photo picture file filename task item subject question object url",
    "label": "label answer vote response annotation choice class category species",
    "annotator": "annotator worker rater labeler labeller voter coder user observer",
}
# Columns that a conversion keeps beside the votes, and what they may be called.
KEPT = {
    "group": ("group",),
    "sequence": ("sequence", "sequenceid", "seqid", "burst", "burstid", "eventid", "episode"),
    "time": ("datetime", "timestamp", "time"),
    "count": ("count",),
}
_ENDINGS = ("", "id", "name", "url", "path")
_NO_ANNOTATOR = re.compile(
    r"id|notes?|comments?|remarks?|date|time|timestamp|split|fold|group|site|camera|count|n|votes|total|confidence"
    r"|agreement|(ground)?truth|gold|true(label)?|consensus|majority|final|(image|file)?(url|path|name|id)"
    r"|(sequence|seq|burst|event|media|observation|object|subject|task|assignment)id|sequence|burst|episode|datetime"
    r"|relativepath|rootfolder|deleteflag"
)
_ALTERNATIVE = ", nor one with the column image and a column per annotator, nor that of a Mechanical Turk batch"
_MOST_LISTED = 8
ABOVE = " > "


def has_header(header: set[str]) -> bool:
    is_long = _column(header, "image") and _column(header, "label")
    return bool(is_long or is_batch(header) or (_first_of_wide(header) and len(header - {""}) > 2))


def names_images(header: set[str]) -> bool:
    return _column(header, "image") not in ("", "url") or is_batch(header)


def read_votes(path: Path, question: str | None = None) -> tuple[pd.DataFrame, str]:
    """A row per vote, by its line, with image, label and perhaps annotator and left_out (why); and a note."""
    sheet = read_sheet(path, ["image", "label"], also_accept=lambda h: has_header(set(h)), alternative=_ALTERNATIVE)
    return as_votes(sheet, path, question)


def as_votes(sheet: pd.DataFrame, path: Path, question: str | None = None) -> tuple[pd.DataFrame, str]:
    """As `read_votes`, for a sheet that has been read."""
    if not has_header(set(sheet)):
        raise InputError(f"{path.name} has no header with the columns image, label{_ALTERNATIVE}.")
    if is_batch(set(sheet)):
        return batch_votes(sheet, path, question)
    sheet = _with_whole_paths(sheet)
    columns = {role: column for role in _NAMES if (column := _column(sheet, role))}
    if not {"image", "label"} <= set(columns):
        return _from_wide(sheet, path)
    ranks = [column for column in rank_columns(sheet).values() if not sheet[column].str.isdigit().any()]
    if columns["label"] in ranks and len(ranks) > 1:
        paths = (ABOVE.join(cell for cell in cells if not is_placeholder(cell)) for cells in sheet[ranks].to_numpy())
        columns["label"] = ABOVE.join(ranks)
        sheet = sheet.assign(**{columns["label"]: list(paths)}).drop(columns=ranks)
        sheet.attrs["has_paths"] = True
    renamed = ", ".join(f'"{column}" as the {role}' for role, column in columns.items() if role != column)
    note = f"{path.name}: read the column {renamed}." if renamed else ""
    others = [name for name in sheet if name not in columns.values() and not _NO_ANNOTATOR.fullmatch(column_key(name))]
    if "annotator" not in columns and others:
        note += f' {path.name}: if the column "{others[0]}" or another says who voted, name it "annotator".'
    sheet = sheet.rename(columns={column: role for role, column in columns.items()})
    return sheet.assign(**_kept_columns(sheet)), note.strip()


def _with_whole_paths(sheet: pd.DataFrame) -> pd.DataFrame:
    """Timelapse keeps an image's folder apart from its name."""
    whole = with_relative_paths(sheet, _first_of_wide(list(sheet)))
    whole.attrs["is_timelapse"] = whole is not sheet
    return whole


def _kept_columns(sheet: pd.DataFrame) -> dict[str, pd.Series]:
    keys = {column_key(column): column for column in sheet}
    found = {role: next((keys[name] for name in names if name in keys), "") for role, names in KEPT.items()}
    kept = {role: sheet[column] for role, column in found.items() if column}
    if "sequence" in kept:  # Timelapse writes 25:1|8 for the first of the eight images of episode 25
        kept["sequence"] = kept["sequence"].str.replace(r":\d+\|\d+$", "", regex=True)
    return kept


def has_no_label(labels: pd.Series) -> pd.Series:
    blanks = BLANKS - {"-", "--"} if (labels == "+").any() else BLANKS
    return labels.isin([cell for cell in labels.unique() if cell.lower() in blanks])


def _column(header: Iterable[str], role: str) -> str:
    columns = {column_key(column): column for column in sorted(header)}
    keys = [name + ending for name in _NAMES[role].split() for ending in _ENDINGS]
    keys.sort(key=lambda key: role == "label" and key.endswith("id"))  # an annotation_id numbers the rows
    return role if role in columns.values() else next((columns[key] for key in keys if key in columns), "")


def _first_of_wide(header: Iterable[str]) -> str:
    return _column(header, "image") or ("id" if "id" in header else "")


def _from_wide(sheet: pd.DataFrame, path: Path) -> tuple[pd.DataFrame, str]:
    """An annotator's column uses a class that another's uses too."""
    images, typed = _first_of_wide(list(sheet)), sheet.attrs["typed"]
    others = [column for column in sheet if column != images]
    candidates = [column for column in others if not _NO_ANNOTATOR.fullmatch(column_key(column))]
    used = {column: {name_key(cell) for cell in sheet[column].unique()} - BLANKS for column in candidates}
    users = Counter(label for labels in used.values() for label in labels)
    voters = [column for column, labels in used.items() if not labels or any(users[label] > 1 for label in labels)]
    if sum(bool(used[column]) for column in voters) < 2 or _column(sheet, "annotator") or _are_figures(sheet[voters]):
        raise InputError(
            f"{path.name} has no column label, and its columns are not those of annotators who each name a class. "
            "Give it the columns image, label and annotator, with a row per vote."
        )
    cells = sheet[voters].to_numpy()
    is_vote = ~has_no_label(pd.Series(cells.ravel())).to_numpy().reshape(cells.shape)
    is_vote[~is_vote.any(axis=1), 0] = True  # an image without votes keeps a row
    rows, columns = is_vote.nonzero()
    names = np.array([typed[column] for column in voters], object)
    votes = {"image": sheet[images].to_numpy()[rows], "label": cells[rows, columns], "annotator": names[columns]}
    votes |= {role: own.to_numpy()[rows] for role, own in _kept_columns(sheet).items()}
    listed = ", ".join(names[:_MOST_LISTED]) + ", ..." * (len(names) > _MOST_LISTED)
    note = f"{path.name} has a column per annotator: {listed}."
    if unused := [typed[column] for column in others if column not in voters]:
        note += f" These hold no votes, or only classes that nobody else names, and are not read: {', '.join(unused)}."
    return pd.DataFrame(votes, index=sheet.index[rows], dtype=object), note


def _are_figures(cells: pd.DataFrame) -> bool:
    """Measurements have fractions, and the votes per class add up alike in every row."""
    numbers = cells.apply(pd.to_numeric, errors="coerce")
    totals = numbers.sum(axis=1, skipna=False)
    return (numbers % 1 > 0).any(axis=None) or (len(totals) > 3 and totals.notna().all() and totals.nunique() == 1)
