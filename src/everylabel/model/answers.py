"""answers.csv: what reviewers have said about images. It lies in the model's folder, and outlives every fit."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from everylabel.common.spreadsheet import write_csv
from everylabel.model.folder import ANSWERS, read_own_sheet

_COLUMNS = ["image", "label", "annotator", "time"]


def read_answers(folder: Path) -> pd.DataFrame:
    """Oldest first, indexed by line. Columns that the user has added stay."""
    path = folder / ANSWERS
    if not (path.exists() and path.stat().st_size):
        return pd.DataFrame(columns=_COLUMNS, dtype=object)
    sheet = read_own_sheet(path, _COLUMNS[:2])
    return sheet.assign(**{column: "" for column in _COLUMNS if column not in sheet})


def record_answer(folder: Path, image: str, label: str, reviewer: str) -> pd.DataFrame:
    """Replaces this reviewer's earlier answer for the image. Gives all answers, once they are on disk."""
    time = datetime.now(UTC).isoformat(timespec="seconds")
    return _replace(folder, image, reviewer, [[image, label, reviewer, time]])


def withdraw_answer(folder: Path, image: str, reviewer: str) -> pd.DataFrame:
    return _replace(folder, image, reviewer, [])


def _replace(folder: Path, image: str, reviewer: str, rows: list[list[str]]) -> pd.DataFrame:
    # Appending would be quicker, but would spoil a file that a spreadsheet has saved with another separator.
    with _locked(folder):
        answers = read_answers(folder)
        others = answers[(answers.image != image) | (answers.annotator != reviewer)]
        answers = pd.concat([others, pd.DataFrame(rows, columns=_COLUMNS, dtype=object)], ignore_index=True)
        write_csv(folder / ANSWERS, answers)
    return answers


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Several reviewers may each run a server on one folder."""
    with (folder / f".{ANSWERS}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
