"""The model folder: JSON and safetensors with a version, which replace nothing but an earlier model."""

import glob
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from everylabel.common.errors import InputError
from everylabel.common.files import atomic, file_digest, read_json, require_version, write_json
from everylabel.common.outputs import require_unedited, require_writable
from everylabel.common.spreadsheet import read_sheet
from everylabel.common.text import reading_as

FORMAT = "everylabel model"
FORMAT_VERSION = 1
CARD, HIERARCHY, HEAD, BACKBONE = "model.json", "hierarchy.json", "head.safetensors", "backbone.safetensors"
REFINED, ANNOTATORS, CONFUSIONS = _SHEETS = "refined.csv", "annotators.csv", "confusions.csv"
NEXT = "next.csv"
ANSWERS = "answers.csv"  # no fit writes or removes it
_FILES = (HIERARCHY, HEAD, BACKBONE, *_SHEETS)


def read_card(folder: Path) -> dict[str, Any]:
    """The model's description, once the files that prediction needs have proved to be those that it lists."""
    card = _card(folder)
    if card is None:
        problem = f"has no readable {CARD}" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}. Give a folder that `everylabel fit --out` has made.")
    require_version(folder / CARD, card.get("version"), FORMAT_VERSION)
    for name in (HIERARCHY, HEAD, *[BACKBONE] * bool(card.get("backbone"))):
        if not _is_as_written(folder / name, card):
            raise InputError(f"{folder / name} is missing, or changed since the fit. Copy the model again, or refit.")
    return card


def read_own_sheet(path: Path, columns: list[str]) -> pd.DataFrame:
    """A table in the folder, which is UTF-8 whatever the user's own files are."""
    with reading_as("utf-8"):
        try:
            return read_sheet(path, columns)
        except InputError as error:  # --encoding would not help
            raise InputError(re.sub(", or name its encoding.*", ".", str(error))) from None


def require_replaceable(folder: Path) -> None:
    """Passes a new or empty folder, or one of our models, unless writing there would cost the user a file."""
    require_writable(folder)
    if not folder.exists() or all(path.name.startswith(".") or path.name == ANSWERS for path in folder.iterdir()):
        return
    card = _card(folder)
    if card is None:
        raise InputError(f"{folder} exists and is not an everylabel model. Choose a new or empty folder for --out.")
    require_version(folder / CARD, card.get("version"), FORMAT_VERSION)
    require_unedited((folder / name for name in _SHEETS), card.get("sha256", {}).values(), "fit")


def write_folder(folder: Path, card: dict[str, Any], writers: dict[str, Callable[[Path], object]]) -> None:
    """`writers` has a function for each file. Files that the user has put beside an earlier model stay."""
    require_replaceable(folder)
    with _staged(folder) as stage:
        for name, write in writers.items():
            write(stage / name)
        digests = {name: file_digest(stage / name) for name in writers}
        write_json(stage / CARD, {"format": FORMAT, "version": FORMAT_VERSION, **card, "sha256": digests})


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    beside = folder.parent.glob(f".partial-????????-{glob.escape(folder.name)}/")
    for abandoned in (*beside, *folder.glob(".partial-*/")):  # by a fit that was killed
        shutil.rmtree(abandoned, ignore_errors=True)
    if not folder.exists():
        with atomic(folder) as partial:
            partial.mkdir()
            yield partial
        return
    # The card goes last. Its digests expose a replacement that was cut short.
    with TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        stage = Path(scratch)
        yield stage
        earlier = (_card(folder) or {}).get("sha256", {})
        for name in (*_FILES, CARD):
            if (stage / name).exists():
                shutil.move(stage / name, folder / name)
            elif name in earlier:
                (folder / name).unlink(missing_ok=True)


def _card(folder: Path) -> dict[str, Any] | None:
    try:
        card = read_json(folder / CARD)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return card if isinstance(card, dict) and card.get("format") == FORMAT else None


def _is_as_written(path: Path, card: dict[str, Any]) -> bool:
    return path.is_file() and file_digest(path) == card.get("sha256", {}).get(path.name)
