"""The JSON that SpeciesNet writes: with classes per image or, from its format 20261015, per detection."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from everylabel.exchange.labels import Export, Files, Label, from_all_folders
from everylabel.exchange.taxa import FIVE_RANKS, by_five_ranks
from everylabel.exchange.tools.megadetector import FAILED, as_detected, known_boxes

TITLE = "SpeciesNet"
GOES_BACK_AS = "megadetector"
_DETECTED = ("blank", "human", "vehicle")
_CATEGORIES = {"1": "animal", "2": "human", "3": "vehicle"}

Entry = dict[str, Any]


class _Answer(NamedTuple):
    """What SpeciesNet says of a box or a whole image."""

    scores: dict[str, float]  # the classifier's, the highest first
    final: dict[str, float]  # one class, once the detector and the geofence have had their say; or none
    is_geofenced: bool  # the classifier's first class does not occur in this region


def has_json(value: Any) -> bool:
    entries = value.get("predictions") if isinstance(value, dict) else None
    return isinstance(entries, list) and any(isinstance(first, dict) and "filepath" in first for first in entries[:1])


def read(files: Files, question: str | None) -> Export:
    entries = (entry for document in files.values() for entry in document["predictions"])
    answers = ((_region(entry), answer) for entry in entries for answer in _answers(entry))
    ruled_out = {(region, next(iter(answer.scores), "")) for region, answer in answers if answer.is_geofenced}
    labels: dict[Path, list[Label]] = {file: [] for file in files}
    for file, document in files.items():
        for number, entry in enumerate(document["predictions"], start=1):
            labels[file] += _suggestions(f"{file.name}, image {number}", entry, ruled_out)
    return Export.of_model(from_all_folders(labels), originals=files)


def _region(entry: Entry) -> tuple[str, str]:
    return entry.get("country") or "", entry.get("admin1_region") or ""


def _answers(entry: Entry) -> Iterator[_Answer]:
    """The answers for an image. That of the most confident box comes first."""
    of_image = {"class": entry.get("prediction"), "score": entry.get("prediction_score")}
    of_image["source"] = entry.get("prediction_source")
    boxes = entry.get("detections") or ()
    for box in [box for box in boxes if box.keys() & {"raw_classifications", "processed_classification"}] or [{}]:
        raw = entry.get("classifications") or box.get("raw_classifications") or {}
        final = box.get("processed_classification") or of_image
        scores = dict(zip(raw.get("classes", ()), raw.get("scores", ()), strict=False))
        decision: dict[str, Any] = {final["class"]: final["score"]} if final["class"] else {}
        yield _Answer(scores, decision, "geofence" in (final.get("source") or ""))


def _suggestions(place: str, entry: Entry, ruled_out: set[tuple[tuple[str, str], str]]) -> list[Label]:
    """The classifier's top classes, unless the detector or the geofence has overruled the first of them."""
    image, (scores, final, _) = Label.of_file(place, entry["filepath"], source=TITLE), next(_answers(entry))
    image = as_detected(image, known_boxes(entry, _CATEGORIES), _CATEGORIES)
    allowed = {text: score for text, score in scores.items() if (_region(entry), text) not in ruled_out}
    first = next(iter(scores), None)
    is_overruled = first not in allowed or any(text.rpartition(";")[2] in _DETECTED and text != first for text in final)
    if said := final if final and is_overruled else allowed:
        return [_with_class(image, text).by_model(TITLE, score) for text, score in said.items()]
    return [image._replace(left_out=FAILED) if entry.get("detections") is None else image]


def _with_class(image: Label, text: str) -> Label:
    """The image with a class whose `text` is like "<id>;mammalia;carnivora;canidae;vulpes;vulpes;red fox"."""
    *fields, common_name = text.split(";")
    names = fields[1:] if len(fields) == 1 + len(FIVE_RANKS) else [""] * len(FIVE_RANKS)
    lineage = by_five_ranks(common_name, *names)
    return image._replace(lineage=lineage, common_name=common_name if lineage else "")
