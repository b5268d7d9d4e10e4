"""Zooniverse's export of classifications, with the images' addresses from its export of subjects, if that is there."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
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


class _Task(NamedTuple):
    name: str
    wording: str
    kind: str
    paths: list[tuple[str, ...]]  # one per answer
    counts: dict[str, str]  # a survey's answer to "How many?", by choice


def read(files: Files, question: str | None) -> Export:
    rows, addresses = [], {}
    for file in files:
        wanted = (*_COLUMNS, *_SUBJECTS, "annotations", "subject_ids")
        sheet = read_sheet(file, ["annotations", "subject_ids"], also_accept=_SUBJECTS.issubset, only=wanted)
        for row in sheet.itertuples():
            place = f"{file.name}, line {row.Index}"
            if row.locations:
                urls = _json(row.locations, dict, place)  # their keys count from "0"
                addresses[name_key(row.subject_id)] = [urls[key] for key in sorted(urls, key=as_number)]
            else:
                rows.append((place, row, list(_tasks(_json(row.annotations, list, place)))))
    if not rows:
        raise InputError(f"{next(iter(files)).name} holds no classifications. Request that export too.")

    # Each workflow numbers its tasks from T0. One that is worded as in an earlier workflow is that question.
    owners: dict[tuple[str, str], str] = {}
    for _, row, tasks in rows:
        for task in tasks:
            owners.setdefault(task[:2], row.workflow_id)
    uses = Counter(name for name, _ in {(name, owner) for (name, _), owner in owners.items()})
    asked = {key: f"{owner}:{key[0]}" if uses[key[0]] > 1 else key[0] for key, owner in owners.items()}
    said = [[(asked[task[:2]], path) for task in tasks for path in task.paths] for *_, tasks in rows]
    kinds = {asked[task[:2]]: task.kind for *_, tasks in rows for task in tasks if task.paths}
    surveys = (name for name, kind in kinds.items() if kind == "survey")
    chosen, note = choose_questions((answer for own in said for answer in own), question, surveys)
    # Only a workflow that asks the question has shortcuts past it.
    workflows = {row.workflow_id for _, row, tasks in rows for task in tasks if asked[task[:2]] in chosen}
    ticks = {asked[key] for key, owner in owners.items() if owner in workflows and kinds.get(asked[key]) == "ticks"}
    shortcuts = _shortcuts(said, chosen, ticks)

    labels, most_names, most_frames = [], 0, 0
    for (place, row, tasks), answers in zip(rows, said, strict=True):
        subject = name_key(re.split("[;,]", row.subject_ids)[0])
        names = _file_names(_json(row.subject_data or "{}", dict, place).get(subject))
        if not any(name in chosen for name, _ in answers):
            answers = [(chosen[0], path) for name, path in answers if (name, path) in shortcuts]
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
    lookalikes = _lookalikes(rows, said, [name for name in chosen if kinds[name] == "survey"])
    return Export(f"{len(rows):,} classifications", labels, notes, lookalikes=lookalikes)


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


def _lookalikes(rows: list[Any], said: list[list[Answer]], chosen: list[str]) -> list[tuple[str, str]]:
    """Editing a workflow can change the code of a choice: older ones were made by dropping the vowels."""
    versions = defaultdict(set)
    for (_, row, _), answers in zip(rows, said, strict=True):
        for path in (path for name, path in answers if name in chosen):
            versions[path[-1]].add((row.workflow_id, row.workflow_version))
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


def _shortcuts(said: list[list[Answer]], chosen: list[str], ticks: set[str]) -> set[Answer]:
    """Ticks such as "Nothing here", which come instead of an answer. Those that come beside one describe it."""
    instead = Counter[Answer]()
    for answers in said:
        is_answered = any(name in chosen for name, _ in answers)
        for answer in answers:
            instead[answer] += -1 if is_answered else 1
    return {answer for answer, surplus in instead.items() if surplus > 0 and answer[0] in ticks}


def _file_names(subject: Any) -> list[str]:
    cells = subject.values() if isinstance(subject, dict) else ()
    names = [cell for cell in cells if isinstance(cell, str) and cell.lower().endswith(IMAGE_SUFFIXES)]
    return [name for name in names if not is_address(name)] or names  # an address says where the upload came from
