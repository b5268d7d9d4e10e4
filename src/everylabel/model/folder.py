"""The model folder: JSON and safetensors with a version, which replace nothing but an earlier model.

The folder also holds answers, and perhaps files of the user's, so it cannot be swapped whole. A new model is written
into a hidden folder inside it, and takes effect by one rename of that, to `_INCOMING`. Its files are then moved into
place. If the fit is killed before the rename, the earlier model is untouched. If it is killed after it, the next
command that opens the folder finishes the move.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from everylabel.common.files import (
    atomic,
    file_digest,
    flush_to_disk,
    read_json,
    read_receipt,
    require_unedited,
    require_version,
    require_writable,
    write_json,
    write_receipt,
)
from everylabel.common.messages import InputError
from everylabel.counts import AUDIT, AUDIT_DRAW, COUNTS, COUNTS_BY_GROUP, SIGHTINGS

FORMAT = "everylabel model"
FORMAT_VERSION = 3  # 2 added the backbone's recipe, and 3 boxes. An earlier release would compute other features.
ONLY_QUESTIONS = "only_questions"  # a key of the card, where a fit had nothing to learn from
CARD, HIERARCHY, HEAD, BACKBONE = "model.json", "hierarchy.json", "head.safetensors", "backbone.safetensors"
REFINED, CHANGES, CLASSES, NEXT, REPORT = "refined.csv", "changes.csv", "classes.csv", "next.csv", "report.html"
ANNOTATORS, CONFUSIONS = "annotators.csv", "confusions.csv"
ANSWERS, ANSWERED_IMAGES, FIT_OPTIONS = "answers.csv", "answered_images.csv", "fit_options.json"

# What a fit writes beside the model. It replaces or removes each of these, and refuses to if the user has edited one.
_TABLES = (REFINED, ANNOTATORS, CONFUSIONS, CLASSES, COUNTS, COUNTS_BY_GROUP, SIGHTINGS, NEXT, CHANGES)
RESULTS = (*_TABLES, REPORT, ANSWERED_IMAGES, FIT_OPTIONS)
# What outlives every fit. None is ever removed, and one is replaced only by a fit that writes it.
LASTING = (ANSWERS, AUDIT, AUDIT_DRAW)
CARRIED_OVER = (*LASTING, ANSWERED_IMAGES, FIT_OPTIONS)  # what a new folder needs to go on from an old one
SEPARATOR = " | "  # between several names in one cell, as of the candidates in next.csv

_LOCK, _INCOMING = ".model.lock", ".incoming-model"
# The card lists the digests of the model and of what it says about the training labels. The receipt lists the others.
_IN_CARD = (HIERARCHY, HEAD, BACKBONE, REFINED, ANNOTATORS, CONFUSIONS)
_RECEIPT = ".everylabel-fit.json"


def read_card(folder: Path, *, needs_model: bool = True) -> dict[str, Any]:
    """The folder's description, once the files that prediction needs have proved to be those that it lists."""
    with unchanging(folder):
        card = _card(folder)
        if card is None:
            problem = f"has no readable {CARD}" if folder.exists() else "does not exist"
            raise InputError(f"{folder} {problem}. Give a folder that `everylabel fit --out` has made.")
        if needs_model and card.get(ONLY_QUESTIONS):
            raise InputError(
                f"{folder} holds only the first questions, and no model yet, since no image had a label. Answer them "
                "with `everylabel review`, and fit again."
            )
        is_needed = {HIERARCHY: True, HEAD: not card.get(ONLY_QUESTIONS), BACKBONE: card.get("backbone")}
        for path in (folder / name for name in is_needed if is_needed[name]):
            if not path.is_file() or file_digest(path) != card.get("sha256", {}).get(path.name):
                raise InputError(f"{path} is missing, or changed since the fit. Copy the model again, or refit.")
    return card


@contextmanager
def unchanging(folder: Path) -> Iterator[None]:
    """Keeps every fit from replacing the model within the block, so that several of its files can be read."""
    is_ours = (folder / _INCOMING).exists() or _card(folder) is not None
    if is_ours and os.access(folder, os.W_OK):
        with _locked(folder):
            yield
    else:
        yield


def require_replaceable(folder: Path) -> None:
    """Passes a new or empty folder, or one of our models, unless writing there would cost the user a file."""
    try:
        require_writable(folder)
        if any(path.name not in CARRIED_OVER for path in folder.glob("[!.]*")):
            with unchanging(folder):
                if (card := _card(folder)) is None:
                    remedy = "Choose a new or empty folder for --out."
                    raise InputError(f"{folder} exists and is not an everylabel model. {remedy}")
                written = [*card.get("sha256", {}).values(), *read_receipt(folder / _RECEIPT)]
                require_unedited((folder / name for name in RESULTS), written, "fit")
    except InputError as error:
        needed = [name for name in CARRIED_OVER if (folder / name).is_file()]
        advice = f" A new folder starts afresh, unless you copy these into it: {', '.join(needed)}." if needed else ""
        raise InputError(f"{error}{advice}") from None


@contextmanager
def replacing(folder: Path, card: dict[str, Any]) -> Iterator[Path]:
    """Gives an empty folder for the files of the model that `card` describes, and for its results.

    If the block ends well, they replace those in `folder`. The user's own files there stay.
    """
    require_replaceable(folder)  # before the lock leaves a file there
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        for abandoned in folder.glob(".partial-*/"):  # by a fit that was killed
            shutil.rmtree(abandoned, ignore_errors=True)
        with atomic(folder / _INCOMING) as stage:
            stage.mkdir()
            yield stage
            _write_card(stage, card)
            require_replaceable(folder)
        _move_into_place(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Locks the folder. The system lifts the lock when its holder dies, and the holder may take it again."""
    with FileLock(folder.resolve() / _LOCK, is_singleton=True):
        _move_into_place(folder)
        yield


def _write_card(stage: Path, card: dict[str, Any]) -> None:
    files = sorted(stage.glob("[!.]*"))
    for path in files:
        flush_to_disk(path)
    digests = {path.name: file_digest(path) for path in files if path.name not in LASTING}
    in_card = {name: digests.pop(name) for name in _IN_CARD if name in digests}
    write_json(stage / CARD, {"format": FORMAT, "version": FORMAT_VERSION, **card, "sha256": in_card})
    write_receipt(stage / _RECEIPT, digests.values())


def _move_into_place(folder: Path) -> None:
    """Moves a new model's files in: the receipt first, the card last. It can be cut short and run again."""
    incoming = folder / _INCOMING
    if not incoming.exists():
        return
    try:
        if (incoming / _RECEIPT).exists():
            had_backbone = BACKBONE in (_card(folder) or {}).get("sha256", {})
            for name in (*RESULTS, BACKBONE) if had_backbone else RESULTS:
                if not (incoming / name).exists():
                    (folder / name).unlink(missing_ok=True)  # it would pass for part of the new model
            (incoming / _RECEIPT).replace(folder / _RECEIPT)
        for path in sorted(incoming.glob("[!.]*"), key=lambda path: path.name == CARD):
            path.replace(folder / path.name)
        shutil.rmtree(incoming)
    except PermissionError as error:  # Windows replaces no file that is open
        raise InputError(
            f"The new model is saved, but cannot be moved into {folder} ({error}). Close any program that has a file "
            "of that folder open. The next command that uses the model finishes the move."
        ) from None


def _card(folder: Path) -> dict[str, Any] | None:
    try:
        card = read_json(folder / CARD)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    if not (isinstance(card, dict) and card.get("format") == FORMAT):
        return None
    require_version(folder / CARD, card.get("version"), FORMAT_VERSION)
    if not isinstance(card.get("sha256", {}), dict):
        raise InputError(f"{folder / CARD} is damaged. Copy the model again, or fit into a new folder.")
    return card
