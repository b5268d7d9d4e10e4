"""Label Studio's export, in full, as JSON-MIN or CSV, and the files of single tasks that its storage keeps.

The flat exports, JSON-MIN and CSV, mix a task's data with its answers, and are first made into whole tasks. Results go
back as tasks with a prediction beside their annotations.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit
from xml.etree import ElementTree

from everylabel.common.cells import as_number
from everylabel.common.file_names import IMAGE_SUFFIXES, is_address
from everylabel.common.messages import InputError, listed
from everylabel.common.spreadsheet import column_key, read_sheet
from everylabel.exchange.labels import NO_SCORE, Export, Files, Label, Region, answered
from everylabel.exchange.results import Results, Written, json_text
from everylabel.hierarchy.conventions import kind_of
from everylabel.survey.model_outputs import OWN_SOURCE
from everylabel.survey.questions import Answer, choose_questions, is_about_the_class

TITLE = "Label Studio"
HEADERS = [["annotator", "annotation_id", "lead_time"]]
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_IMAGE_FIELD = re.compile("image|img|photo|url")
_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "history"}
_USUAL_DATA = re.compile(r"data.*|(camera|site|station|location|deployment|project|batch|folder|file|source)(id|name)?")
TASKS, PREDICTIONS, CONFIGURATION = "tasks.json", "predictions.json", "labeling_config.xml"
_IMAGE, _CONTROL = "image", "label"  # the names of the tags where the export does not give them
_PERSON = "may_show_person"  # a field of a task's data, by which the Data Manager can filter
_CHOOSE_MODEL = f'To see the predictions, choose "{OWN_SOURCE}" for prelabeling, under Settings > Annotation.'
_TAGS = {"choices": "Choices", "taxonomy": "Taxonomy", "rectanglelabels": "RectangleLabels"}  # by kind of control
_WHOLE_IMAGE = {"x": 0, "y": 0, "width": 100, "height": 100, "rotation": 0}  # in percent

Record = dict[str, Any]


class Task(NamedTuple):
    place: str
    image: str  # its path within Label Studio's storage, or its address
    record: Record  # as the full JSON has it, with the lists `annotations` and `predictions`

    @property
    def identity(self) -> tuple[str, str]:
        return self.image, str(self.record.get("id") or self.place)


class Tick(NamedTuple):
    """A class that a result names."""

    kind: str  # of its control
    control: str
    path: tuple[str, ...]
    result: Record

    @property
    def answer(self) -> Answer:
        return self.control, self.path


def has_json(value: Any) -> bool:
    layouts = {"data", "annotations"}, {"data", "completions"}, {"data", "predictions"}, {"annotator", "annotation_id"}
    records = (record for record in _as_list(value) if isinstance(record, dict))
    return any(_is_stored_annotation(record) or any(keys <= record.keys() for keys in layouts) for record in records)


def read(files: Files, question: str | None) -> Export:
    tasks = _read_tasks(files, question)
    chosen, note = _questions(tasks, question)
    votes, others = defaultdict[str, list[tuple[Label, Record]]](list), defaultdict[str, list[Label]](list)  # by image
    for place, path, task in tasks:
        name = _UPLOAD_PREFIX.sub("", unquote(urlsplit(path).path).rpartition("/")[2])
        image = Label(place, path, path, file_name=name, image_ids={"task_id": str(task.get("id") or "")})
        votes[path] += [(image, annotation) for annotation in task["annotations"]]
        others[path] += [label for prediction in task["predictions"] for label in _predicted(image, prediction, chosen)]
        if not (task["annotations"] or others[path]):
            others[path].append(image)

    offered, labels = {tick.answer for tick in _all_ticks(tasks, "annotations")}, []
    for path, own in votes.items():
        for order, (image, annotation) in enumerate(sorted(own, key=lambda vote: _age(vote[1]))):
            answers = _without_children_of_ticked_parents([tick.answer for tick in _ticks(annotation)], offered)
            labels += answered(_vote(image, annotation, order), answers, chosen, refine=True)
        labels += others[path]
    return Export(f"{len({task.identity for task in tasks}):,} tasks", labels, [note], list(files))


def _read_tasks(files: Files, question: str | None) -> list[Task]:
    """Brings every layout into that of the full JSON. The others repeat a task for each annotation."""
    tasks = []
    for file, parsed in files.items():
        records = _csv_records(file) if parsed is None else _as_list(parsed)
        if any("annotator" in record for record in records):
            records = list(_as_tasks(records, question, file))
        for number, task in enumerate(records, start=1):
            if _is_stored_annotation(task):
                task = task.pop("task") | {"annotations": [task]}
            older = task.pop("completions", None)
            task["annotations"] = task.get("annotations") or older or []
            task["predictions"] = [own for own in task.get("predictions") or [] if isinstance(own, dict)]  # or ids
            place = f"{file.name}, task {task.get('id') or number}"
            tasks.append(Task(place, _path(task["data"][_image_field(task["data"], place)]), task))
    return tasks


def _questions(tasks: list[Task], question: str | None) -> tuple[list[str], str]:
    """The controls whose answers are the labels, and a note. Models' answers count only where people gave none."""
    given = _all_ticks(tasks, "annotations") or _all_ticks(tasks, "predictions")
    taxonomies = [tick.control for tick in given if tick.kind == "taxonomy"]
    choices = {tick.control for tick in given if tick.kind == "choices"}
    preferred = taxonomies[:1] or (choices if len(choices) == 1 else ())
    return choose_questions((tick.answer for tick in given), question, preferred)


def _image_field(data: Record, place: str) -> str:
    texts = [name for name, value in data.items() if isinstance(value, str)]
    likely = [name for name in texts if _is_image(data[name])] + list(filter(_IMAGE_FIELD.search, texts))
    if (field := _IMAGE if data.get(_IMAGE) else next(iter(likely), None)) not in texts:
        raise InputError(f'{place}: its data names no single image. Call that field "image".')
    return str(field)


def _path(address: str) -> str:
    if local := re.search(r"/data/local-files/?\?d=(.*)", address):
        return unquote(local[1])  # a + in it is part of the name
    return unquote(address.removeprefix("/data/")) if address.startswith("/data/upload/") else address


def _all_ticks(tasks: list[Task], opinions: str) -> list[Tick]:
    """The ticks in all "annotations", or in all "predictions"."""
    return [tick for task in tasks for opinion in task.record[opinions] for tick in _ticks(opinion)]


def _ticks(annotation: Record) -> Iterator[Tick]:
    for result in annotation.get("result") or []:
        for kind in filter(_is_answer_kind, result.get("value") or {}):
            for answer in _as_list(result["value"][kind]):
                path = tuple(str(step).strip() for step in _as_list(answer))
                if path and all(path):
                    yield Tick(kind, result.get("from_name", kind), path, result)


def _age(annotation: Record) -> tuple[float, int]:
    """Sorts the oldest first: the flat exports start with the newest. Ids serve where times are unreadable."""
    time, number = 0.0, str(annotation.get("id"))
    with suppress(TypeError, ValueError):
        stamps = filter(None, map(annotation.get, ("created_at", "updated_at")))
        time = max(datetime.fromisoformat(stamp).timestamp() for stamp in stamps)
    return time, int(number) if number.isdecimal() else 0


def _vote(image: Label, annotation: Record, order: int) -> Label:
    who = annotation.get("completed_by")
    who = (who.get("email") or who.get("id")) if isinstance(who, dict) else who
    is_skipped = annotation.get("was_cancelled") or annotation.get("skipped")
    boxes: tuple[Region, ...] = ()
    for tick in _ticks(annotation):
        value = tick.result["value"]
        if tick.kind == "rectanglelabels" and not value.get("rotation"):  # a turned box has its corner elsewhere
            box = [value.get(name) for name in ("x", "y", "width", "height")]
            boxes += Region.parse(box, kind_of(*tick.path), NO_SCORE, size=(100, 100))
    return image._replace(
        annotator="" if who is None else str(who),
        verdict=str(order),
        boxes=boxes,
        left_out="the annotator skipped the task" if is_skipped else "",
        row_ids={"annotation_id": str(annotation.get("id") or ""), "created_at": annotation.get("created_at") or ""},
    )


def _without_children_of_ticked_parents(answers: list[Answer], offered: set[Answer]) -> list[Answer]:
    """Ticking a nested choice ticks all that lies under it. The annotator then meant only the parent."""

    def under(parent: Answer, among: set[Answer]) -> set[Answer]:
        name, path = parent
        return {answer for answer in among - {parent} if answer[0] == name and answer[1][: len(path)] == path}

    ticked, implied = set(answers), set[Answer]()
    for parent in ticked if len(ticked) > 2 else ():
        children = under(parent, ticked)
        ends = [child for child in children if not under(child, children)]
        if len(ends) > 1 and children == under(parent, offered):
            implied |= children
    return [answer for answer in answers if answer not in implied]


def _predicted(image: Label, prediction: Record, chosen: list[str]) -> Iterator[Label]:
    """A region's score counts before that of the whole prediction. Label Studio writes 0 for a missing one."""
    ticks = [tick for tick in _ticks(prediction) if tick.control in chosen]
    source = str(prediction.get("model_version") or "Label Studio's predictions")
    for label in answered(image, list(dict.fromkeys(tick.answer for tick in ticks)), chosen, refine=True):
        own = (tick.result for tick in ticks if label.name in tick.path)
        scores = [result.get("score") or prediction.get("score") or NO_SCORE for result in own]
        if scores:
            yield label.by_model(source, max(scores, key=as_number))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _is_stored_annotation(record: Record) -> bool:
    return "result" in record and isinstance(record.get("task"), dict)


def _is_image(value: Any) -> bool:
    return isinstance(value, str) and any(suffix in value.lower() for suffix in IMAGE_SUFFIXES)


def _is_answer_kind(kind: str) -> bool:
    """Whether a control of this type names classes. Those of boxes and other regions end in "labels"."""
    return kind in ("choices", "taxonomy") or kind.endswith("labels")


def _csv_records(file: Path) -> list[Record]:
    """The CSV export is JSON-MIN with a row per record."""
    sheet = read_sheet(file, ["annotator", "annotation_id"])
    own = set(map(column_key, _BOOKKEEPING))
    names = {name: typed for name, typed in sheet.attrs["typed"].items() if column_key(name) not in own}
    records: list[Any] = sheet.rename(columns=names).to_dict("records")
    for record in records:
        for name, cell in record.items():
            if cell.startswith(("[", "{")):
                with suppress(ValueError):
                    record[name] = json.loads(cell)
    return records


def _as_tasks(records: list[Record], question: str | None, file: Path) -> Iterator[Record]:
    """A task for each record of a flat export, with its one annotation, if it has any."""
    names = dict.fromkeys(name for record in records for name in record if name not in _BOOKKEEPING)
    cells = {name: [record[name] for record in records if record.get(name) not in ("", None)] for name in names}
    cells = {name: own for name, own in cells.items() if name.lower() != _IMAGE and not any(map(_is_image, own))}
    # JSON-MIN has the answers between the id and the annotator. The CSV's columns are in alphabetical order.
    orders = (list(record) for record in records if {"id", "annotator"} <= record.keys())
    between = {name for own in orders for name in own[own.index("id") + 1 : own.index("annotator")]}
    controls = [name for name in cells if name in between] or _controls_by_content(records, cells, question, file)
    # A list of names is one nested choice, unless single choices show that the list has one for each region.
    is_nested = {name: not any(isinstance(cell, str) for cell in cells[name]) for name in controls}
    for record in records:
        results = [result for name in controls for result in _results(name, record.get(name), is_nested[name])]
        annotation = {"id": record.get("annotation_id"), "completed_by": record.get("annotator"), "result": results}
        annotation |= {name: record[name] for name in ("created_at", "updated_at", "lead_time") if record.get(name)}
        data = {name: value for name, value in record.items() if name not in _BOOKKEEPING and name not in controls}
        yield {"id": record.get("id"), "data": data, "annotations": [annotation] if _is_annotated(record) else []}


def _is_annotated(record: Record) -> bool:
    return bool(record.get("annotator") or record.get("annotation_id"))


def _controls_by_content(records: list[Record], cells: Record, question: str | None, file: Path) -> list[str]:
    """The fields that are surely answers, and the likeliest to hold the class. A tie needs the user's `question`.

    `cells` has the values of each field that may be an answer.
    """

    def has_controls_form(name: str) -> bool:
        parts = (part for cell in cells[name] for part in _as_list(cell))
        return any(isinstance(part, dict) and any(map(_is_answer_kind, part)) for part in parts)

    def differs_within_a_task(name: str) -> bool:
        pairs = {(record["id"], str(record.get(name))) for record in records if record.get("id")}
        return len(pairs) > len({task for task, _ in pairs})

    def likelihood(name: str) -> tuple[int, ...]:
        values = set(map(str, cells[name]))
        has_words = any(character.isalpha() for value in values for character in value)
        signs = (name in answers) + is_about_the_class(name) - bool(_USUAL_DATA.fullmatch(column_key(name)))
        return len(values) > 1, signs, has_words

    unannotated = [record for record in records if not _is_annotated(record)]
    fields = [name for name in cells if all(record.get(name) in ("", None) for record in unannotated)]
    answers = [*filter(has_controls_form, fields), *filter(differs_within_a_task, fields)]
    if question:
        wanted = {name.strip().lower() for name in question.split(",")}
        asked = [name for name in cells if name.lower() in wanted]
        return list(dict.fromkeys(answers + asked)) if len(asked) == len(wanted) else fields
    likelihoods = {name: likelihood(name) for name in fields}
    best = [name for name in fields if likelihoods[name] == max(likelihoods.values())]
    if len(best) > 1 and not set(best) <= set(answers):
        raise InputError(
            f'{file.name} does not show whether "{best[0]}" or "{best[1]}" holds the labels, since this export mixes '
            f"answers with the data of tasks. Name the column, as in --question {best[0]}, or export as JSON."
        )
    return list(dict.fromkeys(answers + best))


def _results(name: str, value: Any, is_nested: bool) -> list[Record]:
    if value in ("", None):
        return []
    is_path = is_nested and isinstance(value, list) and all(isinstance(step, str) for step in value)
    parts = [value] if is_path and len(set(value)) == len(value) else _as_list(value)
    values = [part if isinstance(part, dict) else {"choices": [part]} for part in parts]
    return [{"from_name": name, "type": next(filter(_is_answer_kind, own), ""), "value": own} for own in values]


class _Control(NamedTuple):
    """A question of a project, with the `paths` of its choices."""

    name: str
    kind: str
    image_tag: str
    is_nested: bool
    paths: set[tuple[str, ...]]

    def result(self, path: list[str]) -> Record:
        if self.kind not in _TAGS:
            raise InputError(
                f'The labels come from the control "{self.name}", which marks regions ({self.kind}), and the model '
                "finds none. Choose another --format."
            )
        box = _WHOLE_IMAGE if self.kind == "rectanglelabels" else {}
        value = {self.kind: [path if self.is_nested else path[-1]], **box}
        return {"from_name": self.name, "to_name": self.image_tag, "type": self.kind, "value": value}


def write(results: Results) -> Written:
    written = (_into_project if results.origin else _as_new_project)(results, results.options.image_tag or _IMAGE)
    written.account += [_CHOOSE_MODEL, results.on_people(f"have {_PERSON} in their task's data")]
    return written


def _into_project(results: Results, tag: str) -> Written:
    question = results.origin.question if results.origin else None
    tasks, is_tag_assumed = _whole_tasks(_read_tasks(results.parsed_originals(), question)), False
    for annotation in (annotation for task in tasks for annotation in task.record["annotations"]):
        annotation.setdefault("ground_truth", False)  # an import takes it for true
        for answer in annotation.get("result") or []:
            if "from_name" in answer and "to_name" not in answer:  # as in the flat exports
                answer["to_name"], is_tag_assumed = tag, True
    controls = _controls(tasks)
    chosen = [controls[name] for name in _questions(tasks, question)[0]]
    by_key, for_existing, lacking = {result.key: result for result in results.rows}, [], set()
    for _, image, task in tasks:
        task["predictions"] = [own for own in task["predictions"] if own.get("model_version") != OWN_SOURCE]
        if (result := by_key.get(image)) and result.may_show_person:
            task["data"][_PERSON] = True
        if not (result and result.node):
            continue
        # A project can show only its own choices, so a class from elsewhere becomes the lowest of them above it.
        paths = filter(None, map(results.path_in_tool, reversed(results.lineage(result.node))))
        if prediction := _prediction(chosen, next(paths, []), result.confidence):
            task["predictions"].append(prediction)
            for_existing.append({"task": task.get("id"), **prediction})
        else:
            lacking.add(result.node)
    texts = {TASKS: json_text([task.record for task in tasks])}
    account = [
        f"{TASKS} has all {len(tasks):,} tasks with their annotations, and a prediction by {OWN_SOURCE} for "
        f"{len(for_existing):,}. Import it into a new project: in the old one, every task would be there twice."
    ]
    if all(isinstance(prediction["task"], int) for prediction in for_existing):
        texts[PREDICTIONS] = json_text(for_existing)
        account.append(f"For the old project, post {PREDICTIONS} to /api/projects/ID/import/predictions.")
    if is_tag_assumed:
        field = _image_field(tasks[0].record["data"], tasks[0].place)
        texts[CONFIGURATION] = _configuration(tag, field, controls.values())
        account.append(
            f'This export does not name the Image tag, so it is taken to be "{tag}", as in {CONFIGURATION}. Label '
            "Studio drops predictions for a tag that a project lacks. If yours has another name, give --image-tag."
        )
    if lacking:
        account.append(f"No prediction is written for classes that the project lacks: {listed(sorted(lacking))}.")
    return Written(texts, [*account, results.strangers({task.image for task in tasks})])


def _whole_tasks(tasks: list[Task]) -> list[Task]:
    """Each task once and with numbers for ids, as an import takes it."""
    whole: dict[tuple[str, str], Task] = {}
    for task in tasks:
        for record, name in product((task.record, *task.record["annotations"]), ("id", "completed_by")):
            if str(record.get(name)).isdecimal():
                record[name] = int(record[name])
        if (first := whole.setdefault(task.identity, task)) is not task:
            first.record["annotations"] += task.record["annotations"]
    return list(whole.values())


def _controls(tasks: list[Task]) -> dict[str, _Control]:
    """A project's controls by name, as far as its export shows them."""
    controls: dict[str, _Control] = {}
    for kind, name, path, result in _all_ticks(tasks, "annotations") + _all_ticks(tasks, "predictions"):
        is_nested = any(isinstance(answer, list) for answer in result["value"][kind])
        control = controls.setdefault(name, _Control(name, kind, result.get("to_name", _IMAGE), is_nested, set()))
        control.paths.update(path[:depth] for depth in range(1, len(path) + 1))
    return controls


def _prediction(controls: list[_Control], path: list[str], confidence: float) -> Record | None:
    """Each control in turn takes as much of a class's path as it has a choice for. None if none takes any."""
    results = []
    for control in controls:
        if taken := max((depth for depth in range(len(path) + 1) if tuple(path[:depth]) in control.paths), default=0):
            results.append(control.result(path[:taken]))
            path = path[taken:]
    return {"model_version": OWN_SOURCE, "score": confidence, "result": results} if results else None


def _as_new_project(results: Results, tag: str) -> Written:
    paths = {tuple(results.lineage(node)) for node in results.tree.nodes} - {()}
    control = _Control(_CONTROL, "taxonomy", tag, is_nested=True, paths=paths)
    addresses = [row.url or (row.file if is_address(row.file) else "") for row in results.rows]
    local_files = [row.file for row, address in zip(results.rows, addresses, strict=True) if not address]
    tasks, storage = [], _storage(results.survey, local_files)
    for row, address in zip(results.rows, addresses, strict=True):
        if not address:
            path = Path(os.path.relpath(results.survey / row.file, storage.parent))
            address = f"/data/local-files/?d={quote(path.as_posix())}"
        data = {_IMAGE: address} | ({_PERSON: True} if row.may_show_person else {})
        predictions = [_prediction([control], results.lineage(row.node), row.confidence)] if row.node else []
        tasks.append({"data": data, "predictions": predictions})
    account = [
        f"{TASKS} has {len(tasks):,} tasks, {results.with_class:,} of them with a prediction by {OWN_SOURCE}.",
        f"Import it into a project whose labeling interface is {CONFIGURATION}.",
    ]
    if local_files:
        account.append(
            "For the images, start Label Studio with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true and "
            f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={storage.parent}. Then add a source storage of local files on "
            f"{storage} to the project, and do not sync it, which would add each task again."
        )
    return Written({TASKS: json_text(tasks), CONFIGURATION: _configuration(tag, _IMAGE, [control])}, account)


def _storage(survey: Path, files: list[str]) -> Path:
    """Label Studio serves only files that lie in a storage of the project, which must be below its document root."""
    survey = Path(os.path.normpath(survey.absolute()))
    lowest = Path(os.path.commonpath([os.path.normpath((survey / file).parent) for file in files] or [str(survey)]))
    return survey / lowest.relative_to(survey).parts[0] if survey in lowest.parents else lowest


def _configuration(tag: str, field: str, controls: Iterable[_Control]) -> str:
    """The labeling interface, with those of the controls that can be written."""
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name=tag, value=f"${field}")
    for name, kind, _, _, paths in (control for control in controls if control.kind in _TAGS):
        nesting = {"allowNested": "true"} if kind == "choices" and any(len(path) > 1 for path in paths) else {}
        top = ElementTree.SubElement(view, _TAGS[kind], {"name": name, "toName": tag, **nesting})
        elements: dict[tuple[str, ...], ElementTree.Element] = {(): top}
        for path in sorted(paths):  # parents come first
            choice = "Label" if kind == "rectanglelabels" else "Choice"
            elements[path] = ElementTree.SubElement(elements[path[:-1]], choice, value=path[-1])
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"


WRITERS = {"label-studio": write}
