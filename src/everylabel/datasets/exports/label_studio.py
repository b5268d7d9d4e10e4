"""Label Studio's export, in full, as JSON-MIN or CSV, and the files of single tasks that its storage keeps."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from everylabel.common.errors import InputError
from everylabel.common.spreadsheet import read_sheet
from everylabel.common.text import read_users_json
from everylabel.datasets.exports.export import Answer, Export, Label, answered, choose_questions
from everylabel.datasets.file_names import IMAGE_SUFFIXES

TITLE = "Label Studio"
_MIN_FIELDS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


def has_header(keys: set[str]) -> bool:
    return keys >= {"annotator", "annotationid", "leadtime"}


def has_json(value: Any) -> bool:
    layouts = {"data", "annotations"}, {"data", "completions"}, {"result", "task"}, {"annotator", "annotation_id"}
    records = (record for record in (value if isinstance(value, list) else [value]) if isinstance(record, dict))
    return any(keys <= record.keys() for record in records for keys in layouts)


def read(files: list[Path], question: str | None) -> Export:
    said: list[tuple[Label, list[tuple[str, Answer]] | None]] = []
    tasks = set()
    for file in files:
        value = read_users_json(file) if file.suffix.lower() == ".json" else _records(file)
        for number, record in enumerate(value if isinstance(value, list) else [value], start=1):
            task = _as_task(record)
            place = f"{file.name}, task {task.get('id', number)}"
            tasks.add(place)
            image = _image(task["data"], place)
            name = _UPLOAD_PREFIX.sub("", urlsplit(image).path.rpartition("/")[2])
            label = Label(place, image, image, file_name=name)
            annotations = task.get("annotations") or task.get("completions") or []
            for order, annotation in enumerate(annotations):
                who = annotation.get("completed_by")
                who = (who.get("email") or who.get("id")) if isinstance(who, dict) else who
                vote = label._replace(annotator="" if who is None else str(who), verdict=f"{len(said)} {order}")
                if annotation.get("was_cancelled") or annotation.get("skipped"):
                    vote = vote._replace(left_out="the annotator skipped the task")
                said.append((vote, list(_answers(annotation.get("result") or []))))
            if not annotations:
                said.append((label, None))

    given = [pair for _, answers in said for pair in answers or ()]
    taxonomies = [name for kind, (name, _) in given if kind == "taxonomy"]
    choices = {name for kind, (name, _) in given if kind == "choices"}
    preferred = taxonomies[:1] or (choices if len(choices) == 1 else ())
    chosen, note = choose_questions((answer for _, answer in given), question, preferred)
    labels = []
    for vote, answers in said:
        labels += [vote] if answers is None else answered(vote, [own for _, own in answers], chosen, refine=True)
    return Export(f"{len(tasks):,} tasks", labels, [note])


def _records(file: Path) -> list[dict[Any, Any]]:
    """The CSV export is JSON-MIN with a row per record."""
    records = read_sheet(file, ["annotator", "annotation_id"]).to_dict("records")
    for record in records:
        for name in [name for name, cell in record.items() if cell.startswith(("[", "{"))]:
            with suppress(ValueError):
                record[name] = json.loads(record[name])
    return records


def _as_task(record: dict[str, Any]) -> dict[str, Any]:
    if "data" in record:
        return record
    if isinstance(record.get("task"), dict):
        return record["task"] | {"annotations": [record]}
    # JSON-MIN puts the answers among the data: as it is written, between the id and the annotator.
    names, results = list(record), []
    between = names[names.index("id") + 1 : names.index("annotator")] if {"id", "annotator"} <= set(names) else []
    for name in [name for name in between if name not in _MIN_FIELDS and not _is_image(record[name])] or names:
        if name in _MIN_FIELDS or _is_image(value := record[name]) or name == "image" or value is None:
            continue
        for part in value if isinstance(value, list) else [value]:
            results.append({"from_name": name, "value": part if isinstance(part, dict) else {"choices": [part]}})
    annotation = {"completed_by": record.get("annotator"), "result": results}
    return {"id": record.get("id"), "data": record, "annotations": [annotation] if record.get("annotator") else []}


def _is_image(value: Any) -> bool:
    return isinstance(value, str) and any(suffix in value.lower() for suffix in IMAGE_SUFFIXES)


def _image(data: dict[str, Any], place: str) -> str:
    named = (value for key, value in data.items() if isinstance(value, str) and re.search("image|img|photo|url", key))
    image = data.get("image") or next(filter(_is_image, data.values()), None) or next(named, None)
    if not isinstance(image, str):
        raise InputError(f'{place}: its data names no single image. Call that field "image".')
    address = urlsplit(image)
    if address.path.rstrip("/").endswith("/data/local-files") and (path := parse_qs(address.query).get("d")):
        return path[0]
    return image.removeprefix("/data/") if image.startswith("/data/upload/") else image


def _answers(results: list[dict[str, Any]]) -> Iterator[tuple[str, Answer]]:
    """Each with the kind of its control."""
    for result in results:
        for kind, value in (result.get("value") or {}).items():
            if kind in ("choices", "taxonomy") or kind.endswith("labels"):  # the last, of boxes and other regions
                for answer in value if isinstance(value, list) else [value]:
                    path = tuple(str(step).strip() for step in (answer if isinstance(answer, list) else [answer]))
                    if path and all(path):
                        yield kind, (result.get("from_name", kind), path)
