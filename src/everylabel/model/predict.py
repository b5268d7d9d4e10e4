"""The course of `everylabel predict`."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from everylabel.common.files import atomic
from everylabel.common.messages import InputError, counted, log, progress
from everylabel.common.spreadsheet import csv_text
from everylabel.hierarchy.graph import lineage, rank_of
from everylabel.inference.bursts import Bursts
from everylabel.model.fitted import Decision, Model
from everylabel.model.folder import read_card
from everylabel.model.new_images import NewImages, of_features, of_photographs

_IMAGES_AT_ONCE, _CELLS_AT_ONCE = 1024, 2**22
_FIRST_COLUMNS = ("image", "prediction", "confidence")
_LAST_COLUMNS = ("rank", "lineage", "unfamiliarity")  # the first release ended before these
_HEADER = re.compile(
    rf"{','.join(_FIRST_COLUMNS)}(,leaf_\d+,probability_\d+)+,error(,{','.join(_LAST_COLUMNS)})?\n".encode()
)


def run_predict(
    folder: Path, inputs: Sequence[Path], out: Path | None, *, top: int, confidence: float, cache: Path | None = None
) -> None:
    if out:
        _require_replaceable(out)
    columns, rows = predict(folder, inputs, top=top, confidence=confidence, cache=cache)
    count = 0
    with _output(out) as stream:
        stream.write(csv_text([columns]))
        for row in rows:
            stream.write(csv_text([row]))
            count += row[1] is not None
    if out:
        log.info("Predictions for %d images are in %s", count, out)


def predict(
    folder: Path,
    inputs: Sequence[Path] | NDArray[Any],
    *,
    top: int,
    confidence: float,
    cache: Path | None = None,
    sequences: Mapping[Path, str] | None = None,
) -> tuple[list[str], Iterator[list[Any]]]:
    """The columns, and a row per image as it comes. A cell without a value is None.

    `inputs` are files and folders, or features. `cache` is the folder that keeps features of photographs.
    `sequences` names the bursts of photographs that no sheet lists.
    """
    card, model = read_card(folder), Model.read(folder)
    if card.get("calibration_labels") == 0:
        log.warning("This model is not calibrated: its probabilities may be too high or too low.")
    if model.familiarity is None:
        log.warning("This model is too old or too small to know unfamiliar images: `unfamiliarity` is only its doubt.")
    if isinstance(inputs, np.ndarray):
        if model.extractor:
            raise InputError("The model was fitted on photographs, and cannot take features. Give photographs.")
        images = of_features(model, inputs)
    elif missing := [path for path in inputs if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist.")
    elif model.extractor:
        images = of_photographs(model, inputs, cache, sequences or {}, uses_boxes=bool(card.get("boxes")))
    else:
        images = of_features(model, inputs)
    top = min(top, len(model.tree.leaves))
    answers = _answers(model, images, top, confidence)
    ranked = [f"{column}_{rank}" for rank in range(1, top + 1) for column in ("leaf", "probability")]
    rows = (
        [name, *[None] * (2 + 2 * top), f"The file {fault}.", None, None, None] if fault else [name, *next(answers)]
        for name, fault in zip(images.names, images.faults, strict=True)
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
