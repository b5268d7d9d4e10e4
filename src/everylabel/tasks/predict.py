"""The course of `everylabel predict`."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from everylabel.common.errors import InputError, and_more
from everylabel.common.files import atomic
from everylabel.common.log import log
from everylabel.common.progress import progress
from everylabel.common.spreadsheet import csv_text, find_sheet, read_sheet
from everylabel.datasets.file_names import image_files
from everylabel.datasets.images import inspect_images
from everylabel.datasets.prepared import FEATURES_FILE, feature_chunks, load_features
from everylabel.features.cache import BATCH
from everylabel.features.projection import Features
from everylabel.hierarchy.masses import most_precise, node_masses
from everylabel.model.folder import read_card

if TYPE_CHECKING:
    from everylabel.model.fitted import Model

_FIRST_COLUMNS = ("image", "prediction", "confidence")
_HEADER = re.compile(",".join(_FIRST_COLUMNS).encode() + rb"(,leaf_\d+,probability_\d+)+,error\n")


def run_predict(folder: Path, inputs: Sequence[Path], out: Path | None, *, top: int, confidence: float) -> None:
    takes_photographs = bool(read_card(folder).get("backbone"))
    if missing := [path for path in inputs if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist.")
    if out:
        _require_replaceable(out)
    files = _photographs(inputs) if takes_photographs else [_feature_file(inputs)]
    names, faults = _checked(files) if takes_photographs else _row_names(files[0], is_table=inputs[0].is_dir())

    from everylabel.model.fitted import Model

    model = Model.read(folder)
    if model.temperature is None:
        log.warning("This model is not calibrated: its probabilities may be too high or too low.")
    top = min(top, len(model.method.tree.leaves))
    chunks = _features(model, [file for file, fault in zip(files, faults, strict=False) if not fault])
    answers = (row for chunk in chunks for row in _answers(model, chunk, top, confidence))
    ranked = [f"{column}_{rank}" for rank in range(1, top + 1) for column in ("leaf", "probability")]
    with _output(out) as stream:
        pending: list[Sequence[Any]] = [[*_FIRST_COLUMNS, *ranked, "error"]]
        for name, fault in zip(names, faults, strict=True):
            pending.append([name, *[""] * (2 + 2 * top), f"The file {fault}."] if fault else [name, *next(answers), ""])
            if len(pending) == BATCH:
                stream.write(csv_text(pending))
                pending.clear()
        stream.write(csv_text(pending))
    if out:
        log.info("Predictions for %d images are in %s", faults.count(""), out)


def _require_replaceable(out: Path) -> None:
    if not out.exists():
        return
    if out.is_file():
        with out.open("rb") as stream:
            header = stream.readline(2**24)
            if not header or _HEADER.fullmatch(header):  # a column that the user has added makes the file theirs
                return
    raise InputError(f"{out} exists and is not a file of predictions as they were written. Choose another --out.")


@contextmanager
def _output(out: Path | None) -> Iterator[IO[str]]:
    if out is None:
        yield sys.stdout
        return
    with atomic(out) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
        yield stream


def _photographs(inputs: Sequence[Path]) -> list[Path]:
    files: list[Path] = []
    for path in inputs:
        if path.suffix.lower() == ".npy":
            raise InputError(f"The model was fitted on photographs, and cannot take {path.name}. Give photographs.")
        found = [path / name for name in image_files(path)] if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path} holds no images, such as .jpg or .png files, at any depth.")
        files += found
    return list(dict.fromkeys(files))


def _checked(files: list[Path]) -> tuple[list[str], list[str]]:
    names = [os.fsencode(file).decode(errors="backslashreplace") for file in files]
    _, faults = inspect_images(files)
    if broken := [row for row, fault in enumerate(faults) if fault]:
        first = f"{names[broken[0]]} {faults[broken[0]]}.{and_more(len(broken), 'such file')}"
        if len(broken) == len(files):
            raise InputError(f"{first} Give JPEG, PNG, TIFF or WebP images.")
        log.warning("%s The column `error` marks each.", first)
    return names, faults


def _feature_file(inputs: Sequence[Path]) -> Path:
    path = inputs[0] / FEATURES_FILE if inputs[0].is_dir() else inputs[0]
    if len(inputs) > 1 or path.suffix.lower() != ".npy" or not path.is_file():
        raise InputError(
            f"The model was fitted on {FEATURES_FILE}, so it takes one .npy file of features made the same way. "
            "For a model of photographs, fit with --backbone."
        )
    return path


def _row_names(file: Path, *, is_table: bool) -> tuple[list[str], list[str]]:
    """Row numbers from 0, or the images that a table's sheet lists for them."""
    count = sum(map(len, feature_chunks(file)))
    sheet = find_sheet(file.parent, "labels") if is_table else None
    names = read_sheet(sheet, ["image"]).image.tolist() if sheet else list(map(str, range(count)))
    if sheet and len(names) != count:
        raise InputError(f"{file.name} has {count} rows and {sheet.name} has {len(names)}. They must match.")
    return names, [""] * count


def _features(model: "Model", files: list[Path]) -> Iterator[Features]:
    if extractor := model.extractor:
        from everylabel.features.extraction import extract_features

        batches = (files[start : start + BATCH] for start in range(0, len(files), BATCH))
        return (extract_features(batch, extractor.training, extractor.weights) for batch in batches)
    width, wanted = load_features(files[0]).shape[1], len(model.projection.mean)
    if width != wanted:
        raise InputError(f"{files[0].name} has {width} columns, and the model was fitted on {wanted}. They must match.")
    return iter(progress(feature_chunks(files[0]), "Predicting", unit=" chunks"))


def _answers(model: "Model", features: Features, top: int, confidence: float) -> Iterator[tuple[Any, ...]]:
    """Per image: the chosen node, its probability, and each top leaf with its probability."""
    tree = model.method.tree
    node_ids, leaf_ids = np.array(tree.nodes, object), np.array(tree.leaves, object)
    for probabilities in model.probabilities(model.projection(features)):
        nodes, reached = most_precise(tree, node_masses(tree, probabilities), confidence)
        columns, rows = [node_ids[nodes], reached.round(4).tolist()], np.arange(len(nodes))
        for _ in range(top):
            best = probabilities.argmax(axis=1)
            columns += [leaf_ids[best], probabilities[rows, best].astype(float).round(4).tolist()]
            probabilities[rows, best] = -1
        yield from zip(*columns, strict=True)
