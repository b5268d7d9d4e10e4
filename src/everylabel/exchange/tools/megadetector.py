"""MegaDetector's output format, in which AddaxAI and many classifiers also write their results."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from everylabel.common.cells import as_number
from everylabel.common.file_names import slashed
from everylabel.common.spreadsheet import name_key
from everylabel.exchange.labels import NO_IMAGE, NO_PROBABILITY, Export, Files, Label, Region, from_all_folders
from everylabel.exchange.results import Result, Results, Written, json_text
from everylabel.exchange.taxa import FIVE_RANKS, NO_RESULT, by_five_ranks, by_name_alone
from everylabel.hierarchy.conventions import ANIMAL, kind_of
from everylabel.hierarchy.lineages import TOP, Lineage
from everylabel.hierarchy.names import without_qualifier
from everylabel.survey.model_outputs import LOWEST_SCORE, OWN_SOURCE
from everylabel.survey.paths import USUAL_FOLDER, is_absolute

TITLE = "MegaDetector"
FAILED = "the model could not process the image"
FILE = "results.json"
_FORMAT_VERSION = "1.6"
_CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}
_DESCRIPTIONS = "classification_category_descriptions"
_NOT_FITTED = "The image had no part in the fit of everylabel"
_MOST_CONFIDENT = 0.999  # a probability that was rounded to 1 is still no certainty
_MARKS = ("person", "vehicle")  # a box of either kind marks an image as one that may show a person
_WHOLE_IMAGE = [0.0, 0.0, 1.0, 1.0]

Document = dict[str, Any]
Box = dict[str, Any]
_Class = tuple[Lineage, str]  # with another name for it


def has_json(value: Any) -> bool:
    return isinstance(value, dict) and {"images", "detection_categories"} <= value.keys()


def read(files: Files, question: str | None) -> Export:
    labels = {file: list(_suggestions(file.name, document)) for file, document in files.items()}
    return Export.of_model(from_all_folders(labels), originals=files)


def known_boxes(entry: Document, categories: dict[str, str]) -> list[Box]:
    """An image's boxes. By the format's rules, one of a category that the file does not list is no detection."""
    for box in (boxes := entry.get("detections") or []):  # other programs' files have numbers as text, or the reverse
        box |= {"category": str(box["category"]), "conf": as_number(box["conf"])}
    return [box for box in boxes if box["category"] in categories]


def as_detected(image: Label, boxes: list[Box], categories: dict[str, str], threshold: float = LOWEST_SCORE) -> Label:
    """The image with the boxes that reach the threshold, and the category of the main one as its class.

    Without any it is blank, as surely as its best box is false. A box that `export` has added was found by no detector.
    """
    if not all(0 <= box["conf"] <= 1 for box in boxes):
        return image._replace(left_out=NO_PROBABILITY)
    if main := _main_box(boxes, threshold):
        name, score = categories[main["category"]], main["conf"]
    else:
        name, score = "blank", 1 - max((box["conf"] for box in boxes), default=0)
    found = (box for box in boxes if box["conf"] >= threshold and box.get("detector") != OWN_SOURCE)
    regions = (Region.parse(box.get("bbox") or (), categories[box["category"]], box["conf"]) for box in found)
    return image._replace(lineage=((TOP, name),), boxes=sum(regions, ())).by_model(image.source, score)


def _main_box(boxes: list[Box], threshold: float) -> Box | None:
    """The most confident of the boxes that reach the threshold, or of those of its category that are classified."""
    believed = sorted((box for box in boxes if box["conf"] >= threshold), key=lambda box: -box["conf"])
    classified = (box for box in believed if box.get("classifications") and box["category"] == believed[0]["category"])
    return next(classified, believed[0] if believed else None)


def _threshold(document: Document) -> float:
    advice = (document.get("info") or {}).get("detector_metadata") or {}
    return float(advice.get("typical_detection_threshold", LOWEST_SCORE))


def _suggestions(file: str, document: Document) -> Iterator[Label]:
    info, categories, threshold = document.get("info") or {}, document["detection_categories"], _threshold(document)
    source = str(info.get("classifier") or info.get("detector") or TITLE)
    descriptions = document.get(_DESCRIPTIONS) or {}
    names = document.get("classification_categories") or {}
    classes = {key: _class_of(name, descriptions.get(key) or "") for key, name in names.items()}
    for number, entry in enumerate(document["images"], start=1):
        image = Label.of_file(f"{file}, image {number}", entry["file"], source=source)
        has_failed = entry.get("failure") or entry.get("detections") is None
        if has_failed or entry.get("frame_rate"):
            yield image._replace(left_out=FAILED if has_failed else NO_IMAGE)
            continue
        boxes = known_boxes(entry, categories)
        image, main = as_detected(image, boxes, categories, threshold), _main_box(boxes, threshold) or {}
        scores = defaultdict[_Class, list[float]](list)  # classes that a script has made one are still listed apart
        for key, score in main.get("classifications") or ():
            scores[classes[str(key)]].append(as_number(score))
        for (lineage, name), own in scores.items():
            yield image._replace(lineage=lineage, common_name=name).by_model(source, min(sum(own), max(1, *own)))
        if not scores:
            yield image


def _class_of(name: str, description: str) -> _Class:
    """MegaDetector's scripts join the descriptions of the categories that they merge with a "|"."""
    members = {_described(name, part.strip()) for part in description.split("|")}
    if len(members) == 1:
        return members.pop()
    lineages = {lineage for lineage, _ in members}
    shared = _shared_start(lineages)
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


def _shared_start(sequences: Iterable[Sequence[Any]]) -> tuple[Any, ...]:
    """The steps with which all the sequences begin."""
    steps = takewhile(lambda step: len(set(step)) == 1, zip(*sequences, strict=False))
    return tuple(step[0] for step in steps)


def write(results: Results) -> Written:
    """The results in this format. A detector's files that the survey came from are written again with their boxes."""
    # The tools whose results go back in this format know an image by the path under which Timelapse does, too.
    by_path = {slashed(result.key if results.origin else result.file): result for result in results.rows}
    files = {name: _File(document, results) for name, document in _documents(results).items()}
    unlisted = dict(by_path)
    for name, file in files.items():
        folder = "".join(name.rpartition("/")[:2])
        for entry in file.images:
            path = slashed(entry["file"])
            path = folder + path if folder + path in by_path else path
            unlisted.pop(path, None)
            if path in by_path and entry.get("detections") is not None:
                file.add_result(entry, by_path[path])
    for path, result in unlisted.items():
        next(iter(files.values())).add_image(path, result)
    root = _make_paths_relative([entry for file in files.values() for entry in file.images], by_path)

    account = [f"{results.with_class:,} of {len(by_path):,} images have a class, with {OWN_SOURCE} as the classifier."]
    if results.origin and results.origin.tool == TITLE:
        account.append("It is on each image's main box. Earlier classes are kept as previous_classifications.")
    if added := sum(file.added_boxes for file in files.values()):
        account.append(
            f"Boxes that cover a whole image, with a probability from the fit as their confidence: {added:,}."
        )
    if people := sum(result.person > 0 for result in results.rows):
        account.append(f"Images that may show a person, and so have a box for a person or a vehicle: {people:,}.")
    if root or not results.origin:
        account.append(f"The paths start from {root or results.survey}, so open that folder in Timelapse.")
    return Written({name: file.text() for name, file in files.items()}, account)


def _documents(results: Results) -> dict[str, Document]:
    """What the detector found, by file name: in its own files, or in a new one."""
    originals = results.parsed_originals().values()
    if results.origin and results.origin.tool == TITLE and originals:
        return dict(zip(results.originals, originals, strict=True))
    images = []
    for entry in (entry for document in originals for entry in document["predictions"]):  # SpeciesNet's
        boxes = [{field: box[field] for field in ("category", "conf", "bbox")} for box in entry.get("detections") or ()]
        images.append({"file": entry["filepath"], "detections": boxes})
        if entry.get("failures") and entry.get("detections") is None:
            images[-1] |= {"detections": None, "failure": ", ".join(entry["failures"])}
    info = {"format_version": _FORMAT_VERSION} | ({"detector": "SpeciesNet"} if images else {})
    return {FILE: {"info": info, "detection_categories": dict(_CATEGORIES), "images": images}}


class _File:
    """A document that gets our classes, and names us as its classifier."""

    def __init__(self, document: Document, results: Results):
        self.document, self.results, self.added_boxes = document, results, 0
        self.images, self.categories = document["images"], document["detection_categories"]
        self.info = document.setdefault("info", {"format_version": _FORMAT_VERSION})
        self.classes = document.setdefault("classification_categories", {})
        if self.info.get("classifier", OWN_SOURCE) != OWN_SOURCE:
            self.info["previous_classifier"] = self.info["classifier"]
        self.info |= {"classifier": OWN_SOURCE, "classification_completion_time": f"{results.fitted:%Y-%m-%d %H:%M:%S}"}
        for entry in (entry for entry in self.images if entry.get("detections")):
            entry["detections"] = [box for box in entry["detections"] if box.get("detector") != OWN_SOURCE]
            for box in entry["detections"]:  # what another classifier said must not pass for ours
                if earlier := box.pop("classifications", None):
                    box.setdefault("previous_classifications", earlier)

    def add_image(self, path: str, result: Result) -> None:
        """Adds an image that no detector's file lists, with the survey's own boxes."""
        entry: Document = {"file": path, "detections": []}
        self.images.append(entry)
        for *box, kind, score in result.boxes:
            entry["detections"].append({"category": _id_of(kind_of(kind), self.categories), "conf": score, "bbox": box})
        if result.boxes or result.best_leaf or result.person > 0:
            self.add_result(entry, result)
        else:
            entry |= {"detections": None, "failure": _NOT_FITTED}  # without boxes, it would pass for blank

    def add_result(self, entry: Document, result: Result) -> None:
        """Puts the class on the image's main box, and sees to it that a person has one."""
        threshold = _threshold(self.document)
        box = _main_box(known_boxes(entry, self.categories), threshold)
        if box is None and result.best_leaf:
            probability = result.confidence if result.node else result.best_leaf_probability
            if (kind := kind_of(*self.results.lineage(result.node or result.best_leaf))) != "blank":
                box = self._add_box(entry, kind, probability)
            elif not result.node:  # the image is not surely blank
                self._add_box(entry, "animal", 1 - probability)
        if box and result.node:
            key = _id_of(result.node, self.classes)
            box["classifications"] = [[key, result.confidence]]
            if _DESCRIPTIONS in self.document:  # they must have the same ids
                self.document[_DESCRIPTIONS].setdefault(key, _description(result.node, self.results))
        marks = {key: name for key, name in self.categories.items() if kind_of(name) in _MARKS}
        surest = max((box["conf"] for box in known_boxes(entry, marks)), default=0)
        if result.person > 0 and surest < min(result.person, threshold):
            self._add_box(entry, "person", result.person)

    def _add_box(self, entry: Document, kind: str, probability: float) -> Box:
        """The model finds no boxes, so its own covers the image. Neither that nor the file credits the detector."""
        category, confidence = _id_of(kind, self.categories), float(round(min(probability, _MOST_CONFIDENT), 4))
        box = {"category": category, "conf": confidence, "bbox": _WHOLE_IMAGE, "detector": OWN_SOURCE}
        entry["detections"].append(box)
        self.added_boxes += 1
        if OWN_SOURCE not in (detector := str(self.info.get("detector") or "")):
            self.info["detector"] = f"{detector} + {OWN_SOURCE}" if detector else OWN_SOURCE
        return box

    def text(self) -> str:
        """The JSON. Timelapse calls it partly incompatible if its first class is named like a detector's category.

        Such a class changes places with another, which is added if there is none.
        """
        names, detected = self.classes, set(self.categories.values())
        if names and names[first := min(names)] in detected:
            other = next((key for key, name in names.items() if name not in detected), None) or _id_of("unknown", names)
            for table in filter(None, (names, self.document.get(_DESCRIPTIONS))):
                table[first], table[other] = table.get(other, "guid;;;;;;unknown"), table.get(first, "")
            swapped = {first: other, other: first}
            for box in (box for entry in self.images for box in entry.get("detections") or ()):
                for field in box.keys() & {"classifications", "previous_classifications", "raw_classifications"}:
                    box[field] = [[swapped.get(key, key), *rest] for key, *rest in box[field] or ()]
        return json_text(self.document)


def _description(node: str, results: Results) -> str:
    """A class's description in SpeciesNet's form, which MegaDetector's scripts insist on."""
    lineage = results.tree.index(results.lineage(node))
    names = {results.tree.ranks[at]: without_qualifier(results.tree.nodes[at]).lower() for at in lineage}
    names["species"] = names.get("species", "").removeprefix(f"{names.get('genus')} ")
    return ";".join(["guid", *(names.get(rank, "") for rank in FIVE_RANKS), node.replace(";", ",")])


def _id_of(name: str, categories: dict[str, str]) -> str:
    """A category that is new is added."""
    if name not in categories.values():
        categories[str(max(map(int, categories), default=-1) + 1)] = name
    return next(key for key, known in categories.items() if known == name)


def _make_paths_relative(entries: list[Document], results: dict[str, Result]) -> str:
    """Timelapse knows an image by its path from the root folder. Gives that folder, if the paths were whole.

    Where `convert` found the images beside the export, it is the export's folder. Otherwise it is the lowest that
    holds them all.
    """
    whole = [entry for entry in entries if is_absolute(entry["file"])]
    if not whole:
        return ""
    paths = [slashed(entry["file"]) for entry in whole]
    ends = ((path, "/" + results[path].file.removeprefix(f"{USUAL_FOLDER}/")) for path in paths if path in results)
    roots = [path.removesuffix(end) for path, end in ends if path.endswith(end)]
    folders = [folder.split("/") for folder in (*roots, *(path.rpartition("/")[0] for path in paths))]
    shared = _shared_start(folders)
    for entry, path in zip(whole, paths, strict=True):
        entry["file"] = "/".join(path.split("/")[len(shared) :])
    return "/".join(shared) or "/"


WRITERS = {"megadetector": write}
