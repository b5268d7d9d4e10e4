"""What reviewers have stored in the model's folder: their answers, their skips, and who is looking at what.

Several reviewers' servers share these files, so hold `answers_lock` while using either.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from everylabel.common.files import damage_reported, file_stamp, read_versioned, write_versioned
from everylabel.model.answers import answered_classes, read_answers, usable_answers, write_answers
from everylabel.model.folder import ANSWERS
from everylabel.review.class_list import Cells
from everylabel.review.collection import Collection
from everylabel.survey.image_finder import NOT_FOUND

# A reviewer's mark on an image: to be asked singly, passed over, or answered in the knowledge of a disagreement.
WANTED, SKIPPED, RECONSIDERED = "wanted", "skipped", "reconsidered"
FORMAT_VERSION = 1  # of the notes
_RESERVED_FOR = 600  # seconds, after which the images on a page that was left open go to others


@dataclass(frozen=True)
class Answer:
    line: int = field(compare=False)
    image: str  # by the name that it has today
    name: str  # of the class, which may be one that answers have added
    reviewer: str
    mode: str
    time: str


class AnswerBook:
    """Every answer in answers.csv, blind or not. Pages read it through a `Worklist`."""

    def __init__(self, folder: Path, collection: Collection):
        self._folder, self._collection = folder, collection
        self._read()

    def refresh(self) -> None:
        """Another reviewer, or a spreadsheet, may have written the file."""
        if self._stamp != file_stamp(self._folder / ANSWERS):
            self._read()

    def replace(self, removed: list[Answer], added: list[Cells]) -> list[Cells]:
        """Gives the rows that it has removed, with which they can be put back."""
        lines = [answer.line for answer in removed]
        rows = self._stored.loc[lines].to_dict("records")
        if removed or added:
            write_answers(self._folder, self._stored.drop(lines), added)
            self._read()
        return rows

    def _read(self) -> None:
        collection, stamp = self._collection, file_stamp(self._folder / ANSWERS)
        self._stored = read_answers(self._folder)
        answers = usable_answers(self._folder, self._stored)
        names, collection.classes.added = answered_classes(collection.classes.matcher, answers)
        answers = answers.assign(row=collection.finder.rows(answers), name=names.where(names != "", answers.label))
        found = answers.loc[answers.row != NOT_FOUND, ["row", "name", "annotator", "mode", "time"]]
        self.answers = [Answer(line, collection.names[row], *cells) for line, row, *cells in found.itertuples()]
        self.by_image: dict[str, list[Answer]] = defaultdict(list)
        for answer in self.answers:
            self.by_image[answer.image].append(answer)
        self.disputed = dict.fromkeys(image for image, own in self.by_image.items() if self._disagree(own))
        self._stamp = stamp

    def _disagree(self, answers: list[Answer]) -> bool:
        """A coarser answer does not contradict a finer one beneath it."""
        latest, covers = {answer.reviewer: answer.name for answer in answers}, self._collection.classes.covers
        return any(not covers(one, other) and not covers(other, one) for one, other in combinations(latest.values(), 2))


@dataclass
class Notes:
    """What the servers remember and tell each other apart from answers, as one reviewer sees it."""

    reviewer: str
    marks: dict[str, str]  # by image
    reserved: dict[str, int]  # until when each image is this reviewer's
    marked_by_anybody: set[str]
    reserved_by_others: set[str]

    def mark(self, marks: Mapping[str, str | None]) -> dict[str, str | None]:
        """Sets marks, and removes those that are None. Gives the earlier marks, with which they can be put back."""
        earlier = {image: self.marks.get(image) for image in marks}
        self.marks = {image: mark for image, mark in {**self.marks, **marks}.items() if mark}
        return earlier

    def reserve(self, images: Iterable[str]) -> None:
        """Adds the images to those that this reviewer has already, which may be open in another tab."""
        self.reserved |= dict.fromkeys(images, round(time.time()) + _RESERVED_FOR)


@contextmanager
def open_notes(path: Path, reviewer: str) -> Iterator[Notes]:
    """Reads the notes, and saves what the block has changed in them."""
    with damage_reported(path, "Delete it: it holds skips, and no answers."):
        stored = read_versioned(path, FORMAT_VERSION) if path.exists() else {}
        marks = {name: dict(own) for name, own in stored.get("marks", {}).items()}
        reserved = {
            name: {image: until for image, until in own.items() if until > time.time()}
            for name, own in stored.get("reserved", {}).items()
        }
    own_marks, own_reserved = marks.get(reviewer, {}), reserved.get(reviewer, {})
    by_others = set().union(*reserved.values()) - own_reserved.keys()
    notes = Notes(reviewer, dict(own_marks), dict(own_reserved), set().union(*marks.values()), by_others)
    yield notes
    if (notes.marks, notes.reserved) != (own_marks, own_reserved):
        marks[reviewer], reserved[reviewer] = notes.marks, notes.reserved
        write_versioned(path, FORMAT_VERSION, {"marks": marks, "reserved": reserved})
