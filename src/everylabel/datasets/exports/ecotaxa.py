"""EcoTaxa's TSV export: a row per object, or per image of it."""

from pathlib import Path

from everylabel.common.spreadsheet import is_unnamed, read_sheet
from everylabel.datasets.exports.export import UNLABELLED, Export, Label
from everylabel.hierarchy.lineages import unranked

TITLE = "EcoTaxa"
_PREFIX = "object_annotation_"
_ANNOTATION = ("hierarchy", "category", "parent_category", "status", "person_name")
_COLUMNS = ("img_file_name", "sample_id", *(_PREFIX + name for name in _ANNOTATION))
_NOT_VALIDATED = {"p": "its class is only predicted", "d": "its class is marked as dubious"}
_NO_TAXA = ("not-living", "temporary")


def has_header(keys: set[str]) -> bool:
    return "objectid" in keys and any(name.startswith("objectannotation") for name in keys)


def read(files: list[Path], question: str | None) -> Export:
    labels, paths, first_images = [], [], dict[str, str]()
    for file in files:
        sheet = read_sheet(file, ["object_id"], only=_COLUMNS).rename(columns=lambda name: name.removeprefix(_PREFIX))
        for row in sheet[sheet.object_id != "[t]"].itertuples():  # the optional row of types
            why_empty = _NOT_VALIDATED.get(row.status[:1].lower(), "")
            image = row.img_file_name or row.object_id
            is_first = first_images.setdefault(row.object_id, image) == image
            paths.append([] if why_empty else _path(row.hierarchy, row.category, row.parent_category))
            labels.append(
                Label(
                    *(f"{file.name}, line {row.Index}", row.object_id, image, ()),
                    *("" if is_unnamed(row.person_name) else row.person_name, row.sample_id),
                    why_empty=why_empty or UNLABELLED,
                    left_out="" if is_first else "it is a further image of its object, such as a mask",
                )
            )
    # "Copepoda" is an unknown copepod, but "detritus" is a class beside "detritus>fiber".
    groups = {tuple(path[:depth]) for path in paths if path and path[0] in _NO_TAXA for depth in range(2, len(path))}
    paths = [[*path, path[-1]] if tuple(path) in groups else path for path in paths]
    labels = [label._replace(lineage=unranked(path)) for label, path in zip(labels, paths, strict=True)]
    return Export(f"{len(labels):,} rows", labels)


def _path(hierarchy: str, category: str, parent: str) -> list[str]:
    """Without the whole hierarchy, a category such as "head<Crustacea" still names its parent."""
    steps = hierarchy.split(">") if hierarchy else category.split("<")[::-1]
    if not hierarchy and category and len(steps) == 1:
        steps.insert(0, parent)
    return [step.strip() for step in steps if step.strip()]
