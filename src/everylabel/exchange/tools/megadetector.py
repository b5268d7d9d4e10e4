"""MegaDetector's output format, in which AddaxAI and many classifiers also write their results."""

from collections import defaultdict
from itertools import takewhile
from pathlib import Path
from typing import Any

from everylabel.common.spreadsheet import name_key
from everylabel.common.text import read_users_json
from everylabel.datasets.file_names import slashed
from everylabel.exchange.detections import FAILED, USUAL_THRESHOLD, Box, from_detections, main_box
from everylabel.exchange.labels import NO_IMAGE, TOP, Export, Files, Label, from_all_folders, image_label, model_output
from everylabel.exchange.results import Results, Written, json_text
from everylabel.exchange.taxa import (
    ANIMAL,
    BLANK,
    FIVE_RANKS,
    HUMAN,
    NO_RESULT,
    VEHICLE,
    by_five_ranks,
    by_name_alone,
)
from everylabel.exchange.tools import speciesnet
from everylabel.hierarchy.lineages import Lineage
from everylabel.survey.suggestions import OWN_SOURCE

TITLE = "MegaDetector"

# These name an image by the path under which Timelapse knows it.
TOOLS_WITH_OWN_PATHS = (TITLE, speciesnet.TITLE, "Timelapse")
FILE = "results.json"
_FORMAT_VERSION = "1.6"
_CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}
_WHOLE_IMAGE = [0.0, 0.0, 1.0, 1.0]

Document = dict[str, Any]
_Class = tuple[Lineage, str]  # with another name for it


def has_json(value: Any) -> bool:
    return isinstance(value, dict) and {"images", "detection_categories"} <= value.keys()


def read(files: Files, question: str | None) -> Export:
    labels: dict[Path, list[Label]] = {file: [] for file in files}
    for file, document in files.items():
        info = document.get("info") or {}
        source, classes = str(info.get("classifier") or info.get("detector") or TITLE), _classes(document)
        for number, entry in enumerate(document["images"], start=1):
            image = image_label(f"{file.name}, image {number}", entry["file"], source=source)
            labels[file] += _suggestions(image, entry, document, classes)
    return model_output(from_all_folders(labels), originals=files)


def threshold_of(results: dict[str, Any]) -> float:
    advice = (results.get("info") or {}).get("detector_metadata") or {}
    return advice.get("typical_detection_threshold", USUAL_THRESHOLD)


def known_boxes(entry: dict[str, Any], results: dict[str, Any]) -> list[Box]:
    """By the format's rules, a box of a category that the file does not list is no detection."""
    return [box for box in entry.get("detections") or () if box["category"] in results["detection_categories"]]


def _suggestions(image: Label, entry: Document, document: Document, classes: dict[str, _Class]) -> list[Label]:
    if entry.get("failure") or entry.get("detections") is None:
        return [image._replace(left_out=FAILED)]
    if entry.get("frame_rate"):
        return [image._replace(left_out=NO_IMAGE)]
    boxes, threshold = known_boxes(entry, document), threshold_of(document)
    box = main_box(boxes, threshold)
    if not (box and box.get("classifications")):
        return [from_detections(image, boxes, document["detection_categories"], threshold)]
    scores = defaultdict[_Class, list[float]](list)  # classes that a script has made one are still listed apart
    for key, score in box["classifications"]:
        scores[classes[str(key)]].append(float(score))
    return [
        image._replace(lineage=lineage, common_name=name).by_model(image.source, min(sum(own), max(1, *own)))
        for (lineage, name), own in scores.items()
    ]


def _classes(document: Document) -> dict[str, _Class]:
    descriptions = document.get("classification_category_descriptions") or {}
    names = document.get("classification_categories") or {}
    return {key: _class_of(name, descriptions.get(key) or "") for key, name in names.items()}


def _class_of(name: str, description: str) -> _Class:
    """MegaDetector's scripts join the descriptions of the categories that they merge with a "|"."""
    members = {_described(name, part.strip()) for part in description.split("|")}
    if len(members) == 1:
        return members.pop()
    lineages = {lineage for lineage, _ in members}
    steps = zip(*lineages, strict=False)
    shared = tuple(step[0] for step in takewhile(lambda step: len(set(step)) == 1, steps))
    if not shared or shared[-1][0] == TOP:
        return by_name_alone(name), ""
    if shared in lineages or name_key(name) == name_key(shared[-1][1]):
        return shared, name
    return (*shared, (shared[-1][0] + 0.25, name)), ""  # mule deer and moose are not all deer of their family


def _described(name: str, description: str) -> _Class:
    """A description has SpeciesNet's five ranks, alone or between an id and a name, or is any other lineage."""
    fields = description.split(";")
    is_from_the_top = fields[0].lower() in ANIMAL
    if len(fields) == len(FIVE_RANKS) + 2 and not is_from_the_top:
        fields = fields[1:-1]
    elif not (len(fields) == len(FIVE_RANKS) and description == description.lower() and not is_from_the_top):
        *higher, lowest = description.strip(";").split(";")  # as in "animalia;chordata;...;canidae;vulpesvulpes"
        above = [step.capitalize() for step in higher if step and step.lower() not in ANIMAL]
        return by_name_alone(name, above), lowest if higher else ""
    if name.lower() == NO_RESULT or any(fields):
        return by_five_ranks(name, *fields), "" if name.lower() == NO_RESULT else name
    return by_name_alone(name), ""


def write(results: Results) -> Written:
    """If the survey came from such files, each is written again with its boxes."""
    has_own_paths = results.origin is not None and results.origin.tool in TOOLS_WITH_OWN_PATHS
    by_path = {result.key if has_own_paths else result.file: result for result in results.sure()}
    if results.origin and results.originals:
        documents = {
            name: read_users_json(path) for name, path in zip(results.origin.files, results.originals, strict=True)
        }
    else:
        images = [{"file": path, "detections": []} for path in by_path]
        documents = {
            FILE: {
                "info": {"format_version": _FORMAT_VERSION},
                "detection_categories": dict(_CATEGORIES),
                "images": images,
            }
        }
    for document in documents.values():
        _sign(document, results)
        for entry in document["images"]:
            if (result := by_path.get(slashed(entry["file"]))) and entry.get("detections") is not None:
                _classify(entry, document, results.lineage(result.node), result.confidence)
    account = [f"{len(by_path):,} images have the model's class, with {OWN_SOURCE} as the classifier."]
    if results.originals:
        account.append("It is on each image's main box. Earlier classes are kept as previous_classifications.")
    else:
        account.append("The model finds no boxes, so each covers its whole image. A blank image has none.")
    if not has_own_paths:
        account.append(f"The paths start from {results.survey}, so open that folder in Timelapse.")
    return Written({name: json_text(document) for name, document in documents.items()}, account)


def _sign(document: Document, results: Results) -> None:
    info = document.setdefault("info", {"format_version": _FORMAT_VERSION})
    if info.get("classifier", OWN_SOURCE) != OWN_SOURCE:
        info["previous_classifier"] = info["classifier"]
    info |= {"classifier": OWN_SOURCE, "classification_completion_time": results.fitted.strftime("%Y-%m-%d %H:%M:%S")}
    document.setdefault("classification_categories", {})
    # What another classifier said must not pass for ours.
    for box in (box for entry in document["images"] for box in entry.get("detections") or ()):
        if earlier := box.pop("classifications", None):
            box.setdefault("previous_classifications", earlier)


def _classify(entry: Document, document: Document, lineage: list[str], confidence: float) -> None:
    names = {name.lower() for name in lineage}
    box: Box | None = main_box(known_boxes(entry, document), threshold_of(document))
    if box is None:
        if names & set(BLANK):
            return
        kind = "person" if names & set(HUMAN) else "vehicle" if names & set(VEHICLE) else "animal"
        box = {"category": _id_of(kind, document["detection_categories"]), "conf": 1.0, "bbox": _WHOLE_IMAGE}
        entry["detections"].insert(0, box)
    category = _id_of(lineage[-1], document["classification_categories"])
    if "classification_category_descriptions" in document:  # it must have the same ids
        document["classification_category_descriptions"].setdefault(category, ";".join(lineage))
    box["classifications"] = [[category, confidence]]


def _id_of(name: str, categories: dict[str, str]) -> str:
    """A category that is new is added."""
    key = next((key for key, known in categories.items() if known == name), None)
    if key is None:
        key = str(max(map(int, categories), default=-1) + 1)
        categories[key] = name
    return key
