"""The JSON that SpeciesNet writes: with classes per image or, from its format 20261015, per detection."""

from pathlib import Path
from typing import Any

from everylabel.common.text import read_users_json
from everylabel.datasets.file_names import slashed
from everylabel.exchange.detections import FAILED, from_detections
from everylabel.exchange.labels import Export, Label
from everylabel.exchange.tools.wildlife_insights import lineage_of

TITLE = "SpeciesNet"
_FIELDS = 7  # of a class: an id, the class, order, family, genus and species, and the common name
_DETECTED = ("blank", "human", "vehicle")
_CATEGORIES = {"1": "animal", "2": "human", "3": "vehicle"}


def has_json(value: Any) -> bool:
    first = next(iter(value.get("predictions") or ()), None) if isinstance(value, dict) else None
    return isinstance(first, dict) and "filepath" in first


def read(files: list[Path], question: str | None) -> Export:
    labels = []
    for file in files:
        for number, entry in enumerate(read_users_json(file)["predictions"], start=1):
            image = Label(f"{file.name}, image {number}", slashed(entry["filepath"]), entry["filepath"], source=TITLE)
            labels += _suggestions(image, entry)
    return Export(f"predictions for {len({label.key for label in labels}):,} images", labels)


def is_class(text: str) -> bool:
    return text.count(";") == _FIELDS - 1 and text.partition(";")[0].count("-") == 4


def with_class(image: Label, text: str) -> Label:
    """`text` is like "<id>;mammalia;carnivora;canidae;vulpes;vulpes;red fox"."""
    _, *higher, epithet, common_name = text.split(";") if text.count(";") == _FIELDS - 1 else [""] * 6 + [text]
    lineage = lineage_of("", common_name, *(name.capitalize() for name in higher), epithet)
    return image._replace(lineage=lineage, common_name=common_name if lineage else "")


def _suggestions(image: Label, entry: dict[str, Any]) -> list[Label]:
    """The classifier's top classes, unless the detector has overruled them with blank, human or vehicle."""
    detections = entry.get("detections")
    boxes = (box for box in detections or () if box.keys() & {"raw_classifications", "processed_classification"})
    box: dict[str, Any] = next(boxes, {})  # the most confident comes first
    raw = entry.get("classifications") or box.get("raw_classifications") or {}
    final = box.get("processed_classification") or {
        "class": entry.get("prediction"),
        "score": entry.get("prediction_score"),
    }
    scores = dict(zip(raw.get("classes", ()), raw.get("scores", ()), strict=False))
    decision = final["class"] or ""
    is_overruled = decision.rpartition(";")[2] in _DETECTED and decision != next(iter(scores), None)
    if decision and (is_overruled or not scores):
        scores = {decision: final["score"]}
    if scores:
        return [with_class(image, text).by_model(TITLE, score) for text, score in scores.items()]
    if detections is None:
        return [image._replace(left_out=FAILED)]
    return [from_detections(image, detections, _CATEGORIES)]
