"""The tables, features and photographs that a survey is read from: those in a folder, or a caller's data frames."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.archives import WITH_CLASSES, WITH_LABELS, WITH_VOTES, as_folder
from everylabel.common.cells import find_column, place, refuse, warn
from everylabel.common.file_names import image_files, is_file, list_images, slashed
from everylabel.common.messages import InputError, and_more, log, suggest
from everylabel.common.spreadsheet import find_sheet, frame_as_sheet, name_key, read_sheet
from everylabel.features.image_set import FEATURES_FILE, NO_FOLDER, ImageSet, feature_chunks
from everylabel.hierarchy import Hierarchy
from everylabel.survey.paths import PathIndex, find_by_original_names, find_files, match_images, match_paths, within
from everylabel.survey.vote_sheet import as_votes, read_votes


@dataclass(frozen=True)
class Sources:
    """A survey's folder. Whatever a caller gives in memory takes the place of the folder's own."""

    folder: Path | None  # None where there are only features, or whole paths of photographs
    tree: Hierarchy | None = None
    frames: dict[str, pd.DataFrame] | None = None  # by the stem of the file that each stands for, such as "labels"
    matrix: NDArray[Any] | None = None  # features: a row per row of the labels, or one per image

    def sheet(self, stem: str, columns: list[str], optional: Sequence[str] = ()) -> pd.DataFrame:
        """The table of this name, such as "labels". It has no rows if there is none, and must have the `columns`.

        Those of the `optional` ones that it lacks are empty.
        """
        sheet = pd.DataFrame(columns=columns, dtype=object)
        if self.frames and stem in self.frames:
            sheet = frame_as_sheet(self.frames[stem], Path(f"The data frame of {stem}"), columns)
        elif path := self.path(stem):
            sheet = read_sheet(path, columns)
        if "image" in columns and (folders := find_column(sheet.columns, ["relativepath"])):  # as Timelapse writes
            sheet["image"] = list(map(within, sheet[folders], sheet.image))
        return sheet.reindex(columns=list(dict.fromkeys([*sheet, *optional])), fill_value="")

    def path(self, stem: str) -> Path | None:
        """The file of a table. A caller who gives data frames gives all tables."""
        return find_sheet(self.folder, stem) if self.folder and self.frames is None else None

    @cached_property
    def images_csv(self) -> pd.DataFrame:
        """The rows of images.csv. None count if it lacks the column `image`, and so serves some other program."""
        try:
            return self.sheet("images", ["image"])
        except InputError as error:
            if "found no header row" not in str(error) or not (path := self.path("images")):
                raise
            log.warning('%s has no column "image", and is not used.', path.name)
            return pd.DataFrame()

    @property
    def features(self) -> Path | NDArray[Any] | None:
        if self.frames is None and self.folder and (self.folder / FEATURES_FILE).exists():
            return self.folder / FEATURES_FILE
        return self.matrix

    def votes(self) -> pd.DataFrame:
        """A row per vote, whatever the layout of the table. A converted survey has its votes in labels.csv."""
        path = self.path("votes") or self.path("labels") or Path(self.folder or "", "votes.csv")
        votes, note = as_votes(self.sheet("votes", []) if self.frames else read_votes(path))
        if note:
            log.info("%s", note)
        return votes

    @property
    def hierarchy_path(self) -> Path:
        """What messages call the list of classes."""
        return (None if self.tree else self.path("hierarchy")) or Path("the hierarchy")

    def hierarchy(self) -> Hierarchy:
        if self.tree:
            return self.tree
        if not (path := self.path("hierarchy")):
            raise InputError(f"{self.folder} has no hierarchy.csv (or .xlsx).")
        tree = Hierarchy.read(path)
        _report_several_parents(tree, path)
        return tree


@contextmanager
def open_survey(data: Path | Sources, *, of_votes: bool = False) -> Iterator[Sources]:
    """Finds the survey in a folder or an archive, which stays unpacked for the length of the block.

    Archives and people wrap it in further folders. It lies where the labels do or, without any, the list of classes.
    One `of_votes` lies where the votes do, since a labels.csv further down may be the consensus of an earlier run.
    """
    if isinstance(data, Sources):
        yield data
        return
    with as_folder(data) as folder:
        if not of_votes:
            yield Sources(WITH_LABELS.search(folder, data) or WITH_CLASSES.find_root(folder, data))
        else:  # a converted survey has its votes in labels.csv
            yield Sources(folder if WITH_LABELS.is_root(folder) else WITH_VOTES.find_root(folder, data))


def _report_several_parents(tree: Hierarchy, path: Path) -> None:
    if len(shared := np.flatnonzero(tree.parents.sum(axis=1) > 1)):
        name, (one, another, *_) = tree.nodes[shared[0]], [tree.nodes[n] for n in tree.parents_of(shared[0])]
        log.warning(
            f'{path.name}: "{name}" is under both "{one}" and "{another}", and is taken as one class with several '
            f'parents. If two things share the name, rename one, as in "{name} ({another})", there and in the labels.'
            + and_more(len(shared), "such name")
        )


class Listing(NamedTuple):
    names: list[str]  # as the tables have them
    images: ImageSet
    # The two tables, each with the position of its image in the column `row`.
    labels: pd.DataFrame
    images_csv: pd.DataFrame


def list_survey(sources: Sources, labels: pd.DataFrame, *, with_files: bool = True) -> Listing:
    """The survey's images, first those that the tables name. Without `with_files`, the tables alone count."""
    root = (sources.folder if with_files else None) or NO_FOLDER
    features, table = sources.features if with_files else None, sources.images_csv
    for sheet in filter(len, (labels, table)):
        refuse(sheet[sheet.image == ""], "the image is empty. Fill it in, or remove the row.")
    if len(table):
        listing = _from_images_csv(root, table, labels, features)
        _report_left_out(listing.images, f"is not in {table.index.name}", "Add a row for it there")
        return listing
    if labels.empty and features is not None:
        raise InputError(
            f"There are no labels, so add an images.csv whose column `image` names each row of {FEATURES_FILE}."
        )
    names, images, labels, table = listing = _from_labels(root, labels, features)
    if sources.frames is not None or not with_files:
        return listing
    if features is not None:
        _report_left_out(images, f"has no row in {FEATURES_FILE}", "Add one, or move that file away")
        return listing
    others = _unlisted(images, list_images(root))
    places = [*images.places, *[""] * len(others)] if images.places else None
    return Listing(names + others, replace(images, names=images.names + others, places=places), labels, table)


def listed_images(folder: Path) -> pd.DataFrame:
    """A row per image of a survey whose labels do not matter: its name as `image`, `file`, `file_name` and `url`."""
    sources = Sources(folder)
    labels = sources.sheet("labels", ["image"])
    listing = list_survey(sources, sources.votes() if labels.empty and sources.path("votes") else labels)
    if not listing.names:
        raise InputError(f"{folder} has no images. Put them into it, or list them in a labels.csv.")
    others = listing.images_csv.reset_index(drop=True).filter(["file_name", "url"])
    return pd.DataFrame({"image": listing.names, "file": listing.images.names, "file_name": "", "url": "", **others})


def sheet_by_image(folder: Path, stem: str, columns: list[str], images: pd.DataFrame) -> pd.DataFrame:
    """These columns of one of a survey's tables, indexed by the names that `listed_images` has."""
    sheet = Sources(folder).sheet(stem, ["image"], columns)
    names = sheet.image.map(match_images(sheet.image, zip(images.image, images.file, strict=True)))
    return sheet[columns].set_axis(names)[names.notna().to_numpy()]


def _from_images_csv(
    root: Path, table: pd.DataFrame, labels: pd.DataFrame, features: Path | np.ndarray | None
) -> Listing:
    images = _images(root, table.image, features)
    if "file_name" in table:  # an image that was a web address may have come under its own name
        images = replace(images, names=find_by_original_names(root, images.names, table.file_name.tolist()))
    refuse(table.image[pd.Index(images.names).duplicated()], '"{}" is listed twice. Keep one row per image.')

    listed, typed = pd.Index(list(map(slashed, table.image)), dtype=object), labels.image.drop_duplicates()
    rows = listed.get_indexer(match_paths(typed.tolist(), PathIndex(listed).fits))
    if len(unknown := typed[rows < 0]):
        raise InputError(
            f'{place(unknown)}: "{unknown.iloc[0]}" is not in {table.index.name}. Add it there, or mend it.'
            f"{suggest(unknown.iloc[0], listed[:20_000])}{and_more(len(unknown), 'unknown image')}"
        )
    labels = labels.assign(row=rows[pd.Index(typed).get_indexer(labels.image)])
    return Listing(table.image.tolist(), images, labels, table.assign(row=np.arange(len(table))))


def _from_labels(root: Path, labels: pd.DataFrame, features: Path | np.ndarray | None) -> Listing:
    """The images that the labels name. Names that lead to one file are one image."""
    names = labels.image.drop_duplicates()
    has_row_per_label = isinstance(features, Path) or (features is not None and len(features) != len(names))
    names = labels.image if has_row_per_label else names
    images = _images(root, names, features)
    image_of = pd.Index(images.names).factorize()[0]
    first = np.unique(image_of, return_index=True)[1]
    distinct = names.iloc[first]
    fault = '"{}" differs from an earlier image only in case or format, and counts as another.'
    warn(distinct[distinct.map(name_key).duplicated()], fault, "such image")
    rows = image_of if has_row_per_label else image_of[pd.Index(names).get_indexer(labels.image)]
    return Listing(distinct.tolist(), images.select(first), labels.assign(row=rows), pd.DataFrame())


def _images(root: Path, names: pd.Series, features: Path | np.ndarray | None) -> ImageSet:
    """The files that a table names, with a row of the features each if there are any."""
    places = [f"{names.index.name}, line {line}" for line in names.index]
    if features is None:
        return ImageSet(root, find_files(root, names.tolist(), places), places=places)
    _require_row_each(features, names)
    files = find_files(root, names.tolist())  # a doubtful name is no fault, since the features stand in for its file
    matrix = None if isinstance(features, Path) else features
    return ImageSet(root, files, list(range(len(names))), places, matrix=matrix)


def _require_row_each(features: Path | np.ndarray, names: pd.Series) -> None:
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
    raise InputError(
        f"{FEATURES_FILE} has {count} rows and {names.index.name} has {len(names)}. They must match.{hint}"
    )


def _unlisted(images: ImageSet, present: list[str]) -> list[str]:
    """Those of the folder's files that are not among `images`, which may reach one by a link or a whole path."""
    root, listed = images.root, set(images.names)
    others = [file for file in present if file not in listed]
    if others and (indirect := [name for name in listed.difference(present) if is_file(root, name)]):
        real = {os.path.realpath(root / name).casefold() for name in indirect}
        others = [file for file in others if os.path.realpath(root / file).casefold() not in real]
    return others


def _report_left_out(images: ImageSet, reason: str, remedy: str) -> None:
    if others := _unlisted(images, list(image_files(images.root))):
        more = and_more(len(others), "such photograph")
        log.warning('warning: "%s" %s, and so is no part of the survey.%s %s.', others[0], reason, more, remedy)
