"""Turns the rows of labels.csv, votes.csv and images.csv into annotations, and into what they say of each image."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.annotations.table import UNNAMED, Annotations
from everylabel.common.errors import InputError, and_more
from everylabel.common.file_names import slashed
from everylabel.common.log import log
from everylabel.common.spreadsheet import BLANKS, is_unnamed, name_key
from everylabel.features.image_set import ImageSet
from everylabel.survey.listing import Listing
from everylabel.survey.paths import match_images, paths_of
from everylabel.survey.sources import Sheet
from everylabel.survey.times import typed_times

_MOST_REPORTED = 10
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}


def as_annotations(labels: Sheet, image_count: int, classes: list[str]) -> Annotations:
    """The annotations in a sheet that has each image's number in `row`, and positions in `classes` in `node`."""
    rows, annotator, annotators = labels.rows, None, pd.Index([])
    names = [name for name in pd.unique(rows.get("annotator", pd.Series())) if not is_unnamed(name)]
    if names:
        voters = one_spelling(rows.annotator.where(rows.annotator.isin(names), ""), "annotators", labels.path)
        rows = _last_votes(rows.assign(annotator=voters), labels.path)
        annotator, annotators = pd.factorize(rows.annotator.mask(rows.annotator == "", UNNAMED), sort=True)
    image, label = rows.row.to_numpy(np.int64), rows.node.to_numpy(np.int64)
    return Annotations(image_count, classes, image, label, annotator, list(annotators))


def per_image_columns(labels: Sheet, listing: Listing, images_csv: Sheet | None, columns: list[str]) -> pd.DataFrame:
    """Each image's `columns`, from its rows in either table. The labels have each image's number in `row`."""
    count, sheets = len(listing.rows), [labels]
    if images_csv:
        sheets.append(Sheet(listing.rows.assign(row=np.arange(count)), images_csv.path))
    stated = {}
    for column in columns:
        own = [sheet for sheet in sheets if column in sheet.rows]
        stated[column] = _times(own, count) if column == "time" else _per_image(column, own, count)
    return pd.DataFrame(stated, dtype=object)


def _per_image(column: str, sheets: list[Sheet], count: int) -> NDArray[np.object_]:
    """Each image's split, group or sequence, which any of its rows may give. Empty where none does."""
    values, spellings = np.full(count, "", object), dict[str, str]()
    for sheet, path in sheets:
        keys = sheet[column].map({cell: name_key(cell) for cell in sheet[column].unique()})
        sheet, keys = sheet[~keys.isin(BLANKS)], keys[~keys.isin(BLANKS)]
        if column == "split" and len(unknown := sheet.split[(keys := keys.map(_SPLITS)).isna()]):
            raise InputError(
                f'{path.name}, line {unknown.index[0]}: the split is "{unknown.iloc[0]}", not train or test.'
            )
        if column != "split":
            spellings = dict(zip(keys[::-1], sheet[column][::-1], strict=True)) | spellings
        is_first = ~sheet.row.duplicated().to_numpy() & (values[sheet.row] == "")
        values[sheet.row[is_first]] = keys[is_first]
        if len(other := sheet[values[sheet.row] != keys]):
            raise InputError(
                f'{path.name}, line {other.index[0]}: "{other.image.iloc[0]}" has the {column} '
                f'"{other[column].iloc[0]}" here, and another elsewhere. Give each image one.'
            )
    return np.array([spellings.get(key, key) for key in values], object)


def _times(sheets: list[Sheet], count: int) -> NDArray[np.object_]:
    """Each image's time. A table that gives one image several times tells when its labels were given."""
    times = np.full(count, "", object)
    for sheet in sheets:
        timed = sheet.rows.assign(time=typed_times(sheet))
        timed = timed[timed.time != ""].drop_duplicates(["row", "time"])
        if len(again := timed[timed.row.duplicated()]):
            log.warning(
                'warning: %s, line %d: "%s" has another time further up, so the column time cannot say when the '
                "photographs were taken, and is not used.",
                *(sheet.path.name, again.index[0], again.image.iloc[0]),
            )
        else:
            times[timed.row] = timed.time
    return times


def as_shares(cells: pd.Series) -> pd.Series:
    """The cells as numbers, or NaN. A decimal comma is read as a point, and "81%" as 0.81."""
    numbers = pd.to_numeric(cells.str.replace(",", ".").str.removesuffix("%").str.strip(), errors="coerce")
    return numbers / np.where(cells.str.endswith("%"), 100, 1)


def one_spelling(names: pd.Series, what: str, path: Path) -> pd.Series:
    """Names that differ only in case or spaces become their most frequent spelling."""
    spellings: dict[str, list[str]] = {}
    for name in names.value_counts().sort_index().sort_values(ascending=False, kind="stable").index:
        spellings.setdefault(name_key(name).replace(" ", "").removesuffix("."), []).append(name)
    for usual, *others in [own for own in spellings.values() if len(own) > 1][:_MOST_REPORTED]:
        log.warning(
            'warning: %s, line %d: the %s "%s" and "%s" differ only in case, spaces or format. All count as "%s".',
            *(path.name, names.index[names == others[0]][0], what, '", "'.join(others), usual, usual),
        )
    return names.map({name: own[0] for own in spellings.values() for name in own})


def _last_votes(sheet: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Keeps each person's last vote on an image, since their repeats are not independent."""
    is_replaced = sheet.duplicated(["row", "annotator"], keep="last") & (sheet.annotator != "")
    if len(replaced := sheet[is_replaced]):
        log.warning(
            'warning: %s, line %d: "%s" votes on "%s" again further down. Only the last vote counts.%s',
            *(path.name, replaced.index[0], replaced.annotator.iloc[0], replaced.image.iloc[0]),
            and_more(len(replaced), "repeated vote"),
        )
    return sheet[~is_replaced]


def image_rows(typed: pd.Series, path: Path, names: Sequence[str], images: ImageSet) -> pd.Series:
    """The position among `images` for each line of a model's table that names one. The survey calls them `names`."""
    paths = typed.map(slashed)
    matches = match_images(paths.unique(), paths_of(zip(names, images.names, strict=True)))
    rows = paths.map(matches).map({name: row for row, name in enumerate(names)})
    if len(unknown := typed[rows.isna()].drop_duplicates()):
        fault = f'{path.name}, line {unknown.index[0]}: "{unknown.iloc[0]}" is not one of the images of the survey'
        if not matches:
            raise InputError(f'{fault}, and nor is any other. Name them as the survey does, as in "{names[0]}".')
        log.warning(
            "warning: %s, so its rows are left out.%s To use such an image, put it into the folder, and into "
            "images.csv if there is one.",
            *(fault, and_more(len(unknown), "such image")),
        )
    return rows.dropna().astype(np.int64)
