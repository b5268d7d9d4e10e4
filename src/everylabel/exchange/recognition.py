"""Tells from their contents which tool wrote the files at a path."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from everylabel.common.errors import InputError
from everylabel.common.spreadsheet import SUFFIXES, column_key, possible_headers, read_column
from everylabel.common.text import read_users_json
from everylabel.datasets import vote_sheet
from everylabel.datasets.mechanical_turk import is_batch
from everylabel.exchange.tools import (
    bioclip,
    camtrap_dp,
    ecotaxa,
    inaturalist,
    label_studio,
    megadetector,
    speciesnet,
    vote_tables,
    wildlife_insights,
    zooniverse,
)
from everylabel.hierarchy import taxonomy
from everylabel.hierarchy.name_lists import column_of_names
from everylabel.hierarchy.ranks import is_checklist

TOOLS = (camtrap_dp, wildlife_insights, inaturalist, zooniverse, ecotaxa, label_studio)
MODELS = (speciesnet, megadetector, bioclip)
TEXT_SUFFIXES = (*SUFFIXES, ".txt", ".json")
_CHECKLIST_NAMES = ("hierarchy", "taxa", "taxon", "taxonomy", "checklist")
_DEEPEST = 4  # folders


@dataclass(frozen=True)
class Contents:
    """What was found at a path. At least one of the three is there."""

    export: tuple[ModuleType, list[Path]] | None  # a tool's reader, and its files
    model_outputs: list[tuple[ModuleType, list[Path]]]
    checklist: Path | None


def recognise(source: Path, shown_as: Path) -> Contents:
    found = defaultdict(list)
    for file in _files(source) if source.is_dir() else [source]:
        found[_kind(file, is_alone=file == source)].append(file)
    checklists = found[taxonomy]
    named = [file for file in checklists if file.stem.lower() in _CHECKLIST_NAMES]
    if any((file.parent / "meta.xml").exists() for file in checklists):  # a Darwin Core archive, with its extensions
        found[vote_tables].clear()
    readers = [tool for tool in TOOLS if found[tool]] or [vote_tables] * bool(found[vote_tables])
    outputs = [(model, found[model]) for model in MODELS if found[model]]
    if len(readers) > 1:
        raise InputError(f"{shown_as} holds exports of both {readers[0].TITLE} and {readers[1].TITLE}. Give one.")
    if readers:
        files = _vote_files(found[vote_tables], shown_as) if readers == [vote_tables] else found[readers[0]]
        return Contents((readers[0], files), outputs, next(iter(named), None))
    if outputs:
        return Contents(None, outputs, next(iter(named), None))
    if len(checklists := named or checklists) > 1:
        raise InputError(f"{shown_as} holds the checklists {checklists[0].name} and {checklists[1].name}. Give one.")
    if not checklists:
        raise InputError(
            f"{shown_as} is no export of {', '.join(tool.TITLE for tool in TOOLS)}, Timelapse or Mechanical Turk, no "
            "output of SpeciesNet, MegaDetector or pybioclip, no checklist, and no table of votes with the columns "
            "image and label, or image and a column per annotator."
        )
    return Contents(None, [], checklists[0])


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        is_deep = len(here.relative_to(folder).parts) >= _DEEPEST
        folders[:] = [] if is_deep else sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        wanted = (name for name in sorted(names) if name.lower().endswith(TEXT_SUFFIXES))
        yield from (here / name for name in wanted if not name.startswith((".", "~$")))


def _kind(file: Path, *, is_alone: bool) -> ModuleType | None:
    readers, may_be_any_list = (*TOOLS, *MODELS), is_alone or file.stem.lower() in _CHECKLIST_NAMES
    if file.suffix.lower() == ".json":
        value = read_users_json(file)
        tool = next((tool for tool in readers if hasattr(tool, "has_json") and tool.has_json(value)), None)
        return tool or (taxonomy if may_be_any_list else None)
    for header in possible_headers(file):
        keys = set(map(column_key, header))
        if tool := next((tool for tool in readers if hasattr(tool, "has_header") and tool.has_header(keys)), None):
            return tool
        is_taxonomy = {"child", "parent"} <= set(header) or is_checklist(header)
        if vote_sheet.has_header(set(header)) and (vote_sheet.names_images(set(header)) or not is_taxonomy):
            return vote_tables
        if is_taxonomy or (may_be_any_list and column_of_names(header)):
            return taxonomy
    return taxonomy if may_be_any_list and read_column(file) else None


def _vote_files(files: list[Path], shown_as: Path) -> list[Path]:
    """Batches belong together. Among other tables, a list of images or of true labels looks like votes."""
    batches = [file for file in files if any(is_batch(set(header)) for header in possible_headers(file))]
    named = ([file for file in files if file.stem.lower() == stem] for stem in ("votes", "labels"))
    files = batches or next(filter(None, named), files)
    if len(files) > 1 and not batches:
        raise InputError(f"{shown_as} holds several tables, such as {files[0].name} and {files[1].name}. Give one.")
    return files
