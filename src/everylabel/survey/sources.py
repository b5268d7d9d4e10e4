"""The tables, features and photographs that a survey is read from: those in a folder, or a caller's data frames."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.archives import as_folder
from everylabel.common.cells import find_column
from everylabel.common.messages import InputError, and_more, log
from everylabel.common.roots import WITH_CLASSES, WITH_LABELS, WITH_VOTES
from everylabel.common.spreadsheet import find_sheet, frame_as_sheet, read_sheet
from everylabel.features.image_set import FEATURES_FILE
from everylabel.hierarchy import Hierarchy
from everylabel.survey.paths import within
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
    def listing(self) -> pd.DataFrame:
        """images.csv, unless it lacks the column `image` and so serves some other program."""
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
        name, (one, another, *_) = tree.nodes[shared[0]], [tree.nodes[n] for n in tree.parents[[shared[0]]].indices]
        log.warning(
            f'{path.name}: "{name}" is under both "{one}" and "{another}", and is taken as one class with several '
            f'parents. If two things share the name, rename one, as in "{name} ({another})", there and in the labels.'
            + and_more(len(shared), "such name")
        )
