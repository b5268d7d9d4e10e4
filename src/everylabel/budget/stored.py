"""The benchmark's files under results/<study>/budget/<dataset>/. Metrics come from exactly what is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.table import Annotations, Indices
from everylabel.training.predictions import read_arrays, write_arrays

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
    write_arrays(path, {"version": FORMAT_VERSION, "runs": [run.facts for run in runs]}, arrays)


def read_runs(path: Path) -> list[BudgetRun]:
    header, arrays = read_arrays(path, FORMAT_VERSION)
    return [
        BudgetRun(facts, {key.partition("/")[2]: array for key, array in arrays.items() if key.startswith(f"{index}/")})
        for index, facts in enumerate(header["runs"])
    ]


def write_votes(path: Path, votes: Annotations, folds: Indices) -> None:
    columns = {"image": votes.image, "label": votes.label, "annotator": votes.annotator, "folds": folds}
    arrays = {key: own.astype(np.min_scalar_type(own.max())) for key, own in columns.items() if own is not None}
    header = {"version": FORMAT_VERSION, "classes": votes.classes, "annotators": len(votes.annotators)}
    write_arrays(path, header, arrays)


def read_votes(path: Path) -> tuple[Annotations, Indices]:
    """The votes, and each image's fold. Annotators' names are not stored."""
    header, stored = read_arrays(path, FORMAT_VERSION)
    arrays = {key: array.astype(np.int64) for key, array in stored.items()}
    folds, names = arrays["folds"], [str(number) for number in range(header["annotators"])]
    votes = Annotations(len(folds), header["classes"], arrays["image"], arrays["label"], arrays.get("annotator"), names)
    return votes, folds
