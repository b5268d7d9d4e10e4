"""The course of `everylabel predict`."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from everylabel.common.errors import InputError, and_more
from everylabel.common.files import atomic
from everylabel.common.log import log
from everylabel.common.progress import progress
from everylabel.common.spreadsheet import csv_text, find_sheet, read_sheet
from everylabel.datasets.file_names import image_files
from everylabel.datasets.formats.table import images_listing
from everylabel.datasets.images import inspect_images
from everylabel.datasets.prepared import FEATURES_FILE, feature_chunks, load_features
from everylabel.features.cache import BATCH
from everylabel.features.projection import Features
from everylabel.model.folder import read_card
from everylabel.model.taxa import lineage, rank_of

if TYPE_CHECKING:
    from everylabel.model.fitted import Model

_FIRST_COLUMNS = ("image", "prediction", "confidence")
_LAST_COLUMNS = ("rank", "lineage", "unfamiliarity")  # the first release ended before these
_HEADER = re.compile(
    rf"{','.join(_FIRST_COLUMNS)}(,leaf_\d+,probability_\d+)+,error(,{','.join(_LAST_COLUMNS)})?\n".encode()
)


def run_predict(folder: Path, inputs: Sequence[Path], out: Path | None, *, top: int, confidence: float) -> None:
    if out:
        _require_replaceable(out)
    columns, rows = predict(folder, inputs, top=top, confidence=confidence)
    count = 0
    with _output(out) as stream:
        stream.write(csv_text([columns]))
        for row in rows:
            stream.write(csv_text([row]))
            count += row[1] is not None
    if out:
        log.info("Predictions for %d images are in %s", count, out)


def predict(
    folder: Path, inputs: Sequence[Path], *, top: int, confidence: float
) -> tuple[list[str], Iterator[list[Any]]]:
    """The columns, and a row per image as it comes. A cell without a value is None."""
    takes_photographs = bool(read_card(folder).get("backbone"))
    if missing := [path for path in inputs if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist.")
    files = _photographs(inputs) if takes_photographs else [_feature_file(inputs)]
    names, faults = _checked(files) if takes_photographs else _row_names(files[0], is_table=inputs[0].is_dir())

    from everylabel.model.fitted import Model

    model = Model.read(folder)
    if model.temperature is None:
        log.warning("This model is not calibrated: its probabilities may be too high or too low.")
    if model.familiarity is None:
        log.warning("This model is too old or too small to know unfamiliar images: `unfamiliarity` is only its doubt.")
    top = min(top, len(model.method.tree.leaves))
    chunks = _features(model, [file for file, fault in zip(files, faults, strict=False) if not fault])
    answers = _answers(model, chunks, top, confidence)
    ranked = [f"{column}_{rank}" for rank in range(1, top + 1) for column in ("leaf", "probability")]
    rows = (
        [name, *[None] * (2 + 2 * top), f"The file {fault}.", None, None, None] if fault else [name, *next(answers)]
        for name, fault in zip(names, faults, strict=True)
    )
    return [*_FIRST_COLUMNS, *ranked, "error", *_LAST_COLUMNS], rows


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
    sheet = (images_listing(file.parent) or find_sheet(file.parent, "labels")) if is_table else None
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


def _answers(model: "Model", chunks: Iterable[Features], top: int, confidence: float) -> Iterator[tuple[Any, ...]]:
    """Per image, all cells but its name."""
    tree = model.method.tree
    node_ids, leaf_ids = np.array(tree.nodes, object), np.array(tree.leaves, object)
    standing = cache(lambda node: (rank_of(tree, node), lineage(tree, node)))
    for decision in (own for features in chunks for own in model.decide(model.projection(features), confidence)):
        probabilities, rows = decision.probabilities, np.arange(len(decision.nodes))
        columns = [node_ids[decision.nodes], decision.confidence.round(4).tolist()]
        for _ in range(top):
            best = probabilities.argmax(axis=1)
            columns += [leaf_ids[best], probabilities[rows, best].astype(float).round(4).tolist()]
            probabilities[rows, best] = -1
        columns += [[None] * len(rows), *zip(*map(standing, decision.nodes.tolist()), strict=True)]
        yield from zip(*columns, decision.unfamiliarity.astype(float).round(4).tolist(), strict=True)
