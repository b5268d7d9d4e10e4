"""What the audit and the ordinary review have in common: images to go through, and answers that can be undone.

A page knows images and answers only through its worklist, so it cannot show what belongs to the other.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from everylabel.common.messages import InputError
from everylabel.model.answers import new_answer
from everylabel.review.answer_book import Answer, AnswerBook, Cells
from everylabel.review.notes import SKIPPED, Notes

CHANGED_SINCE = "You have changed that answer since, perhaps in another tab. See “Your answers”."


@dataclass(frozen=True)
class Change:
    """What one action of the reviewer's did, with all that it takes to undo it."""

    answered: list[str]  # the images whose answer it set or removed
    before: list[Answer]
    after: list[Answer]
    removed_rows: list[Cells]
    earlier_marks: dict[str, str | None]

    @property
    def images(self) -> list[str]:
        return [*self.answered, *self.earlier_marks]


@dataclass(frozen=True)
class Progress:
    total: int
    answered: int
    skipped: int
    waiting: list[str]  # the images that are still to be asked about, in order


class Worklist(ABC):
    """One reviewer's images and answers, for the length of one request."""

    mode: str  # of an answer to a single image, as answers.csv has it

    def __init__(self, book: AnswerBook, notes: Notes):
        self.book, self.notes, self.collection, self.reviewer = book, notes, book.collection, notes.reviewer

    @abstractmethod
    def image_at(self, key: str) -> str | None:
        """The image with that key, if the pages may show it."""

    @abstractmethod
    def progress(self) -> Progress: ...

    @abstractmethod
    def _holds(self, answer: Answer) -> bool:
        """Whether the pages may show this answer, and change it."""

    def key(self, image: str) -> str:
        """What stands for the image in an address."""
        return image

    def title(self, image: str) -> str:
        """What the pages call the image."""
        return image

    def shows(self, image: str) -> bool:
        return self.image_at(self.key(image)) == image

    def asks_about(self, image: str) -> bool:
        """Whether the image takes an answer, and is not only shown for comparison."""
        return self.shows(image)

    def frames_around(self, image: str) -> list[str]:
        return [frame for frame in self.collection.frames_around(image) if self.shows(frame)]

    def answers(self) -> list[Answer]:
        """Everybody's answers, the oldest first."""
        return list(filter(self._holds, self.book.answers))

    def answers_for(self, image: str) -> list[Answer]:
        return list(filter(self._holds, self.book.by_image.get(image, ())))

    def own_answers(self, images: Iterable[str]) -> list[Answer]:
        return [answer for image in images for answer in self.answers_for(image) if answer.reviewer == self.reviewer]

    def labelled_as(self, image: str) -> list[int]:
        """The nodes of the image's labels, if the pages may know them. The search puts the classes under them first."""
        return []

    def is_disputed(self, image: str) -> bool:
        return False

    def next_image(self, waiting: list[str]) -> str | None:
        reserved = self.notes.reserved_by_others()
        return next((image for image in waiting if image not in reserved), None)

    def reserve(self, image: str) -> None:
        self.notes.reserve([image])

    def answer(self, image: str, cells: Cells) -> Change:
        return self._change({image: cells}, self.mode, {image: self._plain_mark(image)})

    def skip(self, image: str) -> Change:
        """An answer that the image has stays. Unless the image is being asked about, there is nothing to pass over."""
        return self._change({}, self.mode, {image: SKIPPED} if image in self.progress().waiting else {})

    def withdraw(self, image: str) -> Change:
        """Removes the reviewer's answer or skip, so that the image is asked about again."""
        return self._change({image: None}, self.mode, {image: self._plain_mark(image)})

    def ask_skipped_again(self) -> None:
        self.notes.mark({image: self._plain_mark(image) for image, mark in self.notes.marks.items() if mark == SKIPPED})

    def undo(self, change: Change) -> None:
        if (present := self.own_answers(change.answered)) != change.after:
            raise InputError(CHANGED_SINCE)
        if change.answered:
            self.book.replace(present, change.removed_rows)
        self.notes.mark(change.earlier_marks)

    def _plain_mark(self, image: str) -> str | None:
        """The mark that an image has while it is not skipped."""
        return None

    def _change(self, answers: Mapping[str, Cells | None], mode: str, marks: Mapping[str, str | None]) -> Change:
        """An answer of None only removes the earlier one."""
        before = self.own_answers(answers)
        rows = [
            new_answer(image, reviewer=self.reviewer, mode=mode, **cells, **self.collection.digests_of(image))
            for image, cells in answers.items()
            if cells
        ]
        removed = self.book.replace(before, rows) if before or rows else []
        self.notes.release([*answers, *marks])
        return Change(list(answers), before, self.own_answers(answers), removed, self.notes.mark(marks))
