"""People's own votes: votes.csv, perhaps images.csv, and the images, a features.npy or neither."""

from collections.abc import Set
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.annotations.table import FOLDS, Indices, Votes
from everylabel.common.errors import InputError, and_more, suggest
from everylabel.common.log import log
from everylabel.common.spreadsheet import BLANKS, find_sheet, name_key, read_sheet
from everylabel.datasets.prepared import FEATURES_FILE, ImageSet, listed_images
from everylabel.datasets.voted_images import VotedImages, require_workable

UNNAMED = "(unnamed)"
_MOST_REPORTED = 10


def read_voted_images(root: Path, *, with_files: bool = True, with_folds: bool = True) -> VotedImages:
    """Without `with_files`, neither images nor features are looked at. Only the benchmark needs folds."""
    path = find_sheet(root, "votes") or root / "votes.csv"
    sheet = _with_images(read_sheet(path, ["image", "label"]), path)
    listing_path = find_sheet(root, "images")
    listing, images, rows = (
        _listed(sheet, path, listing_path, with_files) if listing_path else _unlisted(sheet, path, with_files)
    )
    sheet = _with_labels(sheet.assign(row=rows), path)
    sheet = sheet.assign(label=_one_spelling(sheet.label, "labels", path))

    annotator, annotators = None, pd.Index([])
    if "annotator" in sheet and not (is_unnamed := _is_blank(sheet.annotator, BLANKS)).all():
        voters = _one_spelling(sheet.annotator.mask(is_unnamed, ""), "annotators", path)
        sheet = _last_votes(sheet.assign(annotator=voters), path)
        annotator, annotators = pd.factorize(sheet.annotator.mask(sheet.annotator == "", UNNAMED), sort=True)
    elif others := [name for name in sheet if name not in ("image", "label", "annotator", "row")]:
        log.info('%s: if the column "%s" or another says who voted, name it "annotator".', path.name, others[0])

    label, classes = pd.factorize(sheet.label, sort=True)
    votes = Votes(len(listing), list(classes), sheet.row.to_numpy(), label, annotator, list(annotators))
    require_workable(votes, path.name)
    folds = _folds(listing, listing_path) if with_folds and listing_path else None
    return VotedImages(images, listing.image.tolist(), votes, folds)


def _with_images(sheet: pd.DataFrame, path: Path) -> pd.DataFrame:
    if len(nameless := sheet.index[sheet.image == ""]):
        raise InputError(f"{path.name}, line {nameless[0]}: the image is empty. Fill it in, or remove the row.")
    return sheet


def _is_blank(cells: pd.Series, blanks: Set[str]) -> pd.Series:
    return cells.isin([cell for cell in cells.unique() if cell.lower() in blanks])


def _with_labels(sheet: pd.DataFrame, path: Path) -> pd.DataFrame:
    is_blank = _is_blank(sheet.label, BLANKS - {"-", "--"} if (sheet.label == "+").any() else BLANKS)
    if len(blank := sheet.label[is_blank]):
        cells = ", ".join(f'"{cell}"' for cell in blank.unique())
        log.warning(
            "warning: %s, line %d: a row with the label %s counts as no vote.%s",
            *(path.name, blank.index[0], cells, and_more(len(blank), "such row")),
        )
    return sheet[~is_blank]


def _listed(
    sheet: pd.DataFrame, votes_path: Path, path: Path, with_files: bool
) -> tuple[pd.DataFrame, ImageSet, Indices]:
    """The rows of images.csv, their images, and which of them each vote is about."""
    listing = _with_images(read_sheet(path, ["image"]), path)
    images = _images(listing, path, with_files)
    if len(repeated := listing.image[pd.Index(images.names).duplicated()]):
        raise InputError(
            f'{path.name}, line {repeated.index[0]}: "{repeated.iloc[0]}" is listed twice. '
            f"Keep one row per image.{and_more(len(repeated), 'repeated image')}"
        )
    return listing, images, _rows(sheet.image, listing.image, votes_path, path)


def _unlisted(sheet: pd.DataFrame, path: Path, with_files: bool) -> tuple[pd.DataFrame, ImageSet, Indices]:
    """The same from the votes alone. Names that lead to one file are one image."""
    if with_files and (path.parent / FEATURES_FILE).exists():
        raise InputError(f"{FEATURES_FILE} needs an images.csv beside it, whose column `image` names its rows.")
    spellings = sheet[["image"]].drop_duplicates()
    images = _images(spellings, path, with_files)
    image_of = pd.Index(images.names).factorize()[0]
    first = np.unique(image_of, return_index=True)[1]
    listing = spellings.iloc[first]
    if len(alike := listing.image[listing.image.map(name_key).duplicated()]):
        log.warning(
            'warning: %s, line %d: "%s" differs from an earlier image only in case or format, and counts as another.%s',
            *(path.name, alike.index[0], alike.iloc[0], and_more(len(alike), "such image")),
        )
    return listing, images.select(first), image_of[pd.Index(spellings.image).get_indexer(sheet.image)]


def _images(listing: pd.DataFrame, path: Path, with_files: bool) -> ImageSet:
    if with_files:
        return listed_images(path.parent, listing.image.tolist(), listing.index.tolist(), path)
    return ImageSet(path.parent, _slashed(listing.image).tolist())


def _slashed(names: pd.Series) -> pd.Index:
    return pd.Index([name.replace("\\", "/").removeprefix("./") for name in names], dtype=object)


def _rows(voted: pd.Series, listed: pd.Series, path: Path, listing_path: Path) -> Indices:
    rows = _slashed(listed).get_indexer(_slashed(voted))
    if (rows < 0).any():  # the two files may have been saved differently, as 007 and 7
        by_key = pd.Series(np.arange(len(listed)), _slashed(listed).map(name_key))
        by_key = by_key[~by_key.index.duplicated(keep=False)]
        rows[rows < 0] = by_key.reindex(_slashed(voted[rows < 0]).map(name_key), fill_value=-1)
    if len(unknown := voted[rows < 0].drop_duplicates()):
        raise InputError(
            f'{path.name}, line {unknown.index[0]}: "{unknown.iloc[0]}" is not in {listing_path.name}. Add it there, '
            f"or mend it.{suggest(unknown.iloc[0], listed[:20_000])}{and_more(len(unknown), 'unknown image')}"
        )
    return rows


def _one_spelling(names: pd.Series, what: str, path: Path) -> pd.Series:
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
    """One person's repeats are not independent votes."""
    is_replaced = sheet.duplicated(["row", "annotator"], keep="last") & (sheet.annotator != "")
    if len(replaced := sheet[is_replaced]):
        log.warning(
            'warning: %s, line %d: "%s" votes on "%s" again further down. Only the last vote counts.%s',
            *(path.name, replaced.index[0], replaced.annotator.iloc[0], replaced.image.iloc[0]),
            and_more(len(replaced), "repeated vote"),
        )
    return sheet[~is_replaced]


def _folds(listing: pd.DataFrame, path: Path) -> Indices | None:
    if "fold" not in listing:
        return None
    folds = pd.to_numeric(listing.fold, errors="coerce")
    if len(unknown := listing.fold[~folds.isin(range(1, FOLDS + 1))]):
        raise InputError(f'{path.name}, line {unknown.index[0]}: the fold is "{unknown.iloc[0]}", not 1 to {FOLDS}.')
    return folds.to_numpy(np.int64)
