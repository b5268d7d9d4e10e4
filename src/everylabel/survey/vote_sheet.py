"""Votes in any layout: a row per vote, a column per annotator, a Mechanical Turk batch, or Timelapse's CSV.

Every column is either used or named in the note that comes with the votes.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, filterfalse
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.common.cells import as_numbers, find_column, without_blanks
from everylabel.common.messages import InputError, listed, shortened
from everylabel.common.spreadsheet import BLANKS, column_key, name_key, read_sheet
from everylabel.hierarchy.names import is_placeholder
from everylabel.hierarchy.ranks import rank_columns
from everylabel.survey.mechanical_turk import batch_votes, is_batch
from everylabel.survey.paths import within

# What each column may be called, from the likeliest.
_NAMES = {
    "image": "image img photo picture file filename task item subject question object url",
    "label": "label answer vote response annotation choice class category species",
    "annotator": "annotator worker rater labeler labeller voter coder user observer",
}
_SITES = ("deployment", "station", "site", "camera", "location")
# Columns that a conversion keeps beside the votes, and what they may be called.
KEPT = {
    "group": ("group", *(name + ending for name in _SITES for ending in ("", "id", "name"))),
    "sequence": ("sequence", "sequenceid", "seqid", "burst", "burstid", "eventid", "episode"),
    "time": ("datetime", "datetimeoriginal", "timestamp", "time"),
    "count": ("count",),
    "split": ("split",),
}
_FOLDERS = ("relativepath", "directory", "dir", "folder", "subfolder", "foldername", "folderpath", "path")
_BESIDE_THE_IMAGE = {"folder": _FOLDERS} | KEPT
_SCORE = re.compile(r".*(score|probability|confidence).*|(.*_)?(prob|conf)(_.*)?")
_PREDICTION = re.compile(r"pred(ict(ed|ion))?(label|class|species|category)?|top1")
# The names of columns that a model has filled.
_MODEL = re.compile(
    r"predict|classifier|detector|speciesnet|deepfaune|bioclip"
    r"|(^|[\W_])(pred|model|ai|ml|cv|cnn|auto|machine|top\d)\d*($|[\W_])"
)
_ENDINGS = ("", "id", "name", "url", "path")
_NO_ANNOTATOR = re.compile(
    r"id|notes?|comments?|remarks?|date|time|timestamp|split|fold|group|site|camera|count|n|votes|total|confidence"
    r"|agreement|(ground)?truth|gold|true(label)?|consensus|majority|final|(image|file)?(url|path|name|id)"
    r"|(sequence|seq|burst|event|media|observation|object|subject|task|assignment)id|sequence|burst|episode|datetime"
    r"|relativepath|rootfolder|deleteflag"
)
_ALTERNATIVE = ", nor one with the column image and a column per annotator, nor that of a Mechanical Turk batch"
ABOVE = " > "


def has_header(header: set[str]) -> bool:
    is_long = _column(header, "image") and (_column(header, "label") or _prediction_column(header))
    return bool(is_long or is_batch(header) or (_image_column(header) and len(header - {""}) > 2))


def names_images(header: set[str]) -> bool:
    return _column(header, "image") not in ("", "url") or is_batch(header)


def read_votes(path: Path) -> pd.DataFrame:
    """The sheet that `as_votes` takes."""
    return read_sheet(path, ["image", "label"], also_accept=lambda h: has_header(set(h)), alternative=_ALTERNATIVE)


def as_votes(
    sheet: pd.DataFrame, question: str | None = None, *, with_scores: bool = False
) -> tuple[pd.DataFrame, str]:
    """A row per vote, by its line, with image, label and perhaps annotator, left_out (why) and `KEPT`; and a note.

    A model's results are refused. `with_scores`, they come with the columns score and source instead.
    """
    file = Path(str(sheet.index.name))
    if not has_header(set(sheet)):
        raise InputError(f"{file} has no header with the columns image, label{_ALTERNATIVE}.")
    if is_batch(set(sheet)):
        return batch_votes(sheet, question)
    roles = _columns_by_role(sheet)
    used = list(chain(*roles.values()))
    votes, notes = _cells_by_role(sheet, roles)
    if "label" not in roles:
        cast, voters, on_voters = _from_wide(sheet, used)
        votes, used, notes = cast.join(votes), used + voters, [*notes, on_voters]
    elif "score" in roles:
        [scores] = roles["score"]
        if not with_scores:
            raise InputError(
                f'{file} has the scores "{scores}" and no annotator, so it holds a model\'s results, which belong in '
                "suggestions.csv. If people gave these labels, remove that column."
            )
        votes["source"] = votes.source.replace("", file.stem) if "source" in roles else file.stem
        notes.append(f'With the scores "{scores}", these are suggestions. If people gave them, remove that column.')
    elif "annotator" not in roles and (others := [own for own in sheet if own not in used and _may_be_annotator(own)]):
        notes.append(f'If the column "{others[0]}" or another says who voted, name it "annotator".')
    note = f"{file}: {' '.join(notes)}" if notes else ""
    return votes, f"{note}\n{note_on_unused(sheet, used)}".strip()


def note_on_unused(sheet: pd.DataFrame, used: list[str]) -> str:
    unused = [typed for column, typed in sheet.attrs["typed"].items() if column and column not in used]
    return shortened(f"{sheet.index.name}: these columns are not used: {', '.join(unused)}.") if unused else ""


def _columns_by_role(sheet: pd.DataFrame) -> dict[str, list[str]]:
    """The columns of each role that the sheet fills. A time may need two, and a label one for each rank."""
    image, annotator, score = _image_column(list(sheet)), _column(sheet, "annotator"), _score_column(sheet)
    others = sheet.columns.drop(image)
    roles = {"image": [image]} | {role: [find_column(others, keys)] for role, keys in _BESIDE_THE_IMAGE.items()}
    if roles["time"] in ([""], ["time"]):
        roles["time"].insert(0, find_column(others, ["date"]))
    if label := _column(sheet, "label") or (_prediction_column(sheet) if score else ""):
        ranks = [column for column in rank_columns(sheet).values() if not sheet[column].str.isdigit().any()]
        roles |= {"label": ranks if label in ranks else [label], "annotator": [annotator]}
        if score and not annotator:
            roles |= {"score": [score], "source": [find_column(sheet.columns, ["source", "model"])]}
    return {role: list(filter(None, own)) for role, own in roles.items() if any(own)}


def _cells_by_role(sheet: pd.DataFrame, roles: dict[str, list[str]]) -> tuple[pd.DataFrame, list[str]]:
    """The sheet with a column for each role, and notes on how it was read."""
    rows = pd.DataFrame({role: sheet[own[0]] for role, own in roles.items()})
    for role in roles.keys() & _BESIDE_THE_IMAGE:
        cells = pd.Series(map(" ".join, without_blanks(sheet[roles[role]]).to_numpy()), sheet.index, object)
        # Timelapse writes 25:1|8 for the first of the eight images of episode 25.
        rows[role] = cells.str.strip().str.replace(r":\d+\|\d+$", "", regex=True)
    if len(ranks := roles.get("label", [])) > 1:
        rows["label"] = [ABOVE.join(filterfalse(is_placeholder, names)) for names in sheet[ranks].to_numpy()]
        rows.attrs["has_paths"] = True
    if "folder" in rows:
        rows["image"] = list(map(within, rows.pop("folder"), rows.image))
    renamed = [f'"{", ".join(own)}" as the {role}' for role, own in roles.items() if own != [role] or role == "folder"]
    notes = [f"Read {', '.join(renamed)}."] if renamed else []

    # Each camera counts from IMG_0001.JPG, so the paths must tell them apart.
    sites = rows.get("group", pd.Series(dtype=object)).replace("", None).dropna()
    if (sites.map(name_key).groupby(rows.image).nunique() > 1).any():
        rows["image"] = rows.image.mask((rows.group != "") & (rows.image != ""), rows.group + "/" + rows.image)
        group = roles["group"][0]
        notes.append(f'Files of one name are different images where "{group}" differs, so each path starts with that.')
    return rows, notes


def _score_column(sheet: pd.DataFrame) -> str:
    """The column of probabilities, some of which are fractions."""
    for column in filter(_SCORE.fullmatch, sheet):
        numbers = as_numbers(sheet[column]).dropna()
        if numbers.between(0, 1).all() and (numbers % 1 > 0).any():
            return column
    return ""


def _prediction_column(header: Iterable[str]) -> str:
    return next((column for column in header if _PREDICTION.fullmatch(column_key(column))), "")


def _may_be_annotator(column: str) -> bool:
    key = column_key(column)
    return not (_NO_ANNOTATOR.fullmatch(key) or _SCORE.fullmatch(column) or key in chain(*_BESIDE_THE_IMAGE.values()))


def has_no_label(labels: pd.Series) -> pd.Series:
    blanks = BLANKS - {"-", "--"} if (labels == "+").any() else BLANKS
    return labels.isin([cell for cell in labels.unique() if cell.lower() in blanks])


def _column(header: Iterable[str], role: str) -> str:
    keys = [name + ending for name in _NAMES[role].split() for ending in _ENDINGS]
    keys.sort(key=lambda key: role == "label" and key.endswith("id"))  # an annotation_id numbers the rows
    return role if role in header else find_column(sorted(header), keys)


def _image_column(header: Iterable[str]) -> str:
    """A table with a column per annotator may call it id."""
    return _column(header, "image") or ("id" if "id" in header else "")


def _from_wide(sheet: pd.DataFrame, taken: list[str]) -> tuple[pd.DataFrame, list[str], str]:
    """The votes in a column per annotator, those columns, and a note. Each uses a class that another uses too."""
    typed = sheet.attrs["typed"]
    others = [column for column in sheet if column not in taken and _may_be_annotator(column)]
    by_models = [column for column in others if _MODEL.search(column) or _has_own_scores(column, sheet)]
    used = {column: set(map(name_key, sheet[column].unique())) - BLANKS for column in others if column not in by_models}
    users = Counter(label for labels in used.values() for label in labels)
    voters = [column for column, labels in used.items() if not labels or any(users[label] > 1 for label in labels)]
    hint = ""
    if by_models:
        hint = f' "{typed[by_models[0]]}" looks like a model\'s column, and results belong in suggestions.csv.'
    if sum(bool(used[column]) for column in voters) < 2 or _column(sheet, "annotator") or _are_figures(sheet[voters]):
        raise InputError(
            f"{sheet.index.name} has no column label, and its columns are not those of annotators who each name a "
            f"class. Give it the columns image, label and annotator, with a row per vote.{hint}"
        )
    cells, names = sheet[voters].to_numpy(), np.array([typed[column] for column in voters], object)
    is_vote = ~has_no_label(pd.Series(cells.ravel())).to_numpy().reshape(cells.shape)
    is_vote[~is_vote.any(axis=1), 0] = True  # an image without votes keeps a row
    rows, columns = is_vote.nonzero()
    votes = pd.DataFrame({"label": cells[rows, columns], "annotator": names[columns]}, sheet.index[rows], dtype=object)
    return votes, voters, f"It has a column per annotator: {listed(names)}.{hint}"


def _has_own_scores(column: str, sheet: pd.DataFrame) -> bool:
    """Whether a column has scores beside it, as resnet has in resnet_score."""
    companions = [other for other in sheet if other != column and column in re.split(r"[\W_]", other)]
    return bool(_score_column(sheet[companions]))


def _are_figures(cells: pd.DataFrame) -> bool:
    """Measurements have fractions, and the votes per class add up alike in every row."""
    numbers = cells.apply(pd.to_numeric, errors="coerce")
    totals = numbers.sum(axis=1, skipna=False)
    return (numbers % 1 > 0).any(axis=None) or (len(totals) > 3 and totals.notna().all() and totals.nunique() == 1)
