"""EcoTaxa's TSV export: a row per object, or per image of it."""

import os
from collections import defaultdict
from pathlib import Path

from everylabel.common.spreadsheet import is_unnamed, read_sheet
from everylabel.datasets.exports.export import UNLABELLED, Export, Label
from everylabel.hierarchy.lineages import unranked

TITLE = "EcoTaxa"
_PREFIX = "object_annotation_"
_ANNOTATION = ("hierarchy", "category", "parent_category", "status", "person_name")
_COLUMNS = ("img_file_name", "sample_id", *(_PREFIX + name for name in _ANNOTATION))
_NOT_VALIDATED = {"p": "its class is only predicted", "d": "its class is marked as dubious"}
_NO_TAXA = {"not-living", "temporary", "detritus", "artefact", "other"}
_NO_HIERARCHY = (
    "Without the column object_annotation_hierarchy, few classes are known to lie within others. "
    "The general export has it, or give --hierarchy."
)

Names = tuple[str, ...]


def has_header(keys: set[str]) -> bool:
    return "objectid" in keys and any(name.startswith("objectannotation") for name in keys)


def read(files: list[Path], question: str | None) -> Export:
    labels, paths, first_images, has_hierarchy = [], [], dict[str, str](), False
    top = os.path.commonpath([file.parent for file in files])  # a backup has a folder per sample
    for file in files:
        sheet = read_sheet(file, ["object_id"], only=_COLUMNS).rename(columns=lambda name: name.removeprefix(_PREFIX))
        has_hierarchy |= any(sheet.hierarchy)
        folder = "".join(f"{part}/" for part in file.parent.relative_to(top).parts)
        for row in sheet[sheet.object_id != "[t]"].itertuples():  # the optional row of types
            why_empty = _NOT_VALIDATED.get(row.status[:1].lower(), "")
            key, image = f"{row.sample_id}/{row.object_id}", folder + (row.img_file_name or row.object_id)
            paths.append(() if why_empty else _path(row.hierarchy, row.category, row.parent_category))
            is_first = first_images.setdefault(key, image) == image
            labels.append(
                Label(
                    *(f"{file.name}, line {row.Index}", key, image, ()),
                    *("" if is_unnamed(row.person_name) else row.person_name, row.sample_id),
                    why_empty=why_empty or UNLABELLED,
                    left_out="" if is_first else "it is a further image of its object, such as a mask",
                )
            )
    whole = _joined(set(paths))
    # "Copepoda" is an unknown copepod, but "detritus" is a class beside "detritus>fiber".
    groups = {path[:depth] for path in whole.values() for depth in range(len(path))} - {("not-living",)}
    whole = {own: path + path[-1:] if path in groups and set(path) & _NO_TAXA else path for own, path in whole.items()}
    labels = [label._replace(lineage=unranked(whole[path])) for label, path in zip(labels, paths, strict=True)]
    return Export(f"{len(labels):,} rows", labels, [] if has_hierarchy else [_NO_HIERARCHY])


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


def _path(hierarchy: str, category: str, parent: str) -> Names:
    """Without the whole hierarchy, a category such as "head<Crustacea" still names its parent."""
    steps = hierarchy.split(">") if hierarchy else category.split("<")[::-1]
    if not hierarchy and category and len(steps) == 1:
        steps.insert(0, parent)
    return tuple(step.strip() for step in steps if step.strip())
