"""answers.csv as the page needs it: by image, under the names that the images have today."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from everylabel.common.files import file_stamp
from everylabel.common.messages import InputError
from everylabel.hierarchy.conventions import UNUSABLE_CLASS
from everylabel.model.answers import (
    UNLISTED,
    UNUSABLE,
    answered_classes,
    is_filled_in,
    read_answers,
    with_remembered_digests,
    write_answers,
)
from everylabel.model.folder import ANSWERS
from everylabel.review.collection import Collection
from everylabel.survey.image_finder import NOT_FOUND

Cells = dict[str, str]  # of a row of answers.csv, by column


@dataclass(frozen=True)
class Answer:
    image: str
    name: str  # of the class, which may be one that answers have added
    reviewer: str
    mode: str
    time: str
    line: int = field(compare=False)


class AnswerBook:
    """Every answer, blind or not. Pages read it through a `Worklist`. Hold `answers_lock` while using it."""

    def __init__(self, folder: Path, collection: Collection):
        self._folder, self.collection = folder, collection
        self._read()

    def refresh(self) -> None:
        """Another reviewer, or a spreadsheet, may have written the file."""
        if self._stamp != file_stamp(self._folder / ANSWERS):
            self._read()

    def replace(self, removed: list[Answer], added: Iterable[Mapping[str, str]]) -> list[Cells]:
        """Gives the rows that it has removed, with which they can be put back."""
        lines = [answer.line for answer in removed]
        rows = self._stored.loc[lines].to_dict("records")
        write_answers(self._folder, self._stored.drop(lines), added)
        self._read()
        return rows

    def cells_for(self, name: str) -> Cells:
        """The cells that say this class: a listed one by any of its names, or one that answers have added."""
        matcher = self.collection.matcher
        if name == UNUSABLE_CLASS:
            return {"label": "", "off_list": UNUSABLE}
        if name in self.added:
            return self.cells_for_unlisted(name, self.added[name])
        if not name.strip():
            raise InputError("Type a name, or skip the image.")
        if len(nodes := matcher.candidates(name)) != 1:
            raise InputError(matcher.explain(name, "the list of classes"))
        return {"label": matcher.tree.nodes[nodes[0]]}

    def cells_for_unlisted(self, typed: str, group: str) -> Cells:
        """The cells for something that is not on the list. Its name and its group may each be empty."""
        matcher, typed = self.collection.matcher, " ".join(typed.split())
        if typed and len(matcher.named(typed)) == 1:
            return self.cells_for(typed)
        group = "" if group in ("", matcher.tree.nodes[0]) else self.cells_for(group)["label"]
        return {"label": group, "off_list": UNLISTED, "unlisted_name": typed}

    def _read(self) -> None:
        collection, stamp = self.collection, file_stamp(self._folder / ANSWERS)
        self._stored = read_answers(self._folder)
        answers = with_remembered_digests(self._folder, self._stored[is_filled_in(self._stored)])
        classes, self.added = answered_classes(collection.matcher, answers)  # `added` has each such class's parent
        answers = answers.assign(row=collection.finder.rows(answers), name=classes.where(classes != "", answers.label))
        found = answers.loc[answers.row != NOT_FOUND, ["row", "name", "annotator", "mode", "time"]]
        self.answers = [
            Answer(collection.names[row], name, reviewer, mode, time, line)
            for line, row, name, reviewer, mode, time in found.itertuples()
        ]
        self.by_image: dict[str, list[Answer]] = defaultdict(list)
        for answer in self.answers:
            self.by_image[answer.image].append(answer)
        self.disputed = [image for image, own in self.by_image.items() if len(own) > 1 and self._disagree(own)]
        self._stamp = stamp

    def _disagree(self, answers: list[Answer]) -> bool:
        """A coarser answer does not contradict a finer one beneath it."""
        names = {answer.reviewer: answer.name for answer in answers}.values()
        return any(a not in self._lineage(b) and b not in self._lineage(a) for a, b in combinations(names, 2))

    def _lineage(self, name: str) -> set[str]:
        tree, node = self.collection.tree, self.collection.matcher.exact.get(self.added.get(name, name), 0)
        return {name, *(tree.nodes[above] for above in tree.ancestors[[node]].indices)}
