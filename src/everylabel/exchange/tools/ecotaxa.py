"""EcoTaxa's TSV export: a row per object, or per image of it."""

import re
from collections import defaultdict
from functools import cache
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from everylabel.common.spreadsheet import as_text, column_key, is_unnamed, read_sheet
from everylabel.exchange.labels import NO_SCORE, ONLY_PREDICTED, Export, Files, Label, folder_prefixes
from everylabel.exchange.results import Results, Written, exact_table, table_text
from everylabel.hierarchy.conventions import OTHER
from everylabel.hierarchy.lineages import unranked
from everylabel.survey.suggestions import OWN_SOURCE

TITLE = "EcoTaxa"
PREFIX = "object_annotation_"
# The free columns in which `everylabel export` says what the model makes of an object.
OWN_CATEGORY, OWN_CONFIDENCE = "object_everylabel_category", "object_everylabel_confidence"
_ANNOTATION = ("hierarchy", "category", "parent_category", "status", "person_name")
_COLUMNS = (
    *("img_file_name", "sample_id", "object_date", "object_time", "classif_auto_score", OWN_CATEGORY, OWN_CONFIDENCE),
    *(PREFIX + name for name in _ANNOTATION),
)
_NO_TAXA = {"not-living", "temporary", "detritus", "artefact", "other"}
_NO_HIERARCHY = (
    "Without the column object_annotation_hierarchy, few classes are known to lie within others. "
    "The general export has it, or give --hierarchy."
)

Names = tuple[str, ...]

_CATEGORY, _STATUS, _HIERARCHY = (PREFIX + name for name in ("category", "status", "hierarchy"))
_PARENT, _CATEGORY_ID = PREFIX + "parent_category", PREFIX + "category_id"
_BY_PERSON = [PREFIX + name for name in ("person_name", "person_email", "date", "time")]
_TABLES = ("object", "img", "sample", "acq", "process")  # EcoTaxa refuses a column that starts with anything else
_ALWAYS_TEXT = ("_id", "_date", "_time", "_name", "_category")
_TEXT, _NUMBER = "[t]", "[f]"


def has_header(keys: set[str]) -> bool:
    return "objectid" in keys and any(name.startswith("objectannotation") for name in keys)


def object_key(sample: str, object_id: str) -> str:
    return f"{sample}/{object_id}"


def read(files: Files, question: str | None) -> Export:
    labels, paths, first_images, has_hierarchy = [], [], dict[str, str](), False
    for file, folder in folder_prefixes(files).items():  # a backup has a folder per sample
        sheet = read_sheet(file, ["object_id"], only=_COLUMNS).rename(columns=lambda name: name.removeprefix(PREFIX))
        has_hierarchy |= any(sheet.hierarchy)
        for row in sheet[sheet.object_id != "[t]"].itertuples():  # the optional row of types
            key, image = object_key(row.sample_id, row.object_id), folder + (row.img_file_name or row.object_id)
            is_first = first_images.setdefault(key, image) == image
            label = Label(
                *(f"{file.name}, line {row.Index}", key, image, ()),
                *("" if is_unnamed(row.person_name) else row.person_name, row.sample_id),
                left_out="" if is_first else "it is a further image of its object, such as a mask",
                time=_time(row.object_date, row.object_time),
                image_ids=(("object_id", row.object_id),),
            )
            path, status = category_path(row.hierarchy, row.category, row.parent_category), row.status[:1].lower()
            if status == "d":
                label, path = label._replace(why_empty="its class is marked as dubious"), ()
            elif status == "p":
                label = _predicted(label, row) if path else label._replace(why_empty=ONLY_PREDICTED)
            labels.append(label)
            paths.append(path)
    whole = _joined(set(paths))
    # "Copepoda" is an unknown copepod, but "detritus" is a class beside "detritus>fiber".
    groups = {path[:depth] for path in whole.values() for depth in range(len(path))} - {("not-living",)}
    whole = {own: path + path[-1:] if path in groups and set(path) & _NO_TAXA else path for own, path in whole.items()}
    labels = [label._replace(lineage=unranked(whole[path])) for label, path in zip(labels, paths, strict=True)]
    return Export(f"{len(labels):,} rows", labels, [] if has_hierarchy else [_NO_HIERARCHY], list(files))


def _predicted(label: Label, row: Any) -> Label:
    if row.category and row.category == row.object_everylabel_category:
        return label.by_model(OWN_SOURCE, row.object_everylabel_confidence or NO_SCORE)
    return label.by_model(TITLE, row.classif_auto_score or NO_SCORE)


def _time(date: str, time: str) -> str:
    """From 20130927 and 081700, whose first zero a spreadsheet drops."""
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
    """Without the whole hierarchy, a category such as "head<Crustacea" still names its parent."""
    steps = hierarchy.split(">") if hierarchy else category.split("<")[::-1]
    if not hierarchy and category and len(steps) == 1:
        steps.insert(0, parent)
    return tuple(step.strip() for step in steps if step.strip())


def write(results: Results) -> Written:
    if results.origin and results.originals:
        tables = {
            name: exact_table(path, ["object_id"], "\t")
            for name, path in zip(results.origin.files, results.originals, strict=True)
        }
    else:
        tables = {"ecotaxa_results.tsv": _of_survey(results)}
    tables = {name: table.rename(columns=_usual_header) for name, table in tables.items()}
    categories = _known_categories(list(tables.values()))
    written, predicted, kept, dropped = Written({}, []), 0, 0, dict[str, None]()
    for name, table in tables.items():
        dropped |= dict.fromkeys(
            column for column in table if column.partition("_")[0] not in _TABLES or "_" not in column
        )
        table = table.drop(columns=list(dropped), errors="ignore")
        has_types = len(table) and table.object_id.iloc[0] == _TEXT
        types, table = table.iloc[0].to_dict() if has_types else {}, table[table.object_id != _TEXT]
        table, is_predicted, is_by_person = _updated(table, results, categories)
        predicted, kept = (
            predicted + table[is_predicted].object_id.nunique(),
            kept + table[is_by_person].object_id.nunique(),
        )
        text = table_text(pd.concat([pd.DataFrame([_types(table) | types]), table]), "\t")
        written.texts[_file_name(name)] = (
            text if text.isascii() else f"\ufeff{text}"
        )  # without the mark, EcoTaxa reads Latin-1
    written.account += [
        f"{predicted:,} objects have the model's class, with the status predicted. The {kept:,} that people have "
        f"classified keep their class and status. {OWN_CATEGORY} and {OWN_CONFIDENCE} give the model's view of each.",
        "Import it as an update that includes the classification. That would undo whatever has been validated in "
        "EcoTaxa since the survey was exported from it.",
    ]
    if dropped:
        written.account.append(f"Left out, since EcoTaxa imports no such columns: {', '.join(dropped)}.")
    return written


def _usual_header(column: str) -> str:
    usual = ("object_id", "sample_id", _CATEGORY, _STATUS, _HIERARCHY, _PARENT, _CATEGORY_ID, *_BY_PERSON)
    return next((name for name in usual if column_key(name) == column_key(column.lower())), column.lower())


def _file_name(original: str) -> str:
    """EcoTaxa looks only at files named ecotaxa*.tsv."""
    path = PurePosixPath(original)
    return str(path.with_name(f"{'ecotaxa_' * (not path.name.startswith('ecotaxa'))}{path.stem}.tsv"))


def _of_survey(results: Results) -> pd.DataFrame:
    """For a survey from elsewhere. An object is named after its file, and a person's label counts as validated."""
    stems = pd.Series([PurePosixPath(row.file).stem for row in results.rows])
    table = pd.DataFrame(
        {
            "object_id": stems if stems.is_unique else [row.image for row in results.rows],
            "img_file_name": [row.file for row in results.rows],
            _STATUS: ["validated" if row.given else "" for row in results.rows],
            _CATEGORY: [as_text(row.given.removesuffix(OTHER)) for row in results.rows],
            _HIERARCHY: [
                ">".join(results.lineage(row.given.removesuffix(OTHER))) * bool(row.given) for row in results.rows
            ],
        },
        dtype=object,
    )
    return table.set_axis([row.key for row in results.rows])


def _known_categories(tables: list[pd.DataFrame]) -> dict[tuple[str, ...], dict[str, str]]:
    """By its path of names, the cells with which the export itself writes a category."""
    columns = [_HIERARCHY, _CATEGORY, _PARENT, _CATEGORY_ID]
    cells = pd.concat(table.reindex(columns=columns, fill_value="") for table in tables).drop_duplicates()
    return {category_path(*row[:3]): dict(zip(columns, row, strict=True)) for row in cells.itertuples(index=False)}


def _category(node: str, results: Results, known: dict[tuple[str, ...], dict[str, str]]) -> dict[str, str]:
    path = results.path_in_tool(node) or results.lineage(node.removesuffix(OTHER))
    path = path[:-1] if path[-2:] == path[-1:] * 2 else path  # the class "detritus" within the group "detritus"
    for start in range(len(path)):  # without the column of the hierarchy, a category names only its parent
        if cells := known.get(tuple(path[start:])):
            return cells | {_CATEGORY: cells[_CATEGORY] or path[-1]}
    parent = path[-2] if len(path) > 1 else ""
    return {
        _HIERARCHY: as_text(">".join(path)),
        _CATEGORY: as_text(path[-1]),
        _PARENT: as_text(parent),
        _CATEGORY_ID: "",
    }


def _updated(
    table: pd.DataFrame, results: Results, known: dict[tuple[str, ...], dict[str, str]]
) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """The table, which of its rows are now predicted by the model, and which a person has classified."""
    table = table.reindex(
        columns=list(dict.fromkeys([*table, _CATEGORY, _STATUS, OWN_CATEGORY, OWN_CONFIDENCE])), fill_value=""
    )
    samples = table.get("sample_id", pd.Series("", table.index)).str.strip()
    keys = map(object_key, samples, table.object_id.str.strip()) if results.originals else table.index
    by_key = {result.key: result for result in results.sure()}
    found = [by_key.get(key) for key in keys]
    cells_of = cache(lambda node: _category(node, results, known))
    cells = pd.DataFrame([cells_of(result.node) if result else {} for result in found], table.index, dtype=object)
    cells = cells.reindex(columns=[_HIERARCHY, _CATEGORY, _PARENT, _CATEGORY_ID]).fillna("").astype(object)

    has_class = (table.reindex(columns=[_CATEGORY, _HIERARCHY, _CATEGORY_ID], fill_value="") != "").any(axis=1)
    is_by_person = has_class & ~table[_STATUS].str.strip().str.lower().str.startswith("p")
    is_predicted = pd.Series([result is not None for result in found], table.index) & ~is_by_person
    table[OWN_CATEGORY] = cells[_CATEGORY]
    table[OWN_CONFIDENCE] = [f"{result.confidence:g}" if result else "" for result in found]
    new = cells.assign(**{_STATUS: "predicted"}, **dict.fromkeys(_BY_PERSON, ""))
    for column in new.columns.intersection(table.columns):
        table[column] = table[column].mask(is_predicted, new[column])
    # EcoTaxa takes a category only with a status, and a status only with a category.
    table[_STATUS] = table[_STATUS].mask(is_by_person & (table[_STATUS] == ""), "validated")
    if _HIERARCHY in table:
        table[_CATEGORY] = table[_CATEGORY].mask(
            table[_CATEGORY] == "", [path.rpartition(">")[2] for path in table[_HIERARCHY]]
        )
    return table, is_predicted, is_by_person


def _types(table: pd.DataFrame) -> dict[str, str]:
    """EcoTaxa reads the second line as the type of each column."""

    def is_number(column: str) -> bool:
        cells = table[column][table[column] != ""]
        is_measured = column.startswith("object_") and not column.endswith(_ALWAYS_TEXT) and len(cells) > 0
        return column == OWN_CONFIDENCE or (is_measured and pd.to_numeric(cells, errors="coerce").notna().all())

    return {column: _NUMBER if is_number(column) else _TEXT for column in table}
