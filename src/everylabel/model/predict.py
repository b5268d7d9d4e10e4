"""The course of `everylabel predict`."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.file_names import list_images
from everylabel.common.files import atomic, read_json
from everylabel.common.messages import InputError, and_more, counted, log, progress
from everylabel.common.spreadsheet import csv_text
from everylabel.common.text import reading_as
from everylabel.features.cache import writable_cache
from everylabel.features.crops import crop_digests
from everylabel.features.image_set import FEATURES_FILE, ImageSet, feature_chunks, load_features
from everylabel.features.images import inspect_images
from everylabel.features.projection import Features
from everylabel.hierarchy.graph import Hierarchy, Indices, lineage, rank_of
from everylabel.inference.bursts import Bursts
from everylabel.model.fitted import Decision, Model
from everylabel.model.folder import CARD, unchanging
from everylabel.model.options import PredictOptions
from everylabel.survey.capture import CAPTURE, complete_capture, read_folders
from everylabel.survey.model_outputs import Box, main_boxes, read_boxes
from everylabel.survey.paths import find_files
from everylabel.survey.reading import stated_capture
from everylabel.survey.sources import Sources
from everylabel.survey.table import burst_numbers

_IMAGES_AT_ONCE, _CELLS_AT_ONCE = 1024, 2**22
_FIRST_COLUMNS = ("image", "prediction", "confidence")
_LAST_COLUMNS = ("rank", "lineage", "unfamiliarity")  # the first release ended before these
_HEADER = re.compile(
    rf"{','.join(_FIRST_COLUMNS)}(,leaf_\d+,probability_\d+)+,error(,{','.join(_LAST_COLUMNS)})?\n".encode()
)


@dataclass(frozen=True)
class NewImages:
    names: list[str]
    faults: list[str]  # empty for a readable image
    # The rest counts only the readable images.
    bursts: Indices  # frames of one burst have the same number
    features: Callable[[Indices], Features]  # reads some rows from the disk


def run_predict(folder: Path, inputs: Sequence[Path], out: Path | None, options: PredictOptions) -> None:
    """Writes each row as it comes, into the file `out` or to standard output."""
    if out:
        _require_replaceable(out)
    columns, rows, count = predict(folder, inputs, options)
    lines = (csv_text([row]) for row in chain([columns], rows))
    if out is None:
        sys.stdout.writelines(lines)
        return
    with atomic(out) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(lines)
    log.info("Predictions for %s are in %s", counted(count, "image"), out)


def predict(
    folder: Path,
    inputs: Sequence[Path] | NDArray[Any],
    options: PredictOptions,
    sequences: Mapping[Path, str] | None = None,
) -> tuple[list[str], Iterator[list[Any]], int]:
    """The columns, a row per image as it comes, and the number of readable images. A cell without a value is None.

    `inputs` are files and folders, or features. `sequences` names the bursts of photographs that no sheet lists.
    """
    with unchanging(folder):
        model, card = Model.read(folder), read_json(folder / CARD)
    if card.get("calibration_labels") == 0:
        log.warning("This model is not calibrated: its probabilities may be too high or too low.")
    if model.familiarity is None:
        log.warning("This model is too old or too small to know unfamiliar images: `unfamiliarity` is only its doubt.")
    if not isinstance(inputs, np.ndarray) and (missing := [path for path in inputs if not path.exists()]):
        raise InputError(f"{missing[0]} does not exist.")
    with reading_as(options.encoding):
        if model.extractor:
            images = _of_photographs(model, inputs, options.cache, sequences or {}, uses_boxes=bool(card.get("boxes")))
        else:
            images = _of_features(model, inputs)
    top = min(options.top, len(model.tree.leaves))
    answers = _answers(model, images, top, options.confidence)
    ranked = [f"{column}_{rank}" for rank in range(1, top + 1) for column in ("leaf", "probability")]
    rows = (
        [name, *[None] * (2 + 2 * top), f"The file {fault}.", None, None, None] if fault else [name, *next(answers)]
        for name, fault in zip(images.names, images.faults, strict=True)
    )
    return [*_FIRST_COLUMNS, *ranked, "error", *_LAST_COLUMNS], rows, images.faults.count("")


def _require_replaceable(out: Path) -> None:
    if not out.exists():
        return
    if out.is_file():
        with out.open("rb") as stream:
            header = stream.readline(2**24)
            if not header or _HEADER.fullmatch(header):  # a column that the user has added makes the file theirs
                return
    raise InputError(f"{out} exists and is not a file of predictions as they were written. Choose another --out.")


def _answers(model: Model, images: NewImages, top: int, confidence: float) -> Iterator[tuple[Any, ...]]:
    """For each readable image, all cells but its name. Only a chunk of the features is ever in memory."""
    tree, bursts, count = model.tree, Bursts(images.bursts), len(images.bursts)
    node_ids, leaf_ids = np.array(tree.nodes, object), np.array(tree.leaves, object)
    standing = lru_cache(maxsize=None)(lambda node: (rank_of(tree, node), lineage(tree, node)))
    if bursts.has_several_frames:
        log.info("The %d images form %s, whose frames support each other.", count, counted(len(bursts), "burst"))

    def cells(decision: Decision) -> Iterator[tuple[Any, ...]]:
        probabilities, rows = decision.probabilities, np.arange(len(decision.nodes))
        columns = [node_ids[decision.nodes], decision.confidence.round(4).tolist()]
        for _ in range(top):
            best = probabilities.argmax(axis=1)
            columns += [leaf_ids[best], probabilities[rows, best].astype(float).round(4).tolist()]
            probabilities[rows, best] = -1
        columns += [[None] * len(rows), *zip(*map(standing, decision.nodes.tolist()), strict=True)]
        return zip(*columns, decision.unfamiliarity.astype(float).round(4).tolist(), strict=True)

    at_once = min(_IMAGES_AT_ONCE, 1 + _CELLS_AT_ONCE // len(tree.leaves))
    with progress(None, "Predicting", total=count, unit=" images") as bar:
        for start in range(0, count, at_once):
            rows = np.arange(start, min(count, start + at_once))
            whole_bursts = np.concatenate([rows, bursts.other_frames(rows)])
            projected = model.projection(images.features(whole_bursts))
            decision = model.decide(projected, confidence, bursts.of_image[whole_bursts])
            bar.update(len(rows))
            yield from islice(cells(decision), len(rows))


def _of_photographs(
    model: Model,
    inputs: Sequence[Path] | NDArray[Any],
    cache: Path | None,
    sequences: Mapping[Path, str],
    *,
    uses_boxes: bool,
) -> NewImages:
    """Brings the features of all readable files among the `inputs`, or in them, into the cache."""
    assert model.extractor
    if isinstance(inputs, np.ndarray) or any(path.suffix.lower() == ".npy" for path in inputs):
        raise InputError("The model was fitted on photographs, and cannot take features. Give photographs.")
    files = list(dict.fromkeys(file for path in inputs for file in _photographs_at(path)))
    folders = [path for path in inputs if path.is_dir()]
    names = [os.fsencode(file).decode(errors="backslashreplace") for file in files]
    boxes = _boxes(files, folders, uses_boxes)
    digests, faults = inspect_images(files, "hash")
    digests = crop_digests(files, digests, boxes)
    readable = list(compress(files, digests)), list(filter(None, digests))
    store = model.extractor.store(*readable, writable_cache(cache), boxes=boxes, skip_unreadable=True)
    failed = [row for row, digest in enumerate(digests) if digest and digest not in store]
    for row, fault in zip(failed, inspect_images([files[row] for row in failed])[1], strict=True):
        faults[row] = fault or "could not be read during this run"
    _report_faults(names, faults)

    is_readable = [not fault for fault in faults]
    files, digests = list(compress(files, is_readable)), list(compress(digests, is_readable))
    bursts = _bursts_of_files(model.tree, files, folders, sequences) if model.uses_bursts else np.arange(len(files))
    return NewImages(names, faults, bursts, lambda rows: store.read([digests[row] for row in rows]))


def _photographs_at(path: Path) -> list[Path]:
    found = [path / name for name in list_images(path)] if path.is_dir() else [path]
    if not found:
        raise InputError(f"{path} holds no images, such as .jpg or .png files, at any depth.")
    return found


def _boxes(files: list[Path], folders: list[Path], uses_boxes: bool) -> dict[Path, Box]:
    """The main boxes in each folder's boxes.csv, for a model that was fitted on boxes."""
    boxes: dict[Path, Box] = {}
    for folder in folders:
        if uses_boxes:
            names = [file.relative_to(folder).as_posix() for file in files if file.is_relative_to(folder)]
            images = ImageSet(folder, names)
            boxes |= main_boxes(read_boxes(Sources(folder), images, names), images)
        elif path := Sources(folder).path("boxes"):
            log.warning("The model was fitted on whole photographs, so %s is not used.", path)
    if uses_boxes and not boxes:
        log.warning(
            "warning: The model was fitted on boxes, and these photographs have none. It will take many animals for "
            "empty frames. Run the detector on them, and give a folder with its boxes.csv."
        )
    return boxes


def _report_faults(names: list[str], faults: list[str]) -> None:
    if broken := [row for row, fault in enumerate(faults) if fault]:
        first = f"{names[broken[0]]} {faults[broken[0]]}.{and_more(len(broken), 'such file')}"
        if len(broken) == len(names):
            raise InputError(f"{first} Give JPEG, PNG, TIFF, HEIC or WebP images.")
        log.warning("%s The column `error` marks each.", first)


def _bursts_of_files(tree: Hierarchy, files: list[Path], folders: list[Path], given: Mapping[Path, str]) -> Indices:
    stated: dict[Path, tuple[str, str, str]] = {}
    for folder in folders:
        for file, group, sequence, time in stated_capture(folder).itertuples():
            # Two folders may name their cameras and bursts alike.
            stated[folder / file] = group and f"{folder}/{group}", sequence and f"{folder}/{sequence}", time
    stated |= {file: ("", sequence, "") for file, sequence in given.items()}
    rows = pd.DataFrame([stated.get(file, ("", "", "")) for file in files], columns=CAPTURE, dtype=object)
    return _bursts(tree, ImageSet(Path(), [file.as_posix() for file in files]), rows)


def _bursts(tree: Hierarchy, images: ImageSet, stated: pd.DataFrame) -> Indices:
    """The number of each image's burst, from 0. An image that stands alone is a burst of its own."""
    capture = complete_capture(images, stated, read_folders(images.names, tree).camera, with_exif=True)
    if not (capture.time.any() or capture.sequence.any()):
        log.info("The model knows bursts, but no image has a time or a sequence. So each is judged on its own.")
    return pd.factorize(burst_numbers(capture))[0]


def _of_features(model: Model, inputs: Sequence[Path] | NDArray[Any]) -> NewImages:
    """The rows of an array or a file, named by their numbers from 0, or by the images that a table lists for them."""
    source: Path | NDArray[Any]
    if isinstance(inputs, np.ndarray):
        source, name, folder = inputs, "`images`", None
    else:
        folder = inputs[0] if inputs[0].is_dir() else None
        source = folder / FEATURES_FILE if folder else inputs[0]
        name = source.name
        if len(inputs) > 1 or source.suffix.lower() != ".npy" or not source.is_file():
            raise InputError(
                f"The model was fitted on {FEATURES_FILE}, so it takes one .npy file of features made the same way. "
                "For a model of photographs, fit with --backbone."
            )
    sources = Sources(folder)
    typed = (sources.images_csv if len(sources.images_csv) else sources.sheet("labels", ["image"])).image
    count = sum(map(len, feature_chunks(source)))  # which also checks every number
    names = typed.tolist() or list(map(str, range(count)))
    if len(names) != count:
        raise InputError(f"{name} has {count} rows and {typed.index.name} has {len(names)}. They must match.")
    width, wanted = load_features(source).shape[1], len(model.projection.mean)
    if width != wanted:
        raise InputError(f"{name} has {width} columns, and the model was fitted on {wanted}. They must match.")
    bursts = np.arange(count)
    if folder and len(typed) and model.uses_bursts:
        files = find_files(folder, names)
        stated = stated_capture(folder).reindex(files, fill_value="").reset_index(drop=True)
        bursts = _bursts(model.tree, ImageSet(folder, files, list(range(count))), stated)
    # A file is mapped anew each time, so that the pages that have been read do not pile up in memory.
    return NewImages(names, [""] * count, bursts, lambda rows: load_features(source)[rows])
