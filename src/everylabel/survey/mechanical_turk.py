"""The results of a Mechanical Turk batch: a row per assignment, with columns Input.* and Answer.*."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from everylabel.common.file_names import IMAGE_SUFFIXES
from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import name_key
from everylabel.survey.questions import SEVERAL_IN_IMAGE, SEVERAL_IN_VOTE, choose_questions, shows_several

_GEOMETRY = {"left", "top", "width", "height", "x", "y"}  # of boxes, polygons and the image


def is_batch(header: set[str]) -> bool:
    return "workerid" in header and any(name.startswith("answer.") for name in header)


def batch_votes(sheet: pd.DataFrame, question: str | None) -> tuple[pd.DataFrame, str]:
    """The columns image, label, annotator, assignmentid and left_out, and a note."""
    typed = sheet.attrs["typed"]
    columns = [column for column in sheet if column.startswith("answer.")]
    answers = [
        [pair for column, cell in zip(columns, cells, strict=True) for pair in _answers(typed[column][7:], cell)]
        for cells in sheet[columns].itertuples(index=False)
    ]
    chosen, note = choose_questions(((name, (label,)) for own in answers for name, label in own), question)
    # Two boxes around cats name one class.
    labels = [list({name_key(label): label for name, label in own if name in chosen}.values()) for own in answers]
    votes = pd.DataFrame({"image": sheet[_image_column(sheet)], "annotator": sheet.workerid, "left_out": ""})
    votes["label"] = [own[0] if len(own) == 1 else "" for own in labels]
    votes["assignmentid"] = sheet.get("assignmentid", "")
    status, reject = (sheet.get(column, votes.left_out) for column in ("assignmentstatus", "reject"))
    is_rejected = (status.str.lower() == "rejected") | (reject != "")
    counts = pd.Series(map(len, labels), votes.index).mask(is_rejected, 0)
    votes.loc[counts > 1, "left_out"] = SEVERAL_IN_VOTE
    votes.loc[counts.groupby(votes.image).transform(shows_several).astype(bool), "left_out"] = SEVERAL_IN_IMAGE
    votes.loc[is_rejected, "left_out"] = "the assignment was rejected"
    return votes, note


def _answers(name: str, cell: Any) -> Iterator[tuple[str, str]]:
    """Questions and their answers. A form may pack them into JSON, or have a true or false for each option."""
    if isinstance(cell, str) and cell.startswith(('["', "[{", "[]")):
        try:
            forms = json.loads(cell)
        except ValueError:
            raise InputError(f'The answer "{cell[:40]}" is not whole JSON. Use the file as it was exported.') from None
        yield from _answers("" if name.lower() == "taskanswers" else name, forms)
    elif isinstance(cell, dict):
        yield from (pair for key, value in cell.items() for pair in _answers(f"{name}.{key}".lstrip("."), value))
    elif isinstance(cell, list):
        yield from (pair for value in cell for pair in _answers(name, value))
    elif "." in name and not name.endswith(".label") and str(cell).lower() in ("true", "false"):
        if str(cell).lower() == "true":
            field, _, option = name.partition(".")
            yield ("choice", field) if option in ("on", field) else (field, option)  # a button with a name of its own
    elif cell not in ("", "{}", None) and name.rpartition(".")[2].lower() not in _GEOMETRY:  # an empty field gives {}
        yield from ((name, part.strip()) for part in str(cell).split("|"))


def _image_column(sheet: pd.DataFrame) -> str:
    inputs = [column for column in sheet if column.startswith("input.")]
    with_files = [column for column in inputs if sheet[column].str.lower().str.endswith(IMAGE_SUFFIXES).any()]
    named = [column for column in inputs if any(word in column for word in ("image", "img", "url", "photo"))]
    candidates = with_files or named or inputs or (["hitid"] if "hitid" in sheet else [])
    candidates = [column for column in candidates if sheet[column].nunique() > 1] or candidates  # not an example
    if len(candidates) != 1:
        raise InputError(
            f"{sheet.index.name}: there must be one column Input.* that names the image, but there are "
            f"{len(candidates)}. Split assignments of several images into a row for each."
        )
    return candidates[0]
