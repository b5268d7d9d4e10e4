"""Which images a survey holds: every one in its folder, unless a table or the features list them."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from everylabel.annotations.table import Indices
from everylabel.common.errors import InputError, and_more, suggest
from everylabel.common.file_names import image_files, is_file, list_images, slashed, with_relative_paths
from everylabel.common.log import log
from everylabel.common.spreadsheet import name_key
from everylabel.features.image_set import FEATURES_FILE, NO_FOLDER, ImageSet, feature_chunks
from everylabel.survey.paths import PathIndex, find_by_original_names, find_files, match_paths
from everylabel.survey.sources import Sheet, Sources


class Listing(NamedTuple):
    rows: pd.DataFrame  # a row per image: its name in `image`, and the other columns of any images.csv
    images: ImageSet
    of_labels: Indices  # the image that each row of the labels is about


def list_survey(sources: Sources, labels: Sheet | None, *, with_files: bool = True) -> Listing:
    """The survey's images, first those that the tables name. Without `with_files`, the tables alone count."""
    labels = labels and _with_whole_paths(labels)
    root = (sources.folder if with_files else None) or NO_FOLDER
    features = sources.features if with_files else None
    if table := sources.listing:
        listing = _from_images_csv(root, _with_whole_paths(table), labels, features)
        _report_left_out(listing.images, f"is not in {table.path.name}", "Add a row for it there")
        return listing
    if labels is None and features is not None:
        raise InputError(
            f"There are no labels, so add an images.csv whose column `image` names each row of {FEATURES_FILE}."
        )
    listing = _from_labels(root, labels, features) if labels else _no_images(root)
    if sources.frames is not None or not with_files:
        return listing
    if features is not None:
        _report_left_out(listing.images, f"has no row in {FEATURES_FILE}", "Add one, or move that file away")
        return listing
    return _with_unlisted(listing, _unlisted(listing.images, list_images(root)))


def _with_whole_paths(sheet: Sheet) -> Sheet:
    if len(nameless := sheet.rows.index[sheet.rows.image == ""]):
        raise InputError(f"{sheet.path.name}, line {nameless[0]}: the image is empty. Fill it in, or remove the row.")
    return Sheet(with_relative_paths(sheet.rows, "image"), sheet.path)


def _no_images(root: Path) -> Listing:
    return Listing(pd.DataFrame({"image": []}, dtype=object), ImageSet(root, []), np.zeros(0, np.int64))


def _from_images_csv(root: Path, table: Sheet, labels: Sheet | None, features: Path | np.ndarray | None) -> Listing:
    rows, path = table
    images = _images(root, rows.image, path, features)
    if "file_name" in rows:  # an image that was a web address may have come under its own name
        images = replace(images, names=find_by_original_names(root, images.names, rows.file_name.tolist()))
    if len(repeated := rows.image[pd.Index(images.names).duplicated()]):
        raise InputError(
            f'{path.name}, line {repeated.index[0]}: "{repeated.iloc[0]}" is listed twice. '
            f"Keep one row per image.{and_more(len(repeated), 'repeated image')}"
        )
    return Listing(rows, images, _listed_rows(labels, table) if labels else np.zeros(0, np.int64))


def _listed_rows(labels: Sheet, table: Sheet) -> Indices:
    """The row of images.csv that each row of the labels is about."""
    listed, typed = pd.Index(list(map(slashed, table.rows.image)), dtype=object), labels.rows.image
    names = typed.drop_duplicates()
    rows = listed.get_indexer(match_paths(names.tolist(), PathIndex(listed).fits))
    if len(unknown := names[rows < 0]):
        raise InputError(
            f'{labels.path.name}, line {unknown.index[0]}: "{unknown.iloc[0]}" is not in {table.path.name}. Add it '
            f"there, or mend it.{suggest(unknown.iloc[0], listed[:20_000])}{and_more(len(unknown), 'unknown image')}"
        )
    return rows[pd.Index(names).get_indexer(typed)]


def _from_labels(root: Path, labels: Sheet, features: Path | np.ndarray | None) -> Listing:
    """The images that the labels name. Names that lead to one file are one image."""
    typed, path = labels.rows.image, labels.path
    names = typed.drop_duplicates()
    has_row_per_label = isinstance(features, Path) or (features is not None and len(features) != len(names))
    names = typed if has_row_per_label else names
    images = _images(root, names, path, features)
    image_of = pd.Index(images.names).factorize()[0]
    first = np.unique(image_of, return_index=True)[1]
    distinct = names.iloc[first]
    if len(alike := distinct[distinct.map(name_key).duplicated()]):
        log.warning(
            'warning: %s, line %d: "%s" differs from an earlier image only in case or format, and counts as another.%s',
            *(path.name, alike.index[0], alike.iloc[0], and_more(len(alike), "such image")),
        )
    of_labels = image_of if has_row_per_label else image_of[pd.Index(names).get_indexer(typed)]
    return Listing(distinct.to_frame(), images.select(first), of_labels)


def _images(root: Path, names: pd.Series, path: Path, features: Path | np.ndarray | None) -> ImageSet:
    """The files that a table names, with a row of the features each if there are any."""
    places = [f"{path.name}, line {line}" for line in names.index]
    if features is None:
        return ImageSet(root, find_files(root, names.tolist(), places), places=places)
    _require_row_each(features, names, path)
    files = find_files(root, names.tolist())  # a doubtful name is no fault, since the features stand in for its file
    matrix = None if isinstance(features, Path) else features
    return ImageSet(root, files, list(range(len(names))), places, matrix=matrix)


def _require_row_each(features: Path | np.ndarray, names: pd.Series, path: Path) -> None:
    count = sum(map(len, feature_chunks(features)))  # which also checks every number
    if count == len(names):
        return
    if not isinstance(features, Path):
        raise InputError(
            f"`features` has {count:,} rows. Give one per row of the data frame ({len(names):,}), or one per image "
            f"({names.nunique():,}) in the order in which they first appear."
        )
    hint = f' The last, on line {names.index[-1]}, is "{names.iloc[-1]}".' if len(names) > count else ""
    if count == names.nunique():
        hint = " For a row per image, add an images.csv whose column `image` gives their order."
    raise InputError(f"{FEATURES_FILE} has {count} rows and {path.name} has {len(names)}. They must match.{hint}")


def _unlisted(images: ImageSet, present: list[str]) -> list[str]:
    """Those of the folder's files that are not among `images`, which may reach one by a link or a whole path."""
    root, listed = images.root, set(images.names)
    others = [file for file in present if file not in listed]
    if others and (indirect := [name for name in listed.difference(present) if is_file(root, name)]):
        real = {os.path.realpath(root / name).casefold() for name in indirect}
        others = [file for file in others if os.path.realpath(root / file).casefold() not in real]
    return others


def _with_unlisted(listing: Listing, files: list[str]) -> Listing:
    rows, images, of_labels = listing
    rows = pd.concat([rows, pd.DataFrame({"image": files}, dtype=object)], ignore_index=True)
    places = images.places and [*images.places, *[""] * len(files)]
    return Listing(rows, replace(images, names=[*images.names, *files], places=places or None), of_labels)


def _report_left_out(images: ImageSet, reason: str, remedy: str) -> None:
    if others := _unlisted(images, list(image_files(images.root))):
        more = and_more(len(others), "such photograph")
        log.warning('warning: "%s" %s, and so is no part of the survey.%s %s.', others[0], reason, more, remedy)
