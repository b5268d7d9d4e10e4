"""What each tool's reader gives: every label that the export holds, including those that cannot be used."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from everylabel.common.cells import as_number, without_blanks
from everylabel.common.file_names import is_address, slashed
from everylabel.common.messages import command_line
from everylabel.common.spreadsheet import read_sheet
from everylabel.hierarchy.conventions import kind_of
from everylabel.hierarchy.lineages import Lineage, unranked
from everylabel.hierarchy.names import UNIDENTIFIED as UNSURE
from everylabel.survey.paths import is_absolute
from everylabel.survey.questions import Answer

UNIDENTIFIED = "nobody could identify it"
UNLABELLED = "nobody has labelled it"
ONLY_PREDICTED = "its class is only predicted"
NO_IMAGE = "it is a video or a sound"
NO_PROBABILITY = "its score is no probability from 0 to 1"
VIDEOS_AND_SOUNDS = (
    *(".avi", ".mp4", ".m4v", ".mov", ".mpg", ".mpeg", ".mts", ".m2ts", ".asf", ".wmv", ".mkv", ".webm", ".flv"),
    *(".3gp", ".mp3", ".m4a", ".wav", ".flac", ".ogg"),
)
NO_SCORE = 1.0  # where a tool may keep none, a model is taken to be sure; a fit learns how far to trust it
_DIGITS = 5  # of a box

Files = dict[Path, Any]  # an export's files, each with its value if it is JSON, which has been parsed to recognise it


class Region(NamedTuple):
    """A row of boxes.csv: shares of the image from its top left, what is there, and how surely."""

    x: float
    y: float
    width: float
    height: float
    category: str
    score: float

    @classmethod
    def parse(
        cls, box: Sequence[Any], category: str, score: Any, *, size: Sequence[Any] = (1, 1), by_corners: bool = False
    ) -> tuple["Region", ...]:
        """The box with this x, y, width and height, or two corners, in an image of this `size`. Empty if it is none."""
        width, height, score = map(as_number, (*size, score))
        if not (len(box) == 4 and width > 0 and height > 0 and 0 <= score <= 1):
            return ()
        left, top, third, fourth = map(as_number, box)
        right, bottom = (third, fourth) if by_corners else (left + third, top + fourth)
        edges = left / width, top / height, right / width, bottom / height
        left, top, right, bottom = (min(max(edge, 0), 1) for edge in edges)
        shares = (round(share, _DIGITS) for share in (left, top, right - left, bottom - top))
        return (cls._make((*shares, category, score)),) if left < right and top < bottom else ()


class Label(NamedTuple):
    """What a person said of an image or, if it has a `source`, what a model said."""

    place: str  # the file, and the line or record
    key: str  # the tool's id of the image
    image: str  # a path from the export's folder, or a web address
    lineage: Lineage = ()
    annotator: str = ""
    group: str = ""  # the site
    verdict: str = ""  # labels of one image that share this describe it together, as two species do
    why_empty: str = UNLABELLED
    left_out: str = ""  # why, if it is, or why it is merged into another
    file_name: str = ""  # under which the user may have the file
    common_name: str = ""
    sequence: str = ""  # the burst
    time: str = ""  # when the image was taken
    individuals: str = ""  # how many were counted
    split: str = ""
    boxes: tuple[Region, ...] = ()
    image_ids: Mapping[str, str] = {}  # each under the name of the tool's own column
    row_ids: Mapping[str, str] = {}
    source: str = ""
    score: float = 1.0
    node: str = ""  # its class in the survey's hierarchy, once `convert` has settled that

    @classmethod
    def of_file(cls, place: str, path: str, **fields: Any) -> "Label":
        """A label from a tool that knows an image by its path."""
        return cls(place, slashed(path), path, **fields)

    @property
    def name(self) -> str:
        """The tool's name for the class, if there is one."""
        return self.lineage[-1][1] if self.lineage else ""

    @property
    def kind(self) -> str:
        """What a detector would call the class."""
        return kind_of(*(name for _, name in self.lineage))

    def by_model(self, source: str, score: Any) -> "Label":
        """This label as a model's, or left out if its score cannot be read."""
        probability = as_number(score)
        fault = "" if 0 <= probability <= 1 else NO_PROBABILITY
        return self._replace(source=source, score=probability, annotator="", left_out=self.left_out or fault)

    def with_box(self, box: Sequence[Any], **frame: Any) -> "Label":
        """This label with the one box that it is about. `frame` is as `Region.parse` takes it."""
        return self if self.kind == "blank" else self._replace(boxes=Region.parse(box, self.kind, self.score, **frame))

    def without_model(self) -> "Label":
        """The image of a model's label, with no label."""
        return self._replace(lineage=(), node="", source="", individuals="", row_ids={}, why_empty=ONLY_PREDICTED)


@dataclass
class Export:
    source: str  # what was read, in words
    labels: list[Label]
    notes: list[str] = field(default_factory=list)
    originals: list[Path] = field(default_factory=list)  # the files that results can be written back into
    title: str = ""  # of the tool
    is_model_output: bool = False  # it holds no person's label, and so can be added to any survey
    lookalikes: list[tuple[str, str]] = field(default_factory=list)  # names that may be one class's old and new code
    # The file with the tool's table of deployments, and the columns beside deployment_id by which that is known.
    deployments: tuple[Path, list[str]] | None = None

    @classmethod
    def of_model(cls, labels: list[Label], notes: Iterable[str] = (), originals: Iterable[Path] = ()) -> "Export":
        source = f"results for {len({label.key for label in labels}):,} images"
        return cls(source, labels, list(notes), list(originals), is_model_output=True)

    @property
    def joins_to_try(self) -> list[str]:
        """The options that would join the codes which look alike and have not been joined."""
        names = {label.name for label in self.labels}
        return [command_line(["--join", f"{old}={new}"]) for old, new in self.lookalikes if {old, new} <= names]


def read_rows(file: Path, needed: Sequence[str], others: Collection[str], *, keep_blanks: bool = True) -> pd.DataFrame:
    """These columns of a tool's table, and each row's `place`. Without `keep_blanks`, cells such as NA are empty."""
    sheet = read_sheet(file, needed, only=others)
    places = [f"{file.name}, line {line}" for line in sheet.index]
    return (sheet if keep_blanks else without_blanks(sheet)).assign(place=places)


def answered(vote: Label, answers: list[Answer], chosen: list[str], *, refine: bool) -> list[Label]:
    """A label for each class that a vote names. With `refine`, each question's answers lie under the last one's."""
    groups = [own for name in chosen if (own := [path for question, path in answers if question == name])]
    if not groups:
        return [vote._replace(left_out=vote.left_out or f"it has no answer to {' or '.join(chosen)}")]
    paths = [sum(steps, ()) for steps in product(*groups)] if refine else [path for own in groups for path in own]
    paths = [tuple(takewhile(lambda name: name.lower() not in UNSURE, path)) for path in paths]
    # Ticking a species may also tick its genus.
    paths = [path for path in paths if not any(other[: len(path)] == path != other for other in paths)]
    return [vote._replace(lineage=unranked(path), why_empty=UNIDENTIFIED) for path in paths]


def folder_prefixes(files: Iterable[Path]) -> dict[Path, str]:
    """Each file's folder, from the lowest one that holds them all, as in "north/". Empty if it lies in that."""
    folders = {file: file.absolute().parent for file in files}
    top = os.path.commonpath(list(folders.values())) if folders else ""
    return {file: "".join(f"{part}/" for part in folder.relative_to(top).parts) for file, folder in folders.items()}


def from_all_folders(labels: Mapping[Path, list[Label]]) -> list[Label]:
    """The labels of several files. Where two cameras' folders each have an IMG_0001.JPG, paths get their folder."""
    prefixes, folders = folder_prefixes(labels), defaultdict(set)
    if len(set(prefixes.values())) > 1:
        for file, own in labels.items():
            for label in (label for label in own if not (is_absolute(label.key) or is_address(label.key))):
                folders[label.key, label.source].add(prefixes[file])
    is_ambiguous = any(len(own) > 1 for own in folders.values())
    return [
        label._replace(key=prefixes[file] + label.key, image=prefixes[file] + label.key)
        if is_ambiguous and (label.key, label.source) in folders
        else label
        for file, own in labels.items()
        for label in own
    ]
