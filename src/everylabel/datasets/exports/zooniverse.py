"""Zooniverse's export of classifications, with the images' addresses from its export of subjects, if that is there."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from everylabel.common.errors import InputError
from everylabel.common.spreadsheet import name_key, read_sheet
from everylabel.datasets.exports.export import Export, Label, choose_questions
from everylabel.datasets.file_names import IMAGE_SUFFIXES
from everylabel.hierarchy.lineages import unranked

TITLE = "Zooniverse"
_COLUMNS = ("classification_id", "user_name", "workflow_id", "subject_data")
_SUBJECTS = {"subject_id", "locations"}
_PICTURE = re.compile(r"!\[([^]]*)\]\([^)]*\)")  # answers are Markdown

Answers = dict[str, tuple[str, list[tuple[str, ...]]]]  # by task: its kind, and a path per answer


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
                rows.append((place, row, dict(_answers(_json(row.annotations, list, place)))))
    if not rows:
        raise InputError(f"{files[0].name} holds no classifications. Request that export too.")

    # Each workflow numbers its tasks from T0.
    has_several = len({row.workflow_id for _, row, _ in rows}) > 1
    rows = [
        (place, row, {f"{row.workflow_id}:" * has_several + task: answer for task, answer in answers.items()})
        for place, row, answers in rows
    ]
    kinds = [(task, kind) for *_, answers in rows for task, (kind, paths) in answers.items() if paths]
    chosen, note = choose_questions((task for task, _ in kinds), question, (t for t, kind in kinds if kind == "survey"))

    labels, frames = [], 0
    for place, row, answers in rows:
        subject = name_key(re.split("[;,]", row.subject_ids)[0])
        names = _file_names(_json(row.subject_data or "{}", dict, place).get(subject))
        frames = max(frames, len(names))
        name = names[0] if names else subject
        vote = Label(place, subject, addresses.get(subject) or name, (), row.user_name, file_name=name)
        vote = vote._replace(verdict=row.classification_id or place)
        labels += [vote._replace(lineage=unranked(path)) for path in _paths(answers, chosen)] or [
            vote._replace(left_out=f"it has no answer to {' or '.join(chosen)}")
        ]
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


def _answers(tasks: list[Any]) -> Iterator[tuple[str, tuple[str, list[tuple[str, ...]]]]]:
    for task in tasks:
        value = task.get("value")
        parts = [part for part in value if isinstance(part, dict)] if isinstance(value, list) else []
        if any("task" in part for part in parts):  # a combination
            yield from _answers([part for part in parts if "task" in part])
        elif any("select_label" in part for part in parts):  # menus, each within the choice before
            path = tuple(_text(name) for part in parts if (name := part.get("label") or part.get("value")))
            yield task["task"], ("menus", [path] if path else [])
        elif parts:
            names = [part.get("choice") or part.get("tool_label") for part in parts]
            yield task["task"], ("survey" if "choice" in parts[0] else "marks", [(_text(n),) for n in names if n])
        elif isinstance(value, list):
            yield task["task"], ("ticks", [(_text(name),) for name in value if name is not None])
        else:
            yield task["task"], ("single", [] if value in (None, "") or isinstance(value, dict) else [(_text(value),)])


def _text(answer: Any) -> str:
    return " ".join(_PICTURE.sub("", str(answer)).split()) or _PICTURE.sub(r"\1", str(answer)).strip()


def _paths(answers: Answers, chosen: list[str]) -> list[tuple[str, ...]]:
    """A shortcut such as "Nothing here" leaves its task empty, and is a tick beside it."""
    if paths := [path for task in chosen if task in answers for path in answers[task][1]]:
        return paths
    tasks = list(answers)
    neighbours = [near for at, task in enumerate(tasks) if task in chosen for near in tasks[max(at - 1, 0) : at + 2]]
    return next((answers[task][1] for task in neighbours if answers[task][0] == "ticks" and answers[task][1]), [])


def _file_names(subject: Any) -> list[str]:
    cells = subject.values() if isinstance(subject, dict) else ()
    return [cell for cell in cells if isinstance(cell, str) and cell.lower().endswith(IMAGE_SUFFIXES)]
