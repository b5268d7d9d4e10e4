"""Zooniverse's export of classifications, with the images' addresses from its export of subjects, if that is there."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from everylabel.common.cells import as_number
from everylabel.common.file_names import IMAGE_SUFFIXES, is_address
from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import name_key, read_sheet
from everylabel.exchange.labels import NO_IMAGE, VIDEOS_AND_SOUNDS, Export, Files, Label, answered
from everylabel.survey.questions import Answer, choose_questions

TITLE = "Zooniverse"
HEADERS = [["annotations", "subject_ids"], ["subject_id", "locations"]]
_COLUMNS = ("classification_id", "user_name", "workflow_id", "workflow_version", "created_at", "subject_data")
_SUBJECTS = {"subject_id", "locations"}
_OTHER_MEDIA = (*VIDEOS_AND_SOUNDS, ".txt", ".json")
_HOW_MANY = ("HOWMANY", "HWMN")
_ALIKE = 0.8  # the share of their consonants that two spellings of one code have in common
_PICTURE = re.compile(r"!\[([^]]*)\]\([^)]*\)")  # answers are Markdown


@dataclass
class _Task:
    name: str
    wording: str
    kind: str
    paths: list[tuple[str, ...]]  # one per answer
    counts: dict[str, str]  # a survey's answer to "How many?", by choice


class _Classification(NamedTuple):
    place: str
    row: Any
    tasks: list[_Task]

    def answers(self, questions: Container[str]) -> list[Answer]:
        return [(task.name, path) for task in self.tasks if task.name in questions for path in task.paths]


def read(files: Files, question: str | None) -> Export:
    classifications, addresses = [], {}
    for file in files:
        wanted = (*_COLUMNS, *_SUBJECTS, "annotations", "subject_ids")
        sheet = read_sheet(file, ["annotations", "subject_ids"], also_accept=_SUBJECTS.issubset, only=wanted)
        for row in sheet.itertuples():
            place = f"{file.name}, line {row.Index}"
            if row.locations:
                urls = _json(row.locations, dict, place)  # their keys count from "0"
                addresses[name_key(row.subject_id)] = [urls[key] for key in sorted(urls, key=as_number)]
            else:
                classifications.append(_Classification(place, row, list(_tasks(_json(row.annotations, list, place)))))
    if not classifications:
        raise InputError(f"{next(iter(files)).name} holds no classifications. Request that export too.")

    _name_tasks_apart(classifications)
    kinds = {task.name: task.kind for own in classifications for task in own.tasks if task.paths}
    surveys = [name for name, kind in kinds.items() if kind == "survey"]
    chosen, note = choose_questions((each for own in classifications for each in own.answers(kinds)), question, surveys)
    shortcuts = _shortcuts(classifications, chosen)

    labels, most_names, most_frames = [], 0, 0
    for own in classifications:
        place, row, tasks = own
        subject = name_key(re.split("[;,]", row.subject_ids)[0])
        names = _file_names(_json(row.subject_data or "{}", dict, place).get(subject))
        instead = [(chosen[0], path) for name, path in own.answers(kinds) if (name, path) in shortcuts]
        answers = own.answers(chosen) or instead
        ids = {"classification_id": row.classification_id, "created_at": row.created_at}
        vote = Label(place, subject, "", (), row.user_name, verdict=row.classification_id or place, row_ids=ids)
        frames = _frames(vote._replace(image_ids={"subject_id": subject}), addresses.get(subject, []), names)
        counts = {choice: count for task in tasks for choice, count in task.counts.items()}
        most_frames = max(most_frames, len(frames))
        most_names = max(most_names, 0 if subject in addresses else len(names))
        for label in (label for frame in frames for label in answered(frame, answers, chosen, refine=bool(question))):
            labels.append(label._replace(individuals=counts.get(label.name, "")))
    notes = [note]
    if most_frames > 1:
        notes.append(
            f"A subject has up to {most_frames} images. They are one burst, and each has the subject's labels."
        )
    if most_names > 1:
        notes.append(
            f"A subject's metadata names up to {most_names} files, and the first stands for it. To use all its images, "
            "put the export of subjects beside the classifications."
        )
    lookalikes = _lookalikes(classifications, {*chosen} & {*surveys})
    return Export(f"{len(classifications):,} classifications", labels, notes, lookalikes=lookalikes)


def _name_tasks_apart(classifications: list[_Classification]) -> None:
    """Each workflow numbers its tasks from T0. One that is worded as in an earlier workflow is that question."""
    owners = defaultdict[str, dict[str, str]](dict)  # by name and wording, the first workflow that has them
    for own in classifications:
        for task in own.tasks:
            owners[task.name].setdefault(task.wording, own.row.workflow_id)
    for task in (task for own in classifications for task in own.tasks):
        if len(set(owners[task.name].values())) > 1:
            task.name = f"{owners[task.name][task.wording]}:{task.name}"


def _frames(vote: Label, addresses: list[str], names: list[str]) -> list[Label]:
    """The vote for each image of its subject. Only the addresses say which those are: metadata may name any file."""
    images = [url for url in dict.fromkeys(addresses) if not urlsplit(url).path.lower().endswith(_OTHER_MEDIA)]
    if len(images) < 2:
        name, left_out = names[0] if names else vote.key, NO_IMAGE if addresses and not images else ""
        return [vote._replace(image=(images or addresses or [name])[0], file_name=name, left_out=left_out)]
    names = names if len(names) == len(images) else [""] * len(images)
    return [
        vote._replace(key=f"{vote.key}/{number}", image=url, file_name=name, sequence=vote.key)
        for number, (url, name) in enumerate(zip(images, names, strict=True))
    ]


def _lookalikes(classifications: list[_Classification], surveys: set[str]) -> list[tuple[str, str]]:
    """Editing a workflow can change the code of a choice: older ones were made by dropping the vowels."""
    versions = defaultdict(set)
    for own in classifications:
        for _, path in own.answers(surveys):
            versions[path[-1]].add((own.row.workflow_id, own.row.workflow_version))
    consonants = {code: re.sub(r"[\W_aeiouy]", "", code.lower()) for code in versions}
    pairs = []
    for shorter, longer in combinations(sorted(versions, key=len), 2):
        is_shortened = consonants[longer] == shorter.lower() and versions[shorter] != versions[longer]
        is_respelled = versions[shorter].isdisjoint(versions[longer]) and (
            SequenceMatcher(None, consonants[shorter], consonants[longer]).ratio() >= _ALIKE
        )
        if (is_shortened or is_respelled) and name_key(shorter) != name_key(longer):
            pairs.append((shorter, longer))
    return pairs


def _json(cell: str, kind: type, place: str) -> Any:
    with suppress(ValueError):
        if isinstance(value := json.loads(cell), kind):
            return value
    raise InputError(f'{place}: "{cell[:40]}" is not whole JSON. Use the file as it was exported.')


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
        counts = {
            _text(part["choice"]): str(answer)
            for part in parts
            for asked, answer in (part.get("answers") or {}).items()
            if "choice" in part and asked.startswith(_HOW_MANY)
        }
        yield _Task(task.get("task", ""), str(task.get("task_label") or ""), kind, list(filter(None, texts)), counts)


def _text(answer: Any) -> str:
    return " ".join(_PICTURE.sub("", str(answer)).split()) or _PICTURE.sub(r"\1", str(answer)).strip()


def _shortcuts(classifications: list[_Classification], chosen: list[str]) -> set[Answer]:
    """Ticks such as "Nothing here", which come instead of an answer. Those that come beside one describe it."""
    # Only a workflow that asks the question has shortcuts past it.
    workflows = {own.row.workflow_id for own in classifications for task in own.tasks if task.name in chosen}
    instead, beside = Counter[Answer](), Counter[Answer]()
    for own in (own for own in classifications if own.row.workflow_id in workflows):
        ticks = own.answers([task.name for task in own.tasks if task.kind == "ticks"])
        (beside if own.answers(chosen) else instead).update(ticks)
    return set(instead - beside)


def _file_names(subject: Any) -> list[str]:
    cells = subject.values() if isinstance(subject, dict) else ()
    names = [cell for cell in cells if isinstance(cell, str) and cell.lower().endswith(IMAGE_SUFFIXES)]
    return [name for name in names if not is_address(name)] or names  # an address says where the upload came from
