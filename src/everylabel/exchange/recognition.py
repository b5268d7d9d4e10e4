"""Tells from their contents which tool wrote the files at a path, and has that tool's reader read them."""

from collections import defaultdict
from pathlib import Path
from types import ModuleType
from typing import Any

from everylabel.common.file_names import walk
from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import SUFFIXES, column_key, possible_headers, read_column
from everylabel.common.text import read_users_json
from everylabel.exchange.labels import NO_IMAGE, VIDEOS_AND_SOUNDS, Export, Files
from everylabel.exchange.tools import TOOLS, timelapse, vote_tables, zooniverse
from everylabel.hierarchy import taxonomy
from everylabel.hierarchy.conventions import MAX_NODES
from everylabel.survey import vote_sheet
from everylabel.survey.mechanical_turk import is_batch

_READ_SUFFIXES = (*SUFFIXES, ".txt", ".json", ".xml")
_CHECKLIST_NAMES = ("hierarchy", "taxa", "taxon", "taxonomy", "checklist")
_DEEPEST = 4  # folders
_HEADERS = [(tool, {column_key(own.lower()) for own in row}) for tool in TOOLS for row in getattr(tool, "HEADERS", ())]


def read_contents(source: Path, shown_as: Path, question: str | None) -> tuple[list[Export], Path | None]:
    """The export with people's labels and then the models' outputs, and the checklist. At least one is there."""
    if source.is_file() and source.suffix.lower() not in _READ_SUFFIXES:
        raise InputError(
            f"{shown_as} is no tar or zip archive, and its name ends in none of {', '.join(_READ_SUFFIXES)}. "
            "Export or save it as one of those."
        )
    found = _by_kind(source)
    checklists = list(found.pop(taxonomy, ()))
    tables = found.pop(vote_tables, {})
    exports = [_read(tool, found.pop(tool), question) for tool in TOOLS if tool in found]
    # A Darwin Core archive has tables of other kinds beside its checklist.
    is_darwin_core = any((file.parent / "meta.xml").exists() for file in checklists)
    if tables and not is_darwin_core and all(export.is_model_output for export in exports):
        exports.append(_read(vote_tables, dict.fromkeys(_vote_files(list(tables), shown_as)), question))
    by_people = [export for export in exports if not export.is_model_output]
    if len(by_people) > 1:
        raise InputError(f"{shown_as} holds exports of both {by_people[0].title} and {by_people[1].title}. Give one.")
    named = [file for file in checklists if file.stem.lower() in _CHECKLIST_NAMES]
    if exports:
        return by_people + [export for export in exports if export.is_model_output], next(iter(named), None)
    if len(checklists := named or checklists) > 1:
        raise InputError(f"{shown_as} holds the checklists {checklists[0].name} and {checklists[1].name}. Give one.")
    if not checklists:
        raise InputError(
            f"{shown_as} is no export of {', '.join(sorted((tool.TITLE for tool in TOOLS), key=str.lower))} or "
            "Mechanical Turk, no checklist, and no table of votes with the columns image and label, or image and a "
            "column per annotator."
        )
    return [], checklists[0]


def _by_kind(source: Path) -> dict[ModuleType, Files]:
    found = defaultdict[ModuleType, Files](dict)
    names = (name for name in walk(source, follow_links=False) if name.lower().endswith(_READ_SUFFIXES))
    for file in [source / name for name in names if name.count("/") <= _DEEPEST] if source.is_dir() else [source]:
        value = read_users_json(file) if file.suffix.lower() == ".json" else None
        if kind := _kind(file, value, may_be_any_list=file == source or file.stem.lower() in _CHECKLIST_NAMES):
            found[kind][file] = value
    return dict(found)


def _kind(file: Path, value: Any, *, may_be_any_list: bool) -> ModuleType | None:
    if file.suffix.lower() == ".json":
        return _tool_that("has_json", value) or (taxonomy if may_be_any_list and taxonomy.is_tree(value) else None)
    if file.suffix.lower() == ".xml":
        return _tool_that("has_xml", file)
    for header in possible_headers(file):
        keys = set(map(column_key, header))
        if tool := next((tool for tool, columns in _HEADERS if columns <= keys), None):
            return tool
        is_taxonomy = taxonomy.states_a_tree(header)
        if vote_sheet.has_header(set(header)) and (vote_sheet.names_images(set(header)) or not is_taxonomy):
            return timelapse if "relativepath" in keys else vote_tables
        if is_taxonomy or (may_be_any_list and taxonomy.column_of_names(header)):
            return taxonomy
    return taxonomy if may_be_any_list and read_column(file, max_rows=MAX_NODES) else None


def _tool_that(test: str, sign: Any) -> ModuleType | None:
    return next((tool for tool in TOOLS if hasattr(tool, test) and getattr(tool, test)(sign)), None)


def _vote_files(files: list[Path], shown_as: Path) -> list[Path]:
    """Batches belong together. Among other tables, a list of images or of true labels looks like votes."""
    batches = [file for file in files if any(is_batch(set(header)) for header in possible_headers(file))]
    named = ([file for file in files if file.stem.lower() == stem] for stem in ("votes", "labels"))
    files = batches or next(filter(None, named), files)
    if len(files) > 1 and not batches:
        raise InputError(f"{shown_as} holds several tables, such as {files[0].name} and {files[1].name}. Give one.")
    return files


def _read(tool: ModuleType, files: Files, question: str | None) -> Export:
    try:
        export = tool.read(files, question)
        for row, label in enumerate(export.labels):
            if not label.left_out and label.image.partition("?")[0].lower().endswith(VIDEOS_AND_SOUNDS):
                export.labels[row] = label._replace(left_out=NO_IMAGE)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        holds_json = tool is zooniverse or any(file.suffix.lower() == ".json" for file in files)
        if isinstance(error, InputError) or not holds_json:
            raise
        cause = f"{error} is missing" if isinstance(error, KeyError) else "a field holds the wrong kind of value"
        raise InputError(
            f"The JSON in {next(iter(files)).name} is not as {tool.TITLE} writes it: {cause}. Export it again."
        ) from error
    export.title = tool.TITLE
    return export
