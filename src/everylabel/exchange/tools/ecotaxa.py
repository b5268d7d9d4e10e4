"""EcoTaxa's TSV export: a row per object, or per image of it."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path, PurePosixPath

import pandas as pd

from everylabel.common.spreadsheet import is_unnamed
from everylabel.exchange.labels import NO_SCORE, ONLY_PREDICTED, Export, Files, Label, folder_prefixes, read_rows
from everylabel.exchange.results import Result, Results, Written, table_text
from everylabel.hierarchy.conventions import OTHER
from everylabel.hierarchy.lineages import unranked
from everylabel.survey.model_outputs import OWN_SOURCE

TITLE = "EcoTaxa"
PREFIX = "object_annotation_"
# The free columns in which `everylabel export` says what the model makes of an object.
OWN_CATEGORY, OWN_CONFIDENCE = "object_everylabel_category", "object_everylabel_confidence"
OWN_PERSON = "object_everylabel_person"
_ANNOTATION = ("hierarchy", "category", "category_id", "parent_category", "status", "person_name")
HEADERS = [["object_id", column] for column in (OWN_CATEGORY, *(PREFIX + name for name in _ANNOTATION))]
_COLUMNS = (
    *("img_file_name", "sample_id", "object_date", "object_time", "classif_auto_score", OWN_CATEGORY, OWN_CONFIDENCE),
    *(PREFIX + name for name in _ANNOTATION),
)
_NO_TAXA = {"not-living", "temporary", "detritus", "artefact", "other"}
_NO_HIERARCHY = (
    "Without the column object_annotation_hierarchy, few classes are known to lie within others. "
    "The general export has it, or give --hierarchy."
)
_CATEGORY, _CATEGORY_ID, _STATUS = (PREFIX + name for name in ("category", "category_id", "status"))
_TEXT, _NUMBER = "[t]", "[f]"

Names = tuple[str, ...]


def read(files: Files, question: str | None) -> Export:
    labels, paths, first_images, has_hierarchy = [], [], dict[str, str](), False
    for file, folder in folder_prefixes(files).items():  # a backup has a folder per sample
        sheet = _rows(file)
        has_hierarchy |= any(sheet.hierarchy)
        for row in sheet.itertuples():
            image = folder + (row.img_file_name or row.object_id)
            is_first = first_images.setdefault(row.key, image) == image
            label = Label(
                *(row.place, row.key, image),
                annotator="" if is_unnamed(row.person_name) else row.person_name,
                group=row.sample_id,
                left_out="" if is_first else "it is a further image of its object, such as a mask",
                time=_time(row.object_date, row.object_time),
                image_ids={"object_id": row.object_id},
            )
            path, status = category_path(row.hierarchy, row.category, row.parent_category), row.status[:1].lower()
            own = row.object_everylabel_category
            if own and ((not path and not status) or (status == "p" and row.category == own)):  # what `export` wrote
                label = label.by_model(OWN_SOURCE, row.object_everylabel_confidence or NO_SCORE)
                path = path or category_path("", own, "")
            elif status == "d":
                label, path = label._replace(why_empty="its class is marked as dubious"), ()
            elif status == "p" and path:
                label = label.by_model(TITLE, row.classif_auto_score or NO_SCORE)
            elif status == "p":
                label = label._replace(why_empty=ONLY_PREDICTED)
            labels.append(label)
            paths.append(path)
    whole = _joined(set(paths))
    # "Copepoda" is an unknown copepod, but "detritus" is a class beside "detritus>fiber".
    groups = {path[:depth] for path in whole.values() for depth in range(len(path))} - {("not-living",)}
    whole = {own: path + path[-1:] if path in groups and set(path) & _NO_TAXA else path for own, path in whole.items()}
    labels = [label._replace(lineage=unranked(whole[path])) for label, path in zip(labels, paths, strict=True)]
    return Export(f"{len(labels):,} rows", labels, [] if has_hierarchy else [_NO_HIERARCHY], list(files))


def _rows(file: Path) -> pd.DataFrame:
    """A row for each image of each object, with the object's `key`, and without the optional row of types."""
    sheet = read_rows(file, ["object_id"], _COLUMNS).rename(columns=lambda name: name.removeprefix(PREFIX))
    return sheet.assign(key=sheet.sample_id + "/" + sheet.object_id)[sheet.object_id != _TEXT]


def _time(date: str, time: str) -> str:
    """The time from 20130927 and 081700, whose first zero a spreadsheet drops, and to which pandas may add ".0"."""
    date, time = date.removesuffix(".0"), time.removesuffix(".0")
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", date)
    hour = re.sub(r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3", time.zfill(6) if len(time) == 5 else time)
    return "T".join(filter(None, (day, hour))) if day else ""


def _joined(paths: set[Names]) -> dict[Names, Names]:
    """Each path, led further up where others give its first name a single parent."""
    parents, whole = defaultdict(set), {}
    for child, parent in (pair for path in paths for pair in zip(path[1:], path, strict=False)):
        parents[child].add(parent)
    for own in paths:
        path = own
        while path and len(above := parents[path[0]]) == 1 and above.isdisjoint(path):
            path = (*above, *path)
        whole[own] = path
    return whole


def category_path(hierarchy: str, category: str, parent: str) -> Names:
    """The names down to a category. Without the whole hierarchy, "head<Crustacea" still names its parent."""
    steps = hierarchy.split(">") if hierarchy else category.split("<")[::-1]
    if not hierarchy and category and len(steps) == 1:
        steps.insert(0, parent)
    return tuple(step.strip() for step in steps if step.strip())


def write(results: Results, *, with_predictions: bool = False) -> Written:
    """An import overwrites each field that the file has, and knows nothing of what was validated since the export.

    So by default, objects that are in EcoTaxa get only columns of our own. `with_predictions`, those that no person
    had classified go into a second file, which also sets their class.
    """
    if not results.originals:
        return _as_new_project(results)
    sheets = {name: _rows(path).drop_duplicates("key") for name, path in results.originals.items()}
    objects, by_key = pd.concat(sheets.values()), {result.key: result for result in results.rows}
    known = objects[["hierarchy", "category", "parent_category", "category_id"]].drop_duplicates().to_numpy()
    categories = {category_path(*cells): (cells[1], number) for *cells, number in known}
    category = cache(lambda node: _category(node, results, categories) if node else ("", ""))
    written, predicted = Written({}, []), 0
    for name, sheet in sheets.items():
        found = [by_key.get(key) for key in sheet.key]
        table = sheet[["object_id", "sample_id"] if sheet.sample_id.any() else ["object_id"]]
        table = table.assign(**_own_columns(found, lambda node: category(node)[0]))
        has_class = (sheet[["category", "hierarchy", "category_id"]] != "").any(axis=1)
        is_by_person = has_class & ~sheet.status.str.lower().str.startswith("p")
        is_predicted = (table[OWN_CATEGORY] != "") & ~is_by_person & with_predictions
        written.texts[_file_name(name)] = _text(table[~is_predicted])
        written.replaces.append(second := _file_name(name, "_predicted"))
        if is_predicted.any():
            table = table.assign(**{_CATEGORY: table[OWN_CATEGORY], _STATUS: "predicted"})
            table[_CATEGORY_ID] = [category(result.node)[1] if result else "" for result in found]
            table = table[is_predicted]
            # An empty id may erase the class that is named beside it.
            written.texts[second] = _text(table if table[_CATEGORY_ID].all() else table.drop(columns=_CATEGORY_ID))
            predicted += len(table)
    written.account += [
        f"{len(objects):,} objects have the model's view in {OWN_CATEGORY} and {OWN_CONFIDENCE}.",
        f"{predicted:,} that no person had classified get its class, as predicted. Import that as an update with the "
        "classification, and only if nothing has been validated in EcoTaxa since this survey was exported from it."
        if with_predictions
        else "Import it as an update of the metadata. It changes no object's class or status.",
        results.on_people(f"are marked in {OWN_PERSON}"),
        results.strangers(set(objects.key)),
    ]
    return written


def _file_name(original: str, ending: str = "") -> str:
    """EcoTaxa looks only at files named ecotaxa*.tsv."""
    path = PurePosixPath(original)
    prefix = "" if path.name.startswith("ecotaxa") else "ecotaxa_"
    return str(path.with_name(f"{prefix}{path.stem}{ending}.tsv"))


def _category(node: str, results: Results, known: dict[Names, tuple[str, str]]) -> tuple[str, str]:
    """A class's name and id, as the export itself writes them."""
    path = results.path_in_tool(node) or results.lineage(node.removesuffix(OTHER))
    path = path[:-1] if path[-2:] == path[-1:] * 2 else path  # the class "detritus" within the group "detritus"
    # Without the column of the hierarchy, a category names only its parent.
    name, number = next(filter(None, (known.get(tuple(path[start:])) for start in range(len(path)))), ("", ""))
    return name or path[-1], number


def _own_columns(found: Sequence[Result | None], name_of: Callable[[str], str]) -> dict[str, list[str]]:
    columns = {
        OWN_CATEGORY: [name_of(result.node) if result else "" for result in found],
        OWN_CONFIDENCE: [f"{result.confidence:g}" if result and result.node else "" for result in found],
    }
    people = ["possible" if result and result.may_show_person else "" for result in found]
    return columns | ({OWN_PERSON: people} if any(people) else {})


def _as_new_project(results: Results) -> Written:
    """A table for a survey from elsewhere. An object is named after its file, and a person's label is validated."""
    stems = pd.Series([PurePosixPath(row.file).stem for row in results.rows])
    table = pd.DataFrame(
        {
            "object_id": stems if stems.is_unique else [row.image for row in results.rows],
            "img_file_name": [row.file for row in results.rows],
            _CATEGORY: [(row.given or row.node).removesuffix(OTHER) for row in results.rows],
            _STATUS: ["validated" if row.given else "predicted" if row.node else "" for row in results.rows],
            **_own_columns(results.rows, lambda node: node.removesuffix(OTHER)),
        },
        dtype=object,
    )
    counts = table[_STATUS].value_counts()
    account = [
        f"Of {len(table):,} objects, {counts.get('validated', 0):,} have a person's label as validated, and "
        f"{counts.get('predicted', 0):,} the model's class as predicted.",
        f"Zip the file with the images, under the paths that they have in {results.survey}, for a new project.",
        results.on_people(f"are marked in {OWN_PERSON}"),
    ]
    return Written({"ecotaxa_results.tsv": _text(table)}, account)


def _text(table: pd.DataFrame) -> str:
    """EcoTaxa reads the second line as the columns' types, and a file without a byte-order mark as Latin-1."""
    types = {column: _NUMBER if column in (OWN_CONFIDENCE, _CATEGORY_ID) else _TEXT for column in table}
    text = table_text(pd.concat([pd.DataFrame([types]), table]), "\t")
    return text if text.isascii() else f"\ufeff{text}"


WRITERS = {"ecotaxa": write, "ecotaxa-predictions": partial(write, with_predictions=True)}
