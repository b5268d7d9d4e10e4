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
VIDEOS_AND_SOUNDS = (
    *(".avi", ".mp4", ".m4v", ".mov", ".mpg", ".mpeg", ".mts", ".m2ts", ".asf", ".wmv", ".mkv", ".webm", ".flv"),
    *(".3gp", ".mp3", ".m4a", ".wav", ".flac", ".ogg"),
)
NO_SCORE = 1.0  # where a tool may keep none, a model is taken to be sure; a fit learns how far to trust it

Files = dict[Path, Any]  # an export's files, each with its value if it is JSON, which has been parsed to recognise it
Ids = tuple[tuple[str, str], ...]  # each under the name of the tool's own column


class Region(NamedTuple):
    """A row of boxes.csv: shares of the image from its top left, what is there, and how surely."""

    x: float
    y: float
    width: float
    height: float
    category: str
    score: float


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
    image_ids: Ids = ()
    row_ids: Ids = ()
    source: str = ""
    score: float = 1.0
    node: str = ""  # its class in the survey's hierarchy, once `convert` has settled that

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
        fault = "" if 0 <= probability <= 1 else "its score is no probability from 0 to 1"
        return self._replace(source=source, score=probability, annotator="", left_out=self.left_out or fault)

    def without_model(self) -> "Label":
        """The image of a model's label, with no label."""
        return self._replace(lineage=(), node="", source="", individuals="", row_ids=(), why_empty=ONLY_PREDICTED)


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

    def all_notes(self) -> list[str]:
        """The notes, and a warning of the codes that look alike and have not been joined."""
        names = {label.name for label in self.labels}
        options = [command_line(["--join", f"{old}={new}"]) for old, new in self.lookalikes if {old, new} <= names]
        warning = (
            "Warning: some codes look alike and come from different versions of a workflow, so one class may have been "
            f"split in two. To join those that mean the same, convert again with: {' '.join(options)}"
        )
        return list(filter(None, [*self.notes, warning * bool(options)]))


def as_table(labels: Iterable[Label]) -> pd.DataFrame:
    return pd.DataFrame(list(labels), columns=Label._fields, dtype=object)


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


def image_label(place: str, path: str, **fields: Any) -> Label:
    """A label from a tool that knows an image by its path."""
    return Label(place, slashed(path), path, **fields)


def model_output(labels: list[Label], notes: Iterable[str] = (), originals: Iterable[Path] = ()) -> Export:
    source = f"results for {len({label.key for label in labels}):,} images"
    return Export(source, labels, list(notes), list(originals), is_model_output=True)


def folder_prefixes(files: Iterable[Path]) -> dict[Path, str]:
    """Each file's folder, from the lowest one that holds them all, as in "north/". Empty if it lies in that."""
    folders = {file: file.absolute().parent for file in files}
    top = os.path.commonpath(list(folders.values())) if folders else ""
    return {file: "".join(f"{part}/" for part in folder.relative_to(top).parts) for file, folder in folders.items()}


def from_all_folders(labels: Mapping[Path, list[Label]]) -> list[Label]:
    """The labels of several files. Where two cameras' folders each have an IMG_0001.JPG, paths get their folder."""
    prefixes, folders = folder_prefixes(labels), defaultdict(set)
    for file, own in labels.items() if len(set(prefixes.values())) > 1 else ():
        for label in own:
            if not (is_absolute(label.key) or is_address(label.key)):
                folders[label.key, label.source].add(prefixes[file])
    if all(len(own) == 1 for own in folders.values()):
        return [label for own in labels.values() for label in own]
    return [
        label._replace(key=prefixes[file] + label.key, image=prefixes[file] + label.key)
        if (label.key, label.source) in folders
        else label
        for file, own in labels.items()
        for label in own
    ]


def shared_start(sequences: Iterable[Sequence[Any]]) -> tuple[Any, ...]:
    """The steps with which all the sequences begin."""
    steps = takewhile(lambda step: len(set(step)) == 1, zip(*sequences, strict=False))
    return tuple(step[0] for step in steps)
