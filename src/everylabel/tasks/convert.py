"""The course of `everylabel convert`: from a tool's export to a folder that `fit` and `votes` read."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields
from pathlib import Path
from types import ModuleType

import pandas as pd

from everylabel.common.errors import InputError
from everylabel.common.outputs import OutputFolder
from everylabel.common.spreadsheet import frame_text
from everylabel.common.text import reading_as
from everylabel.datasets.archives import as_folder
from everylabel.datasets.exports import photographs
from everylabel.datasets.exports.classes import classes_of, edge_sheet, hierarchy_sheet
from everylabel.datasets.exports.export import Export, Label
from everylabel.datasets.exports.recognition import TEXT_SUFFIXES, recognise
from everylabel.datasets.exports.tidying import tidy
from everylabel.datasets.file_names import is_address
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import ADDED_ROOT
from everylabel.tasks.convert_account import account_of_images, account_of_labels

ACCOUNT = "account.txt"
_SHEETS = ("hierarchy", "labels", "images", "left_out")


@dataclass(frozen=True)
class Conversion:
    """Of a checklist, there is only the hierarchy."""

    account: str
    hierarchy: pd.DataFrame  # child, parent, and where known rank and synonyms
    labels: pd.DataFrame  # image, label, and where known annotator and group
    images: pd.DataFrame  # image, and url where there is one
    left_out: pd.DataFrame  # source, image, label, reason
    merged: pd.DataFrame  # likewise


def convert(
    source: str | Path,
    out: str | Path | None = None,
    *,
    hierarchy: str | Path | None = None,
    question: str | None = None,
    fetch: bool = False,
    encoding: str | None = None,
) -> Conversion:
    """`source` is a file, folder or archive, and `hierarchy` a checklist. Without `out`, nothing is written."""
    source, target = Path(source), None if out is None else Path(out)
    if fetch and not target:
        raise InputError("Fetching needs a folder to fetch into. Give `out`.")
    if target and source.is_dir() and target.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{target} lies within {source}, which is only read. Choose an --out beside it.")
    folder = OutputFolder(target, "convert", [ACCOUNT, *(f"{name}.csv" for name in _SHEETS)]) if target else None
    is_table = source.is_file() and source.suffix.lower() in TEXT_SUFFIXES
    with reading_as(encoding), nullcontext(source) if is_table else as_folder(source) as unpacked:
        reader, files, own_checklist = recognise(unpacked, source)
        checklist = Hierarchy.read(path) if (path := hierarchy or own_checklist) else None
        if reader:
            place = _Place(unpacked, target, is_archive=unpacked != source, fetch=fetch)
            result = _of_export(reader.TITLE, _read(reader, files, question), checklist, place)
        else:
            assert checklist
            result = _of_checklist(checklist)
    if folder:
        sheets = {name: getattr(result, name) for name in _SHEETS}
        texts = {f"{name}.csv": frame_text(sheet) for name, sheet in sheets.items() if len(sheet)}
        folder.write(texts | {ACCOUNT: result.account + "\n"})
    return result


@dataclass(frozen=True)
class _Place:
    """Where the images come from, and where they go."""

    source: Path
    out: Path | None
    is_archive: bool
    fetch: bool


def _read(reader: ModuleType, files: list[Path], question: str | None) -> Export:
    try:
        return reader.read(files, question)
    except (KeyError, TypeError, AttributeError) as error:
        if not any(file.suffix.lower() == ".json" for file in files) and reader.TITLE != "Zooniverse":
            raise
        raise InputError(
            f"The JSON in {files[0].name} is not as {reader.TITLE} writes it ({error!r}). Export it again."
        ) from error


def _of_checklist(tree: Hierarchy) -> Conversion:
    edges = [(child, "" if parent == ADDED_ROOT else parent) for child, parent in tree.edges()]
    edges = [(tree.nodes[0], "")] * (tree.nodes[0] != ADDED_ROOT) + edges
    account = (
        f"Checklist: {len(tree.leaves):,} leaves among {len(tree):,} nodes, with {len(tree.other_names):,} other names."
        "\nIt holds no labels. Put your labels.csv beside hierarchy.csv."
    )
    empty = (pd.DataFrame() for _ in fields(Conversion)[2:])
    return Conversion(account, edge_sheet(edges, tree.rank_of(), tree.other_names), *empty)


def _of_export(title: str, export: Export, checklist: Hierarchy | None, place: _Place) -> Conversion:
    classes, nodes = classes_of(export.labels, checklist)
    fates = tidy(export.labels, nodes)
    account = [f"{title}: {export.source}", *account_of_labels(fates)]
    if not any(node for _, node in fates.kept):
        raise InputError("\n".join(["No label of the export can be used.", *account]))
    hierarchy = hierarchy_sheet(classes, (node for _, node in fates.kept))
    images = list({label.key: label for label, _ in fates.kept}.values())
    names, on_images = _image_names(images, place)
    groups = {label.key: label.group for label in images}
    labels = [
        (names[label.key], node, label.annotator if node else "", groups[label.key]) for label, node in fates.kept
    ]
    listing = [(names[label.key], label.image if is_address(label.image) else "") for label in images]
    left_out, merged = (
        _sheet([(label.place, label.image, *rest) for label, *rest in rows], "source image label reason", 4)
        for rows in (fates.left_out, fates.merged)
    )
    account += [*filter(None, export.notes + classes.notes), *on_images]
    sheets = _sheet(labels, "image label annotator group", 2), _sheet(listing, "image url", 1), left_out, merged
    return Conversion("\n".join(account), hierarchy, *sheets)


def _sheet(rows: Sequence[tuple[str, ...]], header: str, required: int) -> pd.DataFrame:
    """Columns past the `required` ones are there only if they hold something."""
    sheet = pd.DataFrame(rows, columns=header.split(), dtype=object)
    return sheet.drop(columns=[column for column in sheet.columns[required:] if (sheet[column] == "").all()])


def _image_names(images: list[Label], place: _Place) -> tuple[dict[str, str], list[str]]:
    """By key, what labels.csv calls each image; and what the account says of them."""
    root = place.source if place.source.is_dir() else place.source.parent
    here, faults = photographs.find_on_disk(images, root, search=place.source.is_dir()), Counter[str]()
    if out := place.out:
        here = photographs.bring(here, root, out, copy=place.is_archive)
        urls = {label.key: label.image for label in images if label.key not in here and is_address(label.image)}
        if place.fetch:
            faults = photographs.fetch(list(dict.fromkeys(urls.values())), out)
        fetched = photographs.already_fetched(urls.values(), out)
        here |= {key: fetched[url] for key, url in urls.items() if url in fetched}
    # Two cameras give their images the same names.
    uses = Counter(here.get(label.key, label.image) for label in images)
    names = {label.key: here.get(label.key, label.image) for label in images}
    names = {key: name if uses[name] == 1 else f"{key.strip('/')}/{name}" for key, name in names.items()}
    return names, account_of_images(len(here), [label.image for label in images if label.key not in here], faults)
