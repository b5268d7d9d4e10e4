"""COCO's JSON, with the fields that COCO Camera Traps adds. LILA, TrapTagger and Animl write it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from everylabel.common.messages import InputError
from everylabel.exchange.labels import UNIDENTIFIED, Export, Files, Label, from_all_folders
from everylabel.exchange.taxa import by_path, taxon
from everylabel.hierarchy.lineages import RANK, Lineage

TITLE = "COCO Camera Traps"
_MODEL = "COCO's predictions"  # the source of annotations that have a score

Record = dict[str, Any]


def has_json(value: Any) -> bool:
    return isinstance(value, dict) and {"images", "annotations", "categories"} <= value.keys()


def read(files: Files, question: str | None) -> Export:
    labels = {file: list(_labels(file.name, document)) for file, document in files.items()}
    annotations = [annotation for document in files.values() for annotation in document["annotations"]]
    notes = []
    if any(annotation.get("sequence_level_annotation") for annotation in annotations):
        notes.append("Some images have the label of their sequence, whatever that one frame shows.")
    images = sum(len(document["images"]) for document in files.values())
    return Export(f"{len(annotations):,} annotations of {images:,} images", from_all_folders(labels), notes)


def _labels(file: str, document: Record) -> Iterator[Label]:
    """Programs differ in whether they write an id as a number or as text."""
    lineages = {_text(category["id"]): _lineage(category) for category in document["categories"]}
    by_image = defaultdict(list)
    for number, annotation in enumerate(document["annotations"], start=1):
        place = f"{file}, annotation {number}"
        if (category := _text(annotation["category_id"])) not in lineages:
            raise InputError(f'{place}: its category "{category}" is not among the categories. Export it again.')
        by_image[_text(annotation["image_id"])].append((place, lineages[category], annotation))
    for number, entry in enumerate(document["images"], start=1):
        image = Label.of_file(
            f"{file}, image {number}",
            entry["file_name"],
            group=_text(entry.get("location")),
            sequence=_text(entry.get("seq_id")),
            time=_text(entry.get("datetime") or entry.get("date_captured")),
            left_out="the export marks the image as corrupt" if entry.get("corrupt") else "",
            image_ids={"image_id": _text(entry["id"])},
        )
        yield from [_said(image, entry, *said) for said in by_image.get(_text(entry["id"]), ())] or [image]
    for key in sorted(by_image.keys() - {_text(entry["id"]) for entry in document["images"]}):
        yield from (Label(place, key, key, left_out="its image is not listed") for place, *_ in by_image[key])


def _lineage(category: Record) -> Lineage:
    """iNaturalist's competitions give each rank a field."""
    ranks = {rank: name for rank, name in category.items() if rank in RANK and isinstance(name, str)}
    if {"kingdom", "genus"} <= ranks.keys():
        return taxon(ranks, category["name"])
    own = by_path(_text(category["name"]))
    return own and by_path(_text(category.get("supercategory")), own[0][1])


def _said(image: Label, entry: Record, place: str, lineage: Lineage, annotation: Record) -> Label:
    individuals = _text(annotation.get("count")) or ("1" if annotation.get("bbox") else "")
    label = image._replace(place=place, lineage=lineage, individuals=individuals, why_empty=UNIDENTIFIED)
    label = label if annotation.get("score") is None else label.by_model(_MODEL, annotation["score"])
    return label.with_box(annotation.get("bbox") or (), size=(entry.get("width"), entry.get("height")))


def _text(value: Any) -> str:
    """What went through a data frame has NaN for a missing value, and 1.0 for the id 1."""
    if isinstance(value, float) and not value % 1:
        value = int(value)
    return "" if value is None or value != value else str(value).strip()
