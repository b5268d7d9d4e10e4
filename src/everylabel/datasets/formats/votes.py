"""People's own votes: votes.csv in any layout, perhaps images.csv, and the images, a features.npy or neither."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.annotations.table import FOLDS, Indices
from everylabel.common.errors import InputError, and_more
from everylabel.common.log import log
from everylabel.common.spreadsheet import find_sheet
from everylabel.datasets.annotation_sheets import (
    as_annotations,
    burst_numbers,
    find_images,
    one_spelling,
    per_image_columns,
)
from everylabel.datasets.formats.table import read_hierarchy, read_labels
from everylabel.datasets.prepared import FEATURES_FILE
from everylabel.datasets.vote_sheet import has_no_label, read_votes
from everylabel.datasets.voted_images import VotedImages, require_workable


def read_voted_images(
    root: Path, *, with_files: bool = True, with_folds: bool = True, with_hierarchy: bool = False
) -> VotedImages:
    """Without `with_files`, neither images nor features are looked at. The benchmark needs folds and no hierarchy."""
    path = find_sheet(root, "votes") or find_sheet(root, "labels") or root / "votes.csv"
    (sheet, note), listing_path = read_votes(path), find_sheet(root, "images")
    if note:
        log.info("%s", note)
    if with_files and not listing_path and (root / FEATURES_FILE).exists():
        raise InputError(f"{FEATURES_FILE} needs an images.csv beside it, whose column `image` names its rows.")
    listing, images, rows = find_images(sheet, path, listing_path, with_files=with_files)
    sheet, bursts = sheet.assign(row=rows), None
    if "sequence" in sheet or "sequence" in listing:
        bursts = burst_numbers(per_image_columns(sheet, path, listing, listing_path, ["group", "sequence"]))
    sheet = _with_labels(sheet, path)
    tree = read_hierarchy(root) if with_hierarchy and find_sheet(root, "hierarchy") else None
    if tree:
        classes, labels = tree.nodes, read_labels(sheet, path, tree)
    else:
        labels, names = pd.factorize(one_spelling(sheet.label, "labels", path), sort=True)
        classes = list(names)
    votes = as_annotations(sheet.assign(label=labels), path, len(listing), classes)
    if not (tree and len(votes)):
        require_workable(votes if len(votes) else replace(votes, classes=[]), path.name)
    folds = _folds(listing, listing_path) if with_folds and listing_path else None
    return VotedImages(images, listing.image.tolist(), votes, folds, tree, bursts)


def _with_labels(sheet: pd.DataFrame, path: Path) -> pd.DataFrame:
    if "left_out" in sheet:
        for reason, rows in sheet[sheet.left_out != ""].groupby("left_out"):
            others = and_more(len(rows), "such row")
            log.warning("warning: %s, line %d: no vote counts, since %s.%s", path.name, rows.index[0], reason, others)
        sheet = sheet[sheet.left_out == ""]
    is_blank = has_no_label(sheet.label)
    if len(blank := sheet.label[is_blank]):
        cells = ", ".join(f'"{cell}"' for cell in blank.unique())
        log.warning(
            "warning: %s, line %d: a row with the label %s counts as no vote.%s",
            *(path.name, blank.index[0], cells, and_more(len(blank), "such row")),
        )
    return sheet[~is_blank]


def _folds(listing: pd.DataFrame, path: Path) -> Indices | None:
    if "fold" not in listing:
        return None
    folds = pd.to_numeric(listing.fold, errors="coerce")
    if len(unknown := listing.fold[~folds.isin(range(1, FOLDS + 1))]):
        raise InputError(f'{path.name}, line {unknown.index[0]}: the fold is "{unknown.iloc[0]}", not 1 to {FOLDS}.')
    return folds.to_numpy(np.int64)
