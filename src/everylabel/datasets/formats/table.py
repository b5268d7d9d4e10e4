"""People's own data: labels.csv, hierarchy.csv, and the images or a features.npy."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.errors import InputError, and_more
from everylabel.common.log import log
from everylabel.common.spreadsheet import BLANKS, find_sheet, name_key, read_sheet
from everylabel.datasets.holdout import hold_out
from everylabel.datasets.prepared import Samples, listed_images
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import UNKNOWN, match_labels
from everylabel.hierarchy.taxonomy import read_taxonomy

_IS_TEST = {"train": False, "training": False, "test": True, "testing": True} | dict.fromkeys(BLANKS, False)


@dataclass(frozen=True)
class LabelTable:
    """A row per row of labels.csv."""

    samples: Samples
    is_test: NDArray[np.bool_]
    groups: NDArray[np.int64]
    typed: pd.DataFrame  # `image` and `label`, as the sheet has them

    def select(self, rows: NDArray[np.int64]) -> "LabelTable":
        return LabelTable(self.samples.select(rows), self.is_test[rows], self.groups[rows], self.typed.iloc[rows])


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


def read_table(root: Path, tree: Hierarchy, *, skip_unknown: bool = False) -> LabelTable:
    path, hierarchy_file = _sheet(root, "labels"), _sheet(root, "hierarchy")
    sheet = read_sheet(path, ["image", "label"])
    if sheet.empty:
        raise InputError(f"{path.name} has no rows below its header.")
    if len(nameless := sheet.index[sheet.image == ""]):
        raise InputError(f"{path.name}, line {nameless[0]}: the image is empty. Fill it in, or remove the row.")
    labels = match_labels(
        tree,
        sheet.label,
        labels_file=path,
        hierarchy_file=hierarchy_file,
        other_names=read_taxonomy(hierarchy_file).other_names,
        skip_unknown=skip_unknown,
    )
    images = listed_images(root, sheet.image.tolist(), sheet.index.tolist(), path)
    _require_distinct_images(pd.Series(images.names, index=sheet.index, dtype=object), path)
    table = LabelTable(Samples(images, labels), _is_test(sheet, path), _groups(sheet), sheet[["image", "label"]])
    return table.select(np.flatnonzero(labels != UNKNOWN)) if skip_unknown else table


def read_samples(root: Path, tree: Hierarchy) -> tuple[Samples, Samples]:
    table = read_table(root, tree)
    is_precise, is_test = tree.is_leaf[table.samples.labels], table.is_test
    if not is_test.any():
        is_test = hold_out(is_precise, table.groups)
        log.info("No row has the split `test`, so %d precise labels are held out.", (is_test & is_precise).sum())
    elif unscored := (is_test & ~is_precise).sum():
        log.info("%d test images have no precise label, and are left out.", unscored)
    return table.samples.select(np.flatnonzero(~is_test)), table.samples.select(np.flatnonzero(is_test & is_precise))


def _sheet(root: Path, stem: str) -> Path:
    if path := find_sheet(root, stem):
        return path
    raise InputError(f"{root} has no {stem}.csv (or .xlsx).")


def _require_distinct_images(images: pd.Series, path: Path) -> None:
    if len(repeated := images[images.duplicated()]):
        first = images.index[images == repeated.iloc[0]][0]
        raise InputError(
            f'{path.name}, line {repeated.index[0]}: "{repeated.iloc[0]}" is already on line {first}. '
            f"Keep one row per image.{and_more(len(repeated), 'repeated image')}"
        )


def _is_test(sheet: pd.DataFrame, path: Path) -> NDArray[np.bool_]:
    if "split" not in sheet:
        return np.zeros(len(sheet), bool)
    is_test = sheet.split.str.lower().map(_IS_TEST)
    if len(unknown := sheet.split[is_test.isna()]):
        raise InputError(f'{path.name}, line {unknown.index[0]}: the split is "{unknown.iloc[0]}", not train or test.')
    return is_test.to_numpy(bool)


def _groups(sheet: pd.DataFrame) -> NDArray[np.int64]:
    """An image without a group is a group of its own."""
    own = np.arange(len(sheet))
    if "group" not in sheet:
        return own
    keys = sheet.group.map({group: name_key(group) for group in sheet.group.unique()})
    return np.where(keys.isin(BLANKS), own, len(sheet) + pd.factorize(keys)[0])
