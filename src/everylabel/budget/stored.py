"""The benchmark's files under results/<study>/budget/<dataset>/. Metrics come from exactly what is stored."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.table import Annotations, Indices
from everylabel.common.errors import InputError
from everylabel.common.files import atomic, require_version

FORMAT_VERSION = 1
STORED = np.float16  # three digits, down to where KL clips

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class BudgetRun:
    """Delivered labels, or the fixed model's predictions for the test images."""

    facts: dict[str, Any]
    arrays: Arrays


def write_runs(path: Path, runs: Sequence[BudgetRun]) -> None:
    arrays = {f"{index}/{key}": array for index, run in enumerate(runs) for key, array in run.arrays.items()}
    _write(path, {"runs": [run.facts for run in runs]}, arrays)


def read_runs(path: Path) -> list[BudgetRun]:
    header, arrays = _read(path)
    return [
        BudgetRun(facts, {key.partition("/")[2]: array for key, array in arrays.items() if key.startswith(f"{index}/")})
        for index, facts in enumerate(header["runs"])
    ]


def write_votes(path: Path, votes: Annotations, folds: Indices) -> None:
    columns = {"image": votes.image, "label": votes.label, "annotator": votes.annotator, "folds": folds}
    arrays = {key: own.astype(np.min_scalar_type(own.max())) for key, own in columns.items() if own is not None}
    _write(path, {"classes": votes.classes, "annotators": len(votes.annotators)}, arrays)


def read_votes(path: Path) -> tuple[Annotations, Indices]:
    """The votes, and each image's fold. Annotators' names are not stored."""
    header, stored = _read(path)
    arrays = {key: array.astype(np.int64) for key, array in stored.items()}
    folds, names = arrays["folds"], [str(number) for number in range(header["annotators"])]
    return Annotations(
        len(folds), header["classes"], arrays["image"], arrays["label"], arrays.get("annotator"), names
    ), folds


def _write(path: Path, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    with atomic(path) as partial:
        np.savez_compressed(partial, header=json.dumps({"version": FORMAT_VERSION, **header}), **arrays)


def _read(path: Path) -> tuple[dict[str, Any], Arrays]:
    try:
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        header = json.loads(str(arrays.pop("header")))
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error):
        raise InputError(f"{path} is not a file of the budget benchmark, or is damaged.") from None
    require_version(path, header.get("version"), FORMAT_VERSION)
    return header, arrays
