"""Zooniverse's export of classifications, with the images' addresses from its export of subjects, if that is there."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from everylabel.common.errors import InputError
from everylabel.common.spreadsheet import name_key, read_sheet
from everylabel.datasets.exports.export import Answer, Export, Label, answered, choose_questions
from everylabel.datasets.file_names import IMAGE_SUFFIXES

TITLE = "Zooniverse"
_COLUMNS = ("classification_id", "user_name", "workflow_id", "subject_data")
_SUBJECTS = {"subject_id", "locations"}
_PICTURE = re.compile(r"!\[([^]]*)\]\([^)]*\)")  # answers are Markdown


class _Task(NamedTuple):
    name: str
    wording: str
    kind: str
    paths: list[tuple[str, ...]]  # one per answer


def has_header(keys: set[str]) -> bool:
    return {"annotations", "subjectids"} <= keys or keys >= {"subjectid", "locations"}


def read(files: list[Path], question: str | None) -> Export:
    rows, addresses = [], {}
    for file in files:
        wanted = (*_COLUMNS, *_SUBJECTS, "annotations", "subject_ids")
        sheet = read_sheet(file, ["annotations", "subject_ids"], also_accept=_SUBJECTS.issubset, only=wanted)
        for row in sheet.itertuples():
            place = f"{file.name}, line {row.Index}"
            if row.locations:
                addresses[name_key(row.subject_id)] = next(iter(_json(row.locations, dict, place).values()), "")
            else:
                rows.append((place, row, list(_tasks(_json(row.annotations, list, place)))))
    if not rows:
        raise InputError(f"{files[0].name} holds no classifications. Request that export too.")

    # Each workflow numbers its tasks from T0. One that is worded as in an earlier workflow is that question.
    owners: dict[tuple[str, str], str] = {}
    for _, row, tasks in rows:
        for task in tasks:
            owners.setdefault(task[:2], row.workflow_id)
    uses = Counter(name for name, _ in {(name, owner) for (name, _), owner in owners.items()})
    asked = {key: f"{owner}:" * (uses[key[0]] > 1) + key[0] for key, owner in owners.items()}
    said = [[(asked[task[:2]], path) for task in tasks for path in task.paths] for *_, tasks in rows]
    kinds = {asked[task[:2]]: task.kind for *_, tasks in rows for task in tasks if task.paths}
    surveys = (name for name, kind in kinds.items() if kind == "survey")
    chosen, note = choose_questions((answer for own in said for answer in own), question, surveys)
    # Only a workflow that asks the question has shortcuts past it.
    workflows = {row.workflow_id for _, row, tasks in rows for task in tasks if asked[task[:2]] in chosen}
    ticks = {asked[key] for key, owner in owners.items() if owner in workflows and kinds.get(asked[key]) == "ticks"}
    shortcuts = _shortcuts(said, chosen, ticks)

    labels, frames = [], 0
    for (place, row, _), answers in zip(rows, said, strict=True):
        subject = name_key(re.split("[;,]", row.subject_ids)[0])
        names = _file_names(_json(row.subject_data or "{}", dict, place).get(subject))
        frames = max(frames, len(names))
        name = names[0] if names else subject
        vote = Label(place, subject, addresses.get(subject) or name, (), row.user_name, file_name=name)
        vote = vote._replace(verdict=row.classification_id or place)
        if not any(name in chosen for name, _ in answers):
            answers = [(chosen[0], path) for name, path in answers if (name, path) in shortcuts]
        labels += answered(vote, answers, chosen, refine=bool(question))
    notes = [note, f"A subject has up to {frames} images. The first stands for it." * (frames > 1)]
    return Export(f"{len(rows):,} classifications", labels, notes)


def _json(cell: str, kind: type, place: str) -> Any:
    try:
        value = json.loads(cell)
    except ValueError:
        value = None
    if not isinstance(value, kind):
        raise InputError(f'{place}: "{cell[:40]}" is not whole JSON. Use the file as it was exported.')
    return value


def _tasks(annotations: list[Any]) -> Iterator[_Task]:
    for task in annotations:
        value = task.get("value")
        values = value if isinstance(value, list) else [value]
        parts = [part for part in values if isinstance(part, dict)]
        if any("task" in part for part in parts):  # a combination
            yield from _tasks([part for part in parts if "task" in part])
            continue
        if any("option" in part or "select_label" in part for part in parts):  # each menu within the choice before
            kind, paths = "menus", [[part.get("label") or part.get("value") for part in parts]]
        elif parts:
            kind = "survey" if "choice" in parts[0] else "marks"
            paths = [[part.get("choice") or part.get("tool_label")] for part in parts]
        else:
            kind, paths = "ticks" if isinstance(value, list) else "single", [[name] for name in values]
        texts = (tuple(_text(name) for name in path if name not in (None, "")) for path in paths)
        yield _Task(task.get("task", ""), str(task.get("task_label") or ""), kind, list(filter(None, texts)))


def _text(answer: Any) -> str:
    return " ".join(_PICTURE.sub("", str(answer)).split()) or _PICTURE.sub(r"\1", str(answer)).strip()


def _shortcuts(said: list[list[Answer]], chosen: list[str], ticks: set[str]) -> set[Answer]:
    """Ticks such as "Nothing here", which come instead of an answer. Those that come beside one describe it."""
    instead = Counter[Answer]()
    for answers in said:
        is_answered = any(name in chosen for name, _ in answers)
        for answer in answers:
            instead[answer] += (-1 if is_answered else 1) * (answer[0] in ticks)
    return set(+instead)


def _file_names(subject: Any) -> list[str]:
    cells = subject.values() if isinstance(subject, dict) else ()
    return [cell for cell in cells if isinstance(cell, str) and cell.lower().endswith(IMAGE_SUFFIXES)]
