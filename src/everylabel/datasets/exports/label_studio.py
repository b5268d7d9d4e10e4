"""Label Studio's JSON export, in full or as JSON-MIN, and the files of single tasks that its storage keeps."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from everylabel.common.errors import InputError
from everylabel.common.text import read_users_json
from everylabel.datasets.exports.export import Export, Label, choose_questions
from everylabel.datasets.file_names import IMAGE_SUFFIXES
from everylabel.hierarchy.lineages import unranked

TITLE = "Label Studio"
_MIN_FIELDS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")

Answer = tuple[str, str, tuple[str, ...]]  # the control's name, its kind, and a path


def has_json(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    keys = set(first) if isinstance(first, dict) else set()
    is_task = "data" in keys and bool(keys & {"annotations", "completions"})
    return is_task or keys >= {"result", "task"} or keys >= {"annotator", "annotation_id"}


def read(files: list[Path], question: str | None) -> Export:
    said: list[tuple[Label, list[Answer] | None]] = []
    tasks = set()
    for file in files:
        value = read_users_json(file)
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

    kinds = [(name, kind) for _, answers in said for name, kind in dict.fromkeys(a[:2] for a in answers or ())]
    taxonomies = [name for name, kind in kinds if kind == "taxonomy"]
    choices = [name for name, kind in kinds if kind == "choices"]
    chosen, note = choose_questions((name for name, _ in kinds), question, taxonomies[:1] or _sole(choices))
    labels = []
    for vote, answers in said:
        paths = [path for name, _, path in answers or () if name in chosen]
        # Ticking a species may also tick its genus.
        paths = [path for path in paths if not any(other[: len(path)] == path != other for other in paths)]
        reason = vote.left_out or ("" if answers is None else f"it has no answer to {' or '.join(chosen)}")
        labels += [vote._replace(lineage=unranked(path)) for path in paths] or [vote._replace(left_out=reason)]
    return Export(f"{len(tasks):,} tasks", labels, [note])


def _sole(names: list[str]) -> list[str]:
    return names if len(set(names)) == 1 else []


def _as_task(record: dict[str, Any]) -> dict[str, Any]:
    if "data" in record:
        return record
    if isinstance(record.get("task"), dict):
        return record["task"] | {"annotations": [record]}
    # JSON-MIN puts the answers among the data.
    results = []
    for name, value in record.items():
        if name in _MIN_FIELDS or _is_image(value) or name == "image":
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


def _answers(results: list[dict[str, Any]]) -> Iterator[Answer]:
    for result in results:
        for kind, value in (result.get("value") or {}).items():
            if kind in ("choices", "taxonomy") or kind.endswith("labels"):  # the last, of boxes and other regions
                for answer in value if isinstance(value, list) else [value]:
                    path = tuple(str(step).strip() for step in (answer if isinstance(answer, list) else [answer]))
                    if path and all(path):
                        yield result.get("from_name", kind), kind, path
