"""A download from Wildlife Insights: images.csv and, where whole sequences are identified, sequences.csv."""

from collections import defaultdict
from itertools import product
from operator import itemgetter
from typing import Any

from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import find_sheet, is_unnamed
from everylabel.exchange.labels import NO_SCORE, UNIDENTIFIED, UNLABELLED, Export, Files, Label, read_rows
from everylabel.exchange.taxa import FIVE_RANKS, NO_RESULT, by_five_ranks
from everylabel.hierarchy.lineages import Lineage
from everylabel.hierarchy.names import is_placeholder

TITLE = "Wildlife Insights"
HEADERS = [
    *product(["deployment_id"], ["image_id", "sequence_id"], ["wi_taxon_id", "common_name", "is_blank"]),
    ("deployment_id", "image_id", "sequence_id", "location"),  # where only sequences are identified
]
_COLUMNS = (
    *("project_id", "image_id", "sequence_id", "filename", "location", "timestamp"),
    *("identified_by", "number_of_objects", "group_size"),
)
_IDENTIFICATION = ("is_blank", "common_name", *FIVE_RANKS)
_MACHINE = "computer vision"  # in identified_by, until a person has reviewed the image
_sequence = itemgetter("deployment_id", "sequence_id")  # of a row


def read(files: Files, question: str | None) -> Export:
    images, sequences = [], defaultdict(list)
    for file in files:
        sheet = read_rows(file, ["deployment_id"], (*_COLUMNS, *_IDENTIFICATION))
        if "image_id" in sheet.attrs["typed"]:
            images += sheet.to_dict("records")
        else:
            for row in sheet.to_dict("records"):
                sequences[_sequence(row)].append(row)
    if not images:
        raise InputError(
            f"{next(iter(files)).name} names no images. Give the whole folder of the download, with images.csv."
        )

    labels = [
        Label(
            said["place"],
            f"{row['project_id']}/{row['deployment_id']}/{row['image_id'] or row['location'] or row['filename']}",
            row["location"] or row["filename"] or row["image_id"],
            _lineage(said),
            "" if is_unnamed(said["identified_by"]) else said["identified_by"],
            row["deployment_id"],
            why_empty=UNIDENTIFIED if said["common_name"].lower().startswith("unknown") else UNLABELLED,
            file_name=row["filename"],
            common_name="" if said["common_name"].lower() == NO_RESULT else said["common_name"],
            sequence="" if is_placeholder(row["sequence_id"]) else row["sequence_id"],
            time=row["timestamp"],
            individuals=said["number_of_objects"] or said["group_size"],
            image_ids={"image_id": row["image_id"]},
        )
        for row in images
        for said in sequences.get(_sequence(row)) or [row]
    ]
    labels = [own.by_model(TITLE, NO_SCORE) if own.annotator.lower() == _MACHINE else own for own in labels]
    shown = set(map(_sequence, images))
    labels += [
        Label(row["place"], key[-1], key[-1], left_out="no image belongs to its sequence")
        for key, rows in sequences.items()
        for row in rows
        if key not in shown
    ]
    notes = ["Each image has the label of its sequence, whatever that one frame shows."] if sequences else []
    source = f"{len(images):,} rows of images" + (f" and {len(sequences):,} sequences" if sequences else "")
    deployments = find_sheet(next(iter(files)).parent, "deployments")
    return Export(source, labels, notes, deployments=(deployments, ["start_date"]) if deployments else None)


def _lineage(row: dict[Any, str]) -> Lineage:
    is_blank = row["is_blank"].lower() in ("1", "1.0", "true", "yes")
    return by_five_ranks(row["common_name"] or ("blank" if is_blank else ""), *(row[rank] for rank in FIVE_RANKS))
