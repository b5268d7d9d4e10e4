"""The tables that AddaxAI exports, as CSV files or as one workbook: one of files, and one of the boxes in them.

What a person has verified there is a label, and the rest a suggestion. Two layouts are in use. The earlier has
results_files.csv and results_detections.csv, with a path in each row. The later joins its tables by `file_id`.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from everylabel.common.cells import as_number
from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import column_key, possible_headers
from everylabel.exchange.labels import NO_SCORE, UNIDENTIFIED, Export, Files, Label, Region, read_rows
from everylabel.exchange.taxa import FIVE_RANKS, by_five_ranks, by_name_alone

TITLE = "AddaxAI"
GOES_BACK_AS = "megadetector"
# The columns by which each table is known.
_EARLIER_FILES = ["relative_path", "n_detections", "human_verified"]
_EARLIER_BOXES = ["relative_path", "label", "confidence", "human_verified"]
_LATER_FILES = ["file_id", "relative_path", "observation_type"]
_LATER_BOXES = ["file_id", "detection_category", "detection_confidence"]
_TABLES = _EARLIER_FILES, _EARLIER_BOXES, _LATER_FILES, _LATER_BOXES
_DEPLOYMENTS = ["deployment_start", "site_name", "trap_nights"]  # a further table of the later layout
HEADERS = [*_TABLES, _DEPLOYMENTS]
_RANKS = [f"taxon_{rank}" for rank in FIVE_RANKS]
_CORNERS = ["bbox_left", "bbox_top", "bbox_right", "bbox_bottom"]  # the earlier layout's, in pixels
_BOX = ["bbox_x", "bbox_y", "bbox_width", "bbox_height"]  # the later's, as shares
_COLUMNS = [
    *(column for table in _TABLES for column in table),
    *("absolute_path", "max_confidence", "deployment_id", "event_id", "datetime", "is_verified"),
    *("classification_label", "classification_confidence", "file_width", "file_height"),
    *_RANKS,
    *_CORNERS,
    *_BOX,
]

Row = dict[Any, str]


def read(files: Files, question: str | None) -> Export:
    earlier_files, earlier_boxes, later_files, later_boxes = (_rows(files, table) for table in _TABLES)
    if later_boxes and not later_files:
        raise InputError(f"{TITLE}'s table of detections names no images. Give its folder, with the table of files.")
    if earlier_files and not earlier_boxes and any(row["n_detections"] != "0" for row in earlier_files):
        raise InputError(f"{TITLE}'s table of files names no classes. Give its folder, with results_detections.csv.")
    labels = [*_of_earlier(earlier_files, earlier_boxes), *_of_later(later_files, later_boxes)]
    notes = []
    if earlier_boxes and not earlier_files:
        notes.append("Empty images are not in this table. For them too, give its folder, with results_files.csv.")
    if all(label.source for label in labels):
        export = Export.of_model(labels, notes)
    else:
        export = Export(f"{len(labels):,} rows", labels, [*notes, "Only what a person has verified is a label."])
    export.deployments = next(((file, _DEPLOYMENTS) for file in files if _holds(file, _DEPLOYMENTS)), None)
    return export


def _holds(file: Path, table: list[str]) -> bool:
    return any(set(map(column_key, header)) >= set(map(column_key, table)) for header in possible_headers(file))


def _rows(files: Files, table: list[str]) -> list[Row]:
    sheets = (read_rows(file, table, _COLUMNS, keep_blanks=False) for file in files if _holds(file, table))
    return [row for sheet in sheets for row in sheet.to_dict("records")]


def _of_earlier(files: list[Row], boxes: list[Row]) -> Iterator[Label]:
    def image(row: Row, name: str) -> Label:
        root = row["absolute_path"].rstrip("/\\")  # the folder that was analysed
        path = f"{root}/{row['relative_path']}" if root else row["relative_path"]
        return Label.of_file(row["place"], path, lineage=by_name_alone(name), why_empty=UNIDENTIFIED)

    for row in boxes:
        label = _as_said(image(row, row["label"])._replace(individuals="1"), row["human_verified"], row["confidence"])
        size = row["file_width"], row["file_height"]
        yield label.with_box([row[name] for name in _CORNERS], size=size, by_corners=True)
    for row in (row for row in files if row["n_detections"] in ("0", "0.0")):
        # An image is blank as surely as its best box, which is below the user's threshold, is false.
        yield _as_said(image(row, "blank"), row["human_verified"], 1 - as_number(row["max_confidence"] or 0))


def _of_later(files: list[Row], boxes: list[Row]) -> Iterator[Label]:
    """A file's row describes its main box. Those that a person has verified say whether there are other species."""
    verified, regions = defaultdict(list), defaultdict[str, list[Region]](list)
    for row in boxes:
        box = [row[name] for name in _BOX]
        regions[row["file_id"]] += Region.parse(box, row["detection_category"], row["detection_confidence"])
        if _is_true(row["is_verified"]):
            verified[row["file_id"]].append(row | {"individuals": "1"})
    for file in files:
        for row in verified.get(file["file_id"]) or [file]:
            name = row["classification_label"] or row["detection_category"] or row["observation_type"]
            ranks = [row[column] for column in _RANKS]
            image = Label.of_file(
                row["place"],
                file["absolute_path"] or "/".join(filter(None, (file["deployment_id"], file["relative_path"]))),
                lineage=by_five_ranks(name, *ranks) if any(ranks) else by_name_alone(name),
                common_name=name if any(ranks) else "",
                group=file["deployment_id"],
                sequence=file["event_id"],
                time=file["datetime"],
                boxes=tuple(regions[file["file_id"]]),
                individuals=row.get("individuals", ""),
                why_empty=UNIDENTIFIED,
            )
            score = row["classification_confidence"] or row["detection_confidence"] or NO_SCORE
            yield _as_said(image, row["is_verified"], score)


def _as_said(label: Label, verified: str, score: float | str) -> Label:
    return label if _is_true(verified) else label.by_model(TITLE, score)


def _is_true(cell: str) -> bool:
    """Excel writes it in its own language."""
    return cell.lower() in ("true", "1", "1.0", "yes", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro")
