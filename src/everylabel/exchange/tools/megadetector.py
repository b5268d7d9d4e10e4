"""MegaDetector's output format, in which AddaxAI and many classifiers also write their results."""

from pathlib import Path
from typing import Any

from everylabel.common.text import read_users_json
from everylabel.datasets.file_names import slashed
from everylabel.exchange.detections import FAILED, USUAL_THRESHOLD, Box, from_detections, main_box
from everylabel.exchange.labels import NO_IMAGE, TOP, Export, Label
from everylabel.exchange.results import Results, Written, json_text
from everylabel.exchange.taxa import BLANK, HUMAN, VEHICLE, is_no_animal
from everylabel.exchange.tools import speciesnet
from everylabel.exchange.tools.vote_tables import TIMELAPSE
from everylabel.hierarchy.names import is_placeholder
from everylabel.survey.suggestions import OWN_SOURCE

TITLE = "MegaDetector"

# These name an image by the path under which Timelapse knows it.
TOOLS_WITH_OWN_PATHS = (TITLE, speciesnet.TITLE, TIMELAPSE)
FILE = "results.json"
_FORMAT_VERSION = "1.6"
_CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}
_WHOLE_IMAGE = [0.0, 0.0, 1.0, 1.0]

Document = dict[str, Any]


def has_json(value: Any) -> bool:
    return isinstance(value, dict) and {"images", "detection_categories"} <= value.keys()


def read(files: list[Path], question: str | None) -> Export:
    labels = []
    for file in files:
        results = read_users_json(file)
        info = results.get("info") or {}
        source = str(info.get("classifier") or info.get("detector") or TITLE)
        for number, entry in enumerate(results["images"], start=1):
            image = Label(f"{file.name}, image {number}", slashed(entry["file"]), entry["file"], source=source)
            labels += _suggestions(image, entry, results)
    return Export(f"results for {len({label.key for label in labels}):,} images", labels, originals=files)


def threshold_of(results: dict[str, Any]) -> float:
    advice = (results.get("info") or {}).get("detector_metadata") or {}
    return advice.get("typical_detection_threshold", USUAL_THRESHOLD)


def known_boxes(entry: dict[str, Any], results: dict[str, Any]) -> list[Box]:
    """By the format's rules, a box of a category that the file does not list is no detection."""
    return [box for box in entry.get("detections") or () if box["category"] in results["detection_categories"]]


def _suggestions(image: Label, entry: dict[str, Any], results: dict[str, Any]) -> list[Label]:
    if entry.get("failure") or entry.get("detections") is None:
        return [image._replace(left_out=FAILED)]
    if "frame_rate" in entry:
        return [image._replace(left_out=NO_IMAGE)]
    boxes, threshold = known_boxes(entry, results), threshold_of(results)
    box = main_box(boxes, threshold)
    if not (box and box.get("classifications")):
        return [from_detections(image, boxes, results["detection_categories"], threshold)]
    names, descriptions = (
        results["classification_categories"],
        results.get("classification_category_descriptions") or {},
    )
    return [
        _with_class(image, names[str(key)], descriptions.get(str(key), "")).by_model(image.source, score)
        for key, score in box["classifications"]
    ]


def _with_class(image: Label, name: str, description: str) -> Label:
    """A description may be a lineage, such as "animalia;chordata;mammalia;carnivora;canidae;vulpesvulpes"."""
    if speciesnet.is_class(description):
        return speciesnet.with_class(image, description)
    if is_placeholder(name):
        return image
    if is_no_animal(name) or name.lower() == "animal":
        return image._replace(lineage=((TOP, name),))
    *higher, lowest = description.strip(";").split(";")
    steps = [step.capitalize() for step in higher if step and step.lower() != "animalia"] + [name]
    unranked = ((depth + 0.5, step) for depth, step in enumerate(steps))  # whole numbers would be taken for ranks
    return image._replace(lineage=((TOP, "animal"), *unranked), common_name=lowest if higher else "")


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
