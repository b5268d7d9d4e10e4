"""People's own data: hierarchy.csv, the images or a features.npy, and labels.csv once there are labels."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.annotations.majority import majority
from everylabel.annotations.suggestions import Suggestions
from everylabel.annotations.table import Annotations
from everylabel.common.errors import InputError, and_more
from everylabel.common.log import log
from everylabel.common.spreadsheet import SUFFIXES, find_sheet, read_sheet
from everylabel.datasets.annotation_sheets import (
    as_annotations,
    burst_numbers,
    find_images,
    per_image_columns,
    read_listing,
)
from everylabel.datasets.file_names import list_images
from everylabel.datasets.formats import FORMATS, sheet_markers
from everylabel.datasets.holdout import split_whole_bursts
from everylabel.datasets.prepared import FEATURES_FILE, ImageSet, Samples
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import UNKNOWN, match_labels

_STATED = ["split", "group", "sequence"]  # what a sheet may say of an image, beside its label


@dataclass(frozen=True)
class LabelTable:
    """A row per image. Its label in `samples` is the majority of its annotations."""

    samples: Samples
    is_test: NDArray[np.bool_]
    groups: NDArray[np.int64]
    typed: pd.DataFrame  # `image`, `label`, `group` and `sequence`, as the sheet has them
    annotations: Annotations
    suggestions: tuple[Suggestions, ...] = ()

    @property
    def sequences(self) -> NDArray[np.int64]:
        return burst_numbers(self.typed)

    def select(self, rows: NDArray[np.int64]) -> "LabelTable":
        parts = self.is_test[rows], self.groups[rows], self.typed.iloc[rows], self.annotations.of_images(rows)
        return LabelTable(self.samples.select(rows), *parts, tuple(own.of_images(rows) for own in self.suggestions))

    def with_annotations(self, tree: Hierarchy, annotations: Annotations) -> "LabelTable":
        """An image with several labels is shown under their majority."""
        labels = majority(tree, annotations)
        shown = self.typed.label.mask(annotations.per_image > 1, np.array(tree.nodes, object)[labels])
        samples = replace(self.samples, labels=labels)
        return replace(self, samples=samples, typed=self.typed.assign(label=shown), annotations=annotations)


def find_survey(folder: Path, shown_as: Path) -> Path:
    """The folder with the labels or, where there are none yet, with the list of classes."""
    listed = replace(FORMATS["table"], markers=sheet_markers("hierarchy"), expected="a labels.csv or a hierarchy.csv")
    return FORMATS["table"].search(folder, shown_as) or listed.find_root(folder, shown_as)


def read_hierarchy(root: Path) -> Hierarchy:
    path = _sheet(root, "hierarchy")
    tree = Hierarchy.read(path)
    if len(shared := np.flatnonzero(tree.parents.sum(axis=1) > 1)):
        name, (one, another, *_) = tree.nodes[shared[0]], [tree.nodes[n] for n in tree.parents[[shared[0]]].indices]
        log.warning(
            f'{path.name}: "{name}" is under both "{one}" and "{another}", and is taken as one class with several '
            f'parents. If two things share the name, rename one, as in "{name} ({another})", there and in the labels.'
            + and_more(len(shared), "such name")
        )
    return tree


def read_labels(sheet: pd.DataFrame, path: Path, tree: Hierarchy, *, skip_unknown: bool = False) -> NDArray[np.int64]:
    """The node of each row of a sheet that lies beside the hierarchy's file."""
    hierarchy_file = _sheet(path.parent, "hierarchy")
    return match_labels(tree, sheet.label, labels_file=path, hierarchy_file=hierarchy_file, skip_unknown=skip_unknown)


def read_table(root: Path, tree: Hierarchy, *, skip_unknown: bool = False) -> LabelTable:
    """Without a labels.csv, or rows in it, the images are those of images.csv or else all in the folder."""
    path, listing_path = find_sheet(root, "labels"), images_listing(root)
    if path is None or (sheet := read_sheet(path, ["image", "label"])).empty:
        return _without_labels(root, tree, path, listing_path)
    labels = read_labels(sheet, path, tree, skip_unknown=skip_unknown)
    listing, images, rows = find_images(sheet, path, listing_path)
    sheet = sheet.assign(row=rows)
    stated = per_image_columns(sheet, path, listing, listing_path, _STATED)
    known = sheet[labels != UNKNOWN]
    annotations = as_annotations(known.assign(label=labels[labels != UNKNOWN]), path, len(listing), tree.nodes)
    last = known.drop_duplicates("row", keep="last").set_index("row").label
    typed = listing[["image"]].assign(label=last.reindex(range(len(listing)), fill_value="").to_numpy())
    table = _assembled(tree, images, typed, stated, annotations)
    left_out = np.setdiff1d(rows, annotations.image)
    return table.select(np.delete(np.arange(len(listing)), left_out)) if len(left_out) else table


def _without_labels(root: Path, tree: Hierarchy, path: Path | None, listing_path: Path | None) -> LabelTable:
    lack = f"{path.name} has no rows below its header" if path else f"{root} has no labels.csv"
    if votes := find_sheet(root, "votes"):
        raise InputError(f"{lack}. Give its {votes.name} to `everylabel votes`, or rename it to labels{votes.suffix}.")
    if listing_path:
        listing, images = read_listing(listing_path)
    elif (root / FEATURES_FILE).exists():
        raise InputError(f"{lack}, so add an images.csv whose column `image` names each row of {FEATURES_FILE}.")
    else:
        images = ImageSet(root, list_images(root, SUFFIXES))
        listing = pd.DataFrame({"image": images.names}, dtype=object)
    if listing.empty:
        raise InputError(f"{lack}, and there are no images. Put the photographs into the folder, or into subfolders.")
    rows = listing.assign(row=np.arange(len(listing)))
    stated = per_image_columns(rows, listing_path or root, listing, None, _STATED)
    nothing = np.zeros(0, np.int64)
    annotations = Annotations(len(listing), tree.nodes, nothing, nothing)
    return _assembled(tree, images, listing[["image"]].assign(label=""), stated, annotations)


def _assembled(
    tree: Hierarchy, images: ImageSet, typed: pd.DataFrame, stated: pd.DataFrame, annotations: Annotations
) -> LabelTable:
    groups, is_test = stated.group.to_numpy(), stated.split.to_numpy() == "test"
    typed = typed.assign(group=groups, sequence=stated.sequence.to_numpy())
    # An image without a group is a group of its own.
    group_numbers = np.where(groups == "", np.arange(len(groups)), len(groups) + pd.factorize(groups)[0])
    table = LabelTable(Samples(images, np.zeros(0, np.int64)), is_test, group_numbers, typed, annotations)
    return table.with_annotations(tree, annotations)


def read_samples(root: Path, tree: Hierarchy) -> tuple[Samples, Samples]:
    table = read_table(root, tree)
    is_precise = tree.is_leaf[table.samples.labels]
    is_train, is_test = split_whole_bursts(table.is_test, is_precise, table.groups, table.sequences)
    return table.samples.select(np.flatnonzero(is_train)), table.samples.select(np.flatnonzero(is_test))


def _sheet(root: Path, stem: str) -> Path:
    if path := find_sheet(root, stem):
        return path
    raise InputError(f"{root} has no {stem}.csv (or .xlsx).")


def images_listing(root: Path) -> Path | None:
    """An images.csv without the column `image` serves some other program."""
    if path := find_sheet(root, "images"):
        try:
            read_sheet(path, ["image"])
        except InputError as error:
            if "found no header row" not in str(error):
                raise
            log.warning('%s has no column "image", and is not used.', path.name)
            return None
    return path
