"""Turns the rows of labels.csv, votes.csv and images.csv into annotations, and into what they say of each image."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.annotations.table import UNNAMED, Annotations
from everylabel.common.cells import place, refuse, warn
from everylabel.common.messages import log
from everylabel.common.spreadsheet import BLANKS, is_unnamed, name_key
from everylabel.survey.listing import Listing
from everylabel.survey.times import typed_times

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_MOST_REPORTED = 10


def as_annotations(labels: pd.DataFrame, image_count: int, classes: list[str]) -> Annotations:
    """The annotations in a sheet that has each image's number in `row`, and positions in `classes` in `node`."""
    annotator, annotators = None, pd.Index([])
    if names := [name for name in pd.unique(labels.get("annotator", pd.Series())) if not is_unnamed(name)]:
        labels = labels.assign(annotator=one_spelling(labels.annotator.where(labels.annotator.isin(names), "")))
        # One person's repeats are not independent.
        is_replaced = labels.duplicated(["row", "annotator"], keep="last") & (labels.annotator != "")
        fault = '"{0.annotator}" votes on "{0.image}" again further down. Only the last vote counts.'
        warn(labels[is_replaced], fault, "repeated vote")
        labels = labels[~is_replaced]
        annotator, annotators = pd.factorize(labels.annotator.replace("", UNNAMED), sort=True)
    image, label = labels.row.to_numpy(np.int64), labels.node.to_numpy(np.int64)
    return Annotations(image_count, classes, image, label, annotator, list(annotators))


def per_image_columns(listing: Listing, columns: list[str]) -> pd.DataFrame:
    """What the labels and images.csv say of each image in these columns. A cell is empty where neither says."""
    count, stated = len(listing.names), {}
    for column in columns:
        own = [sheet for sheet in (listing.labels, listing.images_csv) if column in sheet]
        stated[column] = _times(own, count) if column == "time" else _per_image(column, own, count)
    return pd.DataFrame(stated, dtype=object)


def _per_image(column: str, sheets: list[pd.DataFrame], count: int) -> NDArray[np.object_]:
    """Each image's split, group or sequence, which any of its rows may give."""
    values, spellings = np.full(count, "", object), dict[str, str]()
    for sheet in sheets:
        keys = sheet[column].map({cell: name_key(cell) for cell in sheet[column].unique()})
        sheet, keys = sheet[~keys.isin(BLANKS)], keys[~keys.isin(BLANKS)]
        if column == "split":
            keys = keys.map(SPLITS)
            refuse(sheet.split[keys.isna()], 'the split is "{}", not train or test.')
        else:
            spellings = dict(zip(keys[::-1], sheet[column][::-1], strict=True)) | spellings
        is_first = ~sheet.row.duplicated().to_numpy() & (values[sheet.row] == "")
        values[sheet.row[is_first]] = keys[is_first]
        fault = f'"{{0.image}}" has the {column} "{{0.{column}}}" here, and another elsewhere. Give each image one.'
        refuse(sheet[values[sheet.row] != keys], fault)
    return np.array([spellings.get(key, key) for key in values], object)


def _times(sheets: list[pd.DataFrame], count: int) -> NDArray[np.object_]:
    """Each image's time. A table that gives one image several times tells when its labels were given."""
    times = np.full(count, "", object)
    for sheet in sheets:
        timed = sheet.assign(time=typed_times(sheet))
        timed = timed[timed.time != ""].drop_duplicates(["row", "time"])
        if len(again := timed.image[timed.row.duplicated()]):
            fault = "so the column time cannot say when the photographs were taken, and is not used."
            warn(again, '"{}" has another time further up, ' + fault)
        else:
            times[timed.row] = timed.time
    return times


def one_spelling(names: pd.Series) -> pd.Series:
    """Names in a column that differ only in case or spaces become their most frequent spelling."""
    spellings: dict[str, list[str]] = {}
    for name in names.value_counts().sort_index().sort_values(ascending=False, kind="stable").index:
        spellings.setdefault(name_key(name).replace(" ", "").removesuffix("."), []).append(name)
    for usual, *others in [own for own in spellings.values() if len(own) > 1][:_MOST_REPORTED]:
        log.warning(
            'warning: %s: the %ss "%s" and "%s" differ only in case, spaces or format. All count as "%s".',
            *(place(names[names == others[0]]), names.name, '", "'.join(others), usual, usual),
        )
    return names.map({name: own[0] for own in spellings.values() for name in own})
