"""The JSON that SpeciesNet writes: with classes per image or, from its format 20261015, per detection."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from everylabel.exchange.boxes import FAILED, as_detected
from everylabel.exchange.labels import Export, Files, Label, from_all_folders, image_label, model_output
from everylabel.exchange.taxa import FIVE_RANKS, by_five_ranks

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
    ruled_out = {
        (_region(entry), next(iter(answer.scores), ""))
        for document in files.values()
        for entry in document["predictions"]
        for answer in _answers(entry)
        if answer.is_geofenced
    }
    labels = {
        file: [
            label
            for number, entry in enumerate(document["predictions"], start=1)
            for label in _suggestions(f"{file.name}, image {number}", entry, ruled_out)
        ]
        for file, document in files.items()
    }
    return model_output(from_all_folders(labels), originals=files)


def detections_of(document: dict[str, Any]) -> Iterator[Entry]:
    """The images that the detector has seen, as MegaDetector's format has them. Its categories have the same ids."""
    for entry in document["predictions"]:
        boxes = [{field: box[field] for field in ("category", "conf", "bbox")} for box in entry.get("detections") or ()]
        if entry.get("failures") and entry.get("detections") is None:
            yield {"file": entry["filepath"], "detections": None, "failure": ", ".join(entry["failures"])}
        else:
            yield {"file": entry["filepath"], "detections": boxes}


def _region(entry: Entry) -> tuple[str, str]:
    return entry.get("country") or "", entry.get("admin1_region") or ""


def _answers(entry: Entry) -> Iterator[_Answer]:
    """The answers for an image. That of the most confident box comes first."""
    of_image = {
        "class": entry.get("prediction"),
        "score": entry.get("prediction_score"),
        "source": entry.get("prediction_source"),
    }
    boxes = [
        box for box in entry.get("detections") or () if box.keys() & {"raw_classifications", "processed_classification"}
    ]
    for box in boxes or [{}]:
        raw = entry.get("classifications") or box.get("raw_classifications") or {}
        final = box.get("processed_classification") or of_image
        scores = dict(zip(raw.get("classes", ()), raw.get("scores", ()), strict=False))
        decision: dict[str, Any] = {final["class"]: final["score"]} if final["class"] else {}
        yield _Answer(scores, decision, "geofence" in (final.get("source") or ""))


def _suggestions(place: str, entry: Entry, ruled_out: set[tuple[tuple[str, str], str]]) -> list[Label]:
    """The classifier's top classes, unless the detector or the geofence has overruled the first of them."""
    image, (scores, final, _) = image_label(place, entry["filepath"], source=TITLE), next(_answers(entry))
    image = as_detected(image, entry.get("detections") or [], _CATEGORIES)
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
