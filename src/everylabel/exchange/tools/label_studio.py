"""Label Studio's export, in full, as JSON-MIN or CSV, and the files of single tasks that its storage keeps.

The flat exports, JSON-MIN and CSV, mix a task's data with its answers, and are first made into whole tasks. Results go
back as tasks with a prediction beside their annotations.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit
from xml.etree import ElementTree

from everylabel.common.file_names import IMAGE_SUFFIXES, is_address
from everylabel.common.messages import InputError, listed
from everylabel.common.spreadsheet import column_key, read_sheet
from everylabel.exchange.boxes import region
from everylabel.exchange.labels import NO_SCORE, Export, Files, Label, Region, answered
from everylabel.exchange.results import Result, Results, Written, json_text
from everylabel.hierarchy.conventions import kind_of
from everylabel.survey.model_outputs import OWN_SOURCE
from everylabel.survey.questions import Answer, choose_questions, is_about_the_class

TITLE = "Label Studio"
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_IMAGE_FIELD = re.compile("image|img|photo|url")

Record = dict[str, Any]

_BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement", "history"}
_USUAL_DATA = re.compile(r"data.*|(camera|site|station|location|deployment|project|batch|folder|file|source)(id|name)?")

TASKS, PREDICTIONS, CONFIGURATION = "tasks.json", "predictions.json", "labeling_config.xml"
_IMAGE, _CONTROL = "image", "label"  # the names of the tags where the export does not give them
_PERSON = "may_show_person"  # a field of a task's data, by which the Data Manager can filter
_CHOOSE_MODEL = f'To see the predictions, choose "{OWN_SOURCE}" for prelabeling, under Settings > Annotation.'
_TAGS = {
    "choices": ("Choices", "Choice"),
    "taxonomy": ("Taxonomy", "Choice"),
    "rectanglelabels": ("RectangleLabels", "Label"),
}
_WHOLE_IMAGE = {"x": 0, "y": 0, "width": 100, "height": 100, "rotation": 0}  # in percent


class Task(NamedTuple):
    place: str
    image: str  # its path within Label Studio's storage, or its address
    record: Record  # as the full JSON has it, with the lists `annotations` and `predictions`


class Tick(NamedTuple):
    """A class that a result names."""

    kind: str  # of its control
    answer: Answer
    result: Record


def has_header(keys: set[str]) -> bool:
    return keys >= {"annotator", "annotationid", "leadtime"}


def has_json(value: Any) -> bool:
    layouts = {"data", "annotations"}, {"data", "completions"}, {"data", "predictions"}, {"annotator", "annotation_id"}
    records = (record for record in (value if isinstance(value, list) else [value]) if isinstance(record, dict))
    return any(_is_stored_annotation(record) or any(keys <= record.keys() for keys in layouts) for record in records)


def read(files: Files, question: str | None) -> Export:
    tasks = _read_tasks(files, question)
    chosen, note = _questions(tasks, question)
    votes, others = defaultdict[str, list[tuple[Label, Record]]](list), defaultdict[str, list[Label]](list)  # by image
    for place, path, task in tasks:
        name = _UPLOAD_PREFIX.sub("", unquote(urlsplit(path).path).rpartition("/")[2])
        image = Label(place, path, path, file_name=name, image_ids=(("task_id", str(task.get("id") or "")),))
        votes[path] += [(image, annotation) for annotation in task["annotations"]]
        others[path] += [label for prediction in task["predictions"] for label in _predicted(image, prediction, chosen)]
        others[path] += [image] * (not task["annotations"] and not others[path])

    offered, labels = {tick.answer for tick in _all_ticks(tasks, "annotations")}, []
    for path, own in votes.items():
        for order, (image, annotation) in enumerate(sorted(own, key=lambda vote: _age(vote[1]))):
            answers = _without_children_of_ticked_parents([tick.answer for tick in _ticks(annotation)], offered)
            labels += answered(_vote(image, annotation, order), answers, chosen, refine=True)
        labels += others[path]
    return Export(f"{len({task.place for task in tasks}):,} tasks", labels, [note], list(files))


def _read_tasks(files: Files, question: str | None) -> list[Task]:
    """Brings every layout into that of the full JSON. A task of the others comes once for each annotation."""
    tasks = []
    for file, parsed in files.items():
        value = _csv_records(file) if parsed is None else parsed
        records = value if isinstance(value, list) else [value]
        if any("annotator" in record for record in records):
            records = _as_tasks(records, question, file)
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
    taxonomies = [tick.answer[0] for tick in given if tick.kind == "taxonomy"]
    choices = {tick.answer[0] for tick in given if tick.kind == "choices"}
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
        for kind, value in (result.get("value") or {}).items():
            for answer in (value if isinstance(value, list) else [value]) if _is_answer_kind(kind) else ():
                path = tuple(str(step).strip() for step in (answer if isinstance(answer, list) else [answer]))
                if path and all(path):
                    yield Tick(kind, (result.get("from_name", kind), path), result)


def _is_stored_annotation(record: Record) -> bool:
    return "result" in record and isinstance(record.get("task"), dict)


def _age(annotation: Record) -> tuple[float, int]:
    """Sorts the oldest first: the flat exports start with the newest. Ids serve where times are unreadable."""
    try:
        times = [
            datetime.fromisoformat(annotation[name]) for name in ("created_at", "updated_at") if annotation.get(name)
        ]
    except (TypeError, ValueError):
        times = []
    number = str(annotation.get("id"))
    return max((time.timestamp() for time in times), default=0), int(number) if number.isdecimal() else 0


def _vote(image: Label, annotation: Record, order: int) -> Label:
    who = annotation.get("completed_by")
    who = (who.get("email") or who.get("id")) if isinstance(who, dict) else who
    is_skipped = annotation.get("was_cancelled") or annotation.get("skipped")
    return image._replace(
        annotator="" if who is None else str(who),
        verdict=str(order),
        boxes=_rectangles(annotation),
        left_out="the annotator skipped the task" if is_skipped else "",
        row_ids=(
            ("annotation_id", str(annotation.get("id") or "")),
            ("created_at", annotation.get("created_at") or ""),
        ),
    )


def _rectangles(annotation: Record) -> tuple[Region, ...]:
    """An annotation's boxes, which are in percent. One that is turned has its corner elsewhere, and is passed over."""
    drawn = ((tick.result["value"], tick.answer[1]) for tick in _ticks(annotation) if tick.kind == "rectanglelabels")
    return tuple(
        own
        for value, path in drawn
        if not value.get("rotation")
        for own in region([value.get(name) for name in ("x", "y", "width", "height")], kind_of(*path), size=(100, 100))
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


def _predicted(image: Label, prediction: Record, chosen: list[str]) -> list[Label]:
    """A region's score counts before that of the whole prediction. Label Studio writes 0 for a missing one."""
    own = [tick for tick in _ticks(prediction) if tick.answer[0] in chosen]
    scores = defaultdict(list)
    for tick in own:
        scores[tick.answer[1][-1]].append(tick.result.get("score") or prediction.get("score") or NO_SCORE)
    source = str(prediction.get("model_version") or "Label Studio's predictions")
    answers = list(dict.fromkeys(tick.answer for tick in own))
    labels = answered(image, answers, chosen, refine=True)
    return [
        label.by_model(source, max(scores[label.lineage[-1][1]], default=NO_SCORE)) for label in labels if label.lineage
    ]


def _is_image(value: Any) -> bool:
    return isinstance(value, str) and any(suffix in value.lower() for suffix in IMAGE_SUFFIXES)


def _is_answer_kind(kind: str) -> bool:
    """Whether a control of this type names classes. Those of boxes and other regions end in "labels"."""
    return kind in ("choices", "taxonomy") or kind.endswith("labels")


def _csv_records(file: Path) -> list[Record]:
    """The CSV export is JSON-MIN with a row per record."""
    sheet = read_sheet(file, ["annotator", "annotation_id"])
    names = {
        name: name if column_key(name) in map(column_key, _BOOKKEEPING) else typed
        for name, typed in sheet.attrs["typed"].items()
    }
    records: list[Any] = sheet.rename(columns=names).to_dict("records")
    for record in records:
        for name in [name for name, cell in record.items() if cell.startswith(("[", "{"))]:
            with suppress(ValueError):
                record[name] = json.loads(record[name])
    return records


def _as_tasks(records: list[Record], question: str | None, file: Path) -> list[Record]:
    """A task for each record, with its one annotation, if it has any."""
    controls = _controls_by_position(records) or _controls_by_content(records, question, file)
    # A list of names is one nested choice, unless single choices show that the list has one for each region.
    nested = {name for name in controls if not any(_is_text(record.get(name)) for record in records)}
    tasks = []
    for record in records:
        results = [result for name in controls for result in _results(name, record.get(name), name in nested)]
        annotation = {"id": record.get("annotation_id"), "completed_by": record.get("annotator"), "result": results}
        annotation |= {name: record[name] for name in ("created_at", "updated_at", "lead_time") if record.get(name)}
        data = {name: value for name, value in record.items() if name not in _BOOKKEEPING and name not in controls}
        tasks.append({"id": record.get("id"), "data": data, "annotations": [annotation] * _is_annotated(record)})
    return tasks


def _is_annotated(record: Record) -> bool:
    return bool(record.get("annotator") or record.get("annotation_id"))


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and value != ""


def _fields(records: list[Record]) -> list[str]:
    names = dict.fromkeys(name for record in records for name in record)
    images = {name for record in records for name, value in record.items() if _is_image(value)}
    return [name for name in names if name not in _BOOKKEEPING | images and name.lower() != "image"]


def _controls_by_position(records: list[Record]) -> list[str]:
    """JSON-MIN has the answers between the id and the annotator. The CSV's columns are in alphabetical order."""
    between = set()
    for names in (list(record) for record in records if {"id", "annotator"} <= record.keys()):
        between.update(names[names.index("id") + 1 : names.index("annotator")])
    return [name for name in _fields(records) if name in between]


def _controls_by_content(records: list[Record], question: str | None, file: Path) -> list[str]:
    """The fields that are surely answers, and the likeliest to hold the class. A tie needs the user's `question`."""
    unannotated = [record for record in records if not _is_annotated(record)]
    fields = [name for name in _fields(records) if all(record.get(name) in ("", None) for record in unannotated)]
    regions = [name for name in fields if any(_has_controls_form(record.get(name)) for record in records)]
    answers = regions + [name for name in fields if name not in regions and _differs_within_a_task(name, records)]
    if question:
        wanted = {name.strip().lower() for name in question.split(",")}
        asked = [name for name in _fields(records) if name.lower() in wanted]
        return list(dict.fromkeys(answers + asked)) if len(asked) == len(wanted) else fields

    def likelihood(name: str) -> tuple[int, ...]:
        values = {str(record[name]) for record in records if record.get(name) not in ("", None)}
        has_words = any(character.isalpha() for value in values for character in value)
        signs = (name in answers) + is_about_the_class(name) - bool(_USUAL_DATA.fullmatch(column_key(name)))
        return len(values) > 1, signs, has_words

    likelihoods = {name: likelihood(name) for name in fields}
    best = [name for name in fields if likelihoods[name] == max(likelihoods.values())]
    if len(best) > 1 and not set(best) <= set(answers):
        raise InputError(
            f'{file.name} does not show whether "{best[0]}" or "{best[1]}" holds the labels, since this export mixes '
            f"answers with the data of tasks. Name the column, as in --question {best[0]}, or export as JSON."
        )
    return list(dict.fromkeys(answers + best))


def _has_controls_form(value: Any) -> bool:
    parts = value if isinstance(value, list) else [value]
    return any(isinstance(part, dict) and any(map(_is_answer_kind, part)) for part in parts)


def _differs_within_a_task(name: str, records: list[Record]) -> bool:
    values = defaultdict(set)
    for record in records:
        values[record.get("id")].add(str(record.get(name)))
    return any(len(own) > 1 for task, own in values.items() if task)


def _results(name: str, value: Any, is_nested: bool) -> list[Record]:
    if value in ("", None):
        return []
    is_path = is_nested and isinstance(value, list) and all(map(_is_text, value)) and len(set(value)) == len(value)
    parts = value if isinstance(value, list) and not is_path else [value]
    values = [part if isinstance(part, dict) else {"choices": [part]} for part in parts]
    return [{"from_name": name, "type": next(filter(_is_answer_kind, own), ""), "value": own} for own in values]


def write(results: Results) -> Written:
    written = _into_project(results) if results.originals else _as_new_project(results)
    written.account += [_CHOOSE_MODEL, *results.on_people(f"have {_PERSON} in their task's data")]
    return written


def _prediction(results: list[Record], confidence: float) -> Record:
    return {"model_version": OWN_SOURCE, "score": confidence, "result": results}


def _into_project(results: Results) -> Written:
    question = results.origin.question if results.origin else None
    tasks, tag = _whole_tasks(_read_tasks(results.parsed_originals(), question)), results.image_tag or _IMAGE
    is_tag_assumed = _name_the_image_tag(tasks, tag)
    controls = _Controls(tasks, _questions(tasks, question)[0])
    by_key, for_existing, lacking = {result.key: result for result in results.rows}, [], set()
    for _, image, task in tasks:
        task["predictions"] = [own for own in task["predictions"] if own.get("model_version") != OWN_SOURCE]
        if (result := by_key.get(image)) and result.may_show_person:
            task["data"][_PERSON] = True
        if not (result and result.node):
            continue
        # A project can show only its own choices, so a class from elsewhere becomes the lowest of them above it.
        paths = filter(None, map(results.path_in_tool, reversed(results.lineage(result.node))))
        if answers := controls.results_for(next(paths, [])):
            task["predictions"].append(_prediction(answers, result.confidence))
            for_existing.append({"task": task.get("id"), **task["predictions"][-1]})
        else:
            lacking.add(result.node)
    written = Written({TASKS: json_text([task.record for task in tasks])}, [])
    written.account.append(
        f"{TASKS} has all {len(tasks):,} tasks with their annotations, and a prediction by {OWN_SOURCE} for "
        f"{len(for_existing):,}. Import it into a new project: in the old one, every task would be there twice."
    )
    if all(isinstance(prediction["task"], int) for prediction in for_existing):
        written.texts[PREDICTIONS] = json_text(for_existing)
        written.account.append(f"For the old project, post {PREDICTIONS} to /api/projects/ID/import/predictions.")
    if is_tag_assumed:
        field = _image_field(tasks[0].record["data"], tasks[0].place)
        written.texts[CONFIGURATION] = _configuration(tag, field, controls.offered())
        written.account.append(
            f'This export does not name the Image tag, so it is taken to be "{tag}", as in {CONFIGURATION}. Label '
            "Studio drops predictions for a tag that a project lacks. If yours has another name, give --image-tag."
        )
    if lacking:
        written.account.append(
            f"No prediction is written for classes that the project lacks: {listed(sorted(lacking))}."
        )
    written.account += results.strangers({task.image for task in tasks})
    return written


def _name_the_image_tag(tasks: list[Task], tag: str) -> bool:
    """Gives the tag to the results that lack it, as those of the flat exports do. Says whether there were any."""
    results = (own for task in tasks for opinion in task.record["annotations"] for own in opinion.get("result") or [])
    lacking = [result for result in results if "from_name" in result and "to_name" not in result]
    for result in lacking:
        result["to_name"] = tag
    return bool(lacking)


def _whole_tasks(tasks: list[Task]) -> list[Task]:
    """Each task once, as an import takes it. The flat exports repeat a task for each annotation."""
    whole: dict[tuple[str, str], Task] = {}
    for task in tasks:
        annotations = task.record["annotations"]
        for record, name in product((task.record, *annotations), ("id", "completed_by")):
            if isinstance(record.get(name), str) and record[name].isdecimal():
                record[name] = int(record[name])
        for annotation in annotations:
            annotation.setdefault("ground_truth", False)  # an import takes it for true
        if (first := whole.setdefault((task.image, str(task.record.get("id") or task.place)), task)) is not task:
            first.record["annotations"] += annotations
    return list(whole.values())


class _Controls:
    """The controls whose answers are the labels, as far as the export shows them."""

    def __init__(self, tasks: list[Task], chosen: list[str]):
        self.chosen, self.examples, self.paths = chosen, dict[str, Tick](), defaultdict[str, set[tuple[str, ...]]](set)
        for tick in _all_ticks(tasks, "annotations") + _all_ticks(tasks, "predictions"):
            name, path = tick.answer
            self.examples.setdefault(name, tick)
            self.paths[name].update(path[:depth] for depth in range(1, len(path) + 1))

    def offered(self) -> list[tuple[str, str, list[tuple[str, ...]]]]:
        """The name, kind and paths of each control that can be written, with parents before their children."""
        return [
            (name, tick.kind, sorted(self.paths[name])) for name, tick in self.examples.items() if tick.kind in _TAGS
        ]

    def results_for(self, path: list[str]) -> list[Record]:
        """Each control in turn takes as much of the path as it has a choice for."""
        results = []
        for name in self.chosen:
            known = (depth for depth in range(1, len(path) + 1) if tuple(path[:depth]) in self.paths[name])
            if taken := max(known, default=0):
                results.append(self._result(name, path[:taken]))
                path = path[taken:]
        return results

    def _result(self, name: str, path: list[str]) -> Record:
        kind, _, example = self.examples[name]
        is_nested = any(isinstance(answer, list) for answer in example["value"][kind])
        value: dict[str, Any] = {kind: [path if is_nested else path[-1]]}
        if kind == "rectanglelabels":
            value |= _WHOLE_IMAGE
        elif kind not in ("choices", "taxonomy"):
            raise InputError(
                f'The labels come from the control "{name}", which marks regions ({kind}), and the model finds none. '
                "Choose another --format."
            )
        return {"from_name": name, "to_name": example.get("to_name", _IMAGE), "type": kind, "value": value}


def _as_new_project(results: Results) -> Written:
    tasks, tag, storage = [], results.image_tag or _IMAGE, _storage(results)
    for result in results.rows:
        value = {"taxonomy": [results.lineage(result.node)]}
        answer = {"from_name": _CONTROL, "to_name": tag, "type": "taxonomy", "value": value}
        predictions = [_prediction([answer], result.confidence)] if result.node else []
        address = _address(result)
        if storage and not address:
            path = Path(os.path.relpath(results.survey / result.file, storage.parent))
            address = f"/data/local-files/?d={quote(path.as_posix())}"
        data = {_IMAGE: address} | ({_PERSON: True} if result.may_show_person else {})
        tasks.append({"data": data, "predictions": predictions})
    account = [
        f"{TASKS} has {len(tasks):,} tasks, {results.with_class:,} of them with a prediction by {OWN_SOURCE}.",
        f"Import it into a project whose labeling interface is {CONFIGURATION}.",
    ]
    if storage:
        account.append(
            "For the images, start Label Studio with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true and "
            f"LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={storage.parent}. Then add a source storage of local files on "
            f"{storage} to the project, and do not sync it, which would add each task again."
        )
    paths = list(filter(None, (tuple(results.lineage(node)) for node in results.tree.nodes)))  # parents come first
    configuration = _configuration(tag, _IMAGE, [(_CONTROL, "taxonomy", paths)])
    return Written({TASKS: json_text(tasks), CONFIGURATION: configuration}, account)


def _address(result: Result) -> str:
    return result.url or (result.file if is_address(result.file) else "")


def _storage(results: Results) -> Path | None:
    """Label Studio serves only files that lie in a storage of the project, which must be below its document root."""
    survey = Path(os.path.normpath(results.survey.absolute()))
    folders = {os.path.normpath((survey / row.file).parent) for row in results.rows if not _address(row)}
    if not folders:
        return None
    lowest = Path(os.path.commonpath(folders))
    return survey / lowest.relative_to(survey).parts[0] if survey in lowest.parents else lowest


def _configuration(tag: str, field: str, controls: list[tuple[str, str, list[tuple[str, ...]]]]) -> str:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name=tag, value=f"${field}")
    for name, kind, paths in controls:
        (control, choice), is_nested = _TAGS[kind], kind == "choices" and any(len(path) > 1 for path in paths)
        attributes = {"name": name, "toName": tag} | ({"allowNested": "true"} if is_nested else {})
        elements: dict[tuple[str, ...], ElementTree.Element] = {(): ElementTree.SubElement(view, control, attributes)}
        for path in paths:
            elements[path] = ElementTree.SubElement(elements[path[:-1]], choice, value=path[-1])
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"


WRITERS = {"label-studio": write}
