"""The audit and the ordinary review: images to go through, and answers that can be undone.

A page knows images and answers only through its worklist, so it cannot show what belongs to the other.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from everylabel.common.messages import InputError
from everylabel.counts import BLIND, GRID, SINGLE
from everylabel.model.answers import new_answer
from everylabel.review.agenda import Agenda, Grid
from everylabel.review.class_list import Cells
from everylabel.review.collection import EXAMPLES, Collection
from everylabel.review.stores import RECONSIDERED, SKIPPED, WANTED, Answer, AnswerBook, Notes

CHANGED_SINCE = "You have changed that answer since, perhaps in another tab. See “Your answers”."
PAGE = 24  # images of a grid: at the size of a laptop's screen, all show at once and an animal can still be made out
_MOST_FRAMES = 12  # of a long burst, the nearest
_MOST_OFFERED = 9  # one digit per candidate
_KEY_DIGITS = 16


@dataclass(frozen=True)
class Step:
    """One action of the reviewer's, with all that it takes to undo it. templates/step.html puts it into words."""

    before: list[Answer]
    after: list[Answer]
    removed_rows: list[Cells]
    earlier_marks: dict[str, str | None]
    image: str = ""  # empty for a page of a grid
    left_alone: int = 0  # images of that page which had been dealt with elsewhere
    origin: str = ""  # the address at which it was taken
    is_undone: bool = False

    @property
    def answered(self) -> list[str]:
        """The images whose answer it has set or removed."""
        return list(dict.fromkeys(answer.image for answer in self.after + self.before))


@dataclass(frozen=True)
class Progress:
    total: int
    answered: int
    skipped: int
    waiting: list[str]  # the images that are still to be asked about, in order


@dataclass
class Worklist(ABC):
    """One reviewer's images and answers, for the length of one request."""

    collection: Collection
    agenda: Agenda
    book: AnswerBook
    notes: Notes
    mode = SINGLE  # of an answer to one image, as answers.csv has it

    @abstractmethod
    def image_at(self, key: str) -> str | None:
        """The image with that key, if the pages may show it."""

    @abstractmethod
    def _holds(self, answer: Answer) -> bool:
        """Whether the pages may show this answer, and change it."""

    @abstractmethod
    def _questions(self) -> list[str]:
        """The images to ask about, in order, with those that are settled."""

    @abstractmethod
    def _is_settled(self, image: str) -> bool: ...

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

    def labelled_as(self, image: str) -> list[int]:
        """The nodes of the image's labels, if the pages may know them. The search puts the classes under them first."""
        return []

    def is_disputed(self, image: str) -> bool:
        return False

    def frames_around(self, image: str) -> list[str]:
        """As many frames of the image's burst as fit on a page."""
        burst = self.collection.frames[self.collection.burst_of[image]]
        start = min(burst.index(image) - _MOST_FRAMES // 2, len(burst) - _MOST_FRAMES)
        return list(filter(self.shows, burst[max(start, 0) :][:_MOST_FRAMES]))

    def answers(self) -> list[Answer]:
        """Everybody's answers, the oldest first."""
        return list(filter(self._holds, self.book.answers))

    def answers_for(self, image: str) -> list[Answer]:
        return list(filter(self._holds, self.book.by_image.get(image, ())))

    def own_answers(self, images: Iterable[str]) -> list[Answer]:
        return [own for image in images for own in self.answers_for(image) if own.reviewer == self.notes.reviewer]

    def progress(self) -> Progress:
        questions = self._questions()
        unsettled = [image for image in questions if not self._is_settled(image)]
        waiting = [image for image in unsettled if self.notes.marks.get(image) != SKIPPED]
        return Progress(len(questions), len(questions) - len(unsettled), len(unsettled) - len(waiting), waiting)

    def available(self, images: Iterable[str], most: int) -> list[str]:
        """The first of these images that are on no other reviewer's page."""
        return list(islice((image for image in images if image not in self.notes.reserved_by_others), most))

    def reserve(self, image: str) -> None:
        self.notes.reserve([image])

    def answer(self, image: str, cells: Cells | None) -> Step:
        """Saves an answer. None removes the reviewer's answer or skip, so that the image is asked about again."""
        mark = RECONSIDERED if cells and self.is_disputed(image) else self._plain_mark(image)
        return self._take_step({image: cells}, self.mode, {image: mark})

    def skip(self, image: str) -> Step:
        """An answer that the image has stays. Unless the image is being asked about, there is nothing to pass over."""
        return self._take_step({}, self.mode, {image: SKIPPED} if image in self.progress().waiting else {})

    def ask_skipped_again(self) -> None:
        self.notes.mark({image: self._plain_mark(image) for image, mark in self.notes.marks.items() if mark == SKIPPED})

    def undo(self, step: Step) -> None:
        if (present := self.own_answers(step.answered)) != step.after:
            raise InputError(CHANGED_SINCE)
        self.book.replace(present, step.removed_rows)
        self.notes.mark(step.earlier_marks)

    def _plain_mark(self, image: str) -> str | None:
        """The mark that an image has while it is not skipped."""
        return None

    def _take_step(self, answers: Mapping[str, Cells | None], mode: str, marks: Mapping[str, str | None]) -> Step:
        before = self.own_answers(answers)
        rows = [
            new_answer(image, reviewer=self.notes.reviewer, mode=mode, **cells, **self.collection.digests_of(image))
            for image, cells in answers.items()
            if cells
        ]
        removed = self.book.replace(before, rows)
        for image in (*answers, *marks):
            self.notes.reserved.pop(image, None)
        return Step(before, self.own_answers(answers), removed, self.notes.mark(marks))


@dataclass
class Audit(Worklist):
    """Holds only blind answers, and calls no image by its name, which often tells its label."""

    mode = BLIND

    def __post_init__(self) -> None:
        drawn, burst_of, frames = self.agenda.audit, self.collection.burst_of, self.collection.frames
        self.bursts = {burst_of[image] for image in drawn}
        self.unfinished_bursts = {burst_of[image] for image in drawn if not self._is_settled(image)}
        # Of a long burst, the frames that were not drawn are shown for comparison.
        self._by_key = {_key(frame): frame for burst in self.bursts for frame in frames[burst]}
        # Until the drawn images are answered, the rest of their bursts would give them away.
        self.hidden_elsewhere = {*drawn, *(frame for burst in self.unfinished_bursts for frame in frames[burst])}

    def image_at(self, key: str) -> str | None:
        return self._by_key.get(key)

    def _holds(self, answer: Answer) -> bool:
        return answer.mode == BLIND and answer.image in self.agenda.audit

    def _questions(self) -> list[str]:
        return list(self.agenda.audit)

    def _is_settled(self, image: str) -> bool:
        """One blind answer settles an image, whoever gave it and whatever anybody else has said."""
        return bool(self.answers_for(image))

    def key(self, image: str) -> str:
        return _key(image)

    def title(self, image: str) -> str:
        return f"audit image {self.agenda.audit[image]} of {len(self.agenda.audit)}"

    def asks_about(self, image: str) -> bool:
        return image in self.agenda.audit

    def reserve(self, image: str) -> None:
        """Reserves the image's whole burst, which is quickest for someone who has just looked at it."""
        burst_of = self.collection.burst_of
        self.notes.reserve(frame for frame in self.progress().waiting if burst_of[frame] == burst_of[image])


@cache
def _key(image: str) -> str:
    """Unlike its number in the audit, an image's key stays the same when a fit adds images to the list."""
    return hashlib.sha256(image.encode()).hexdigest()[:_KEY_DIGITS]


@dataclass
class Labelling(Worklist):
    """The model's questions and its grids, with its opinion in view."""

    hidden: set[str]  # the worklist knows nothing of these images, or of their answers

    def image_at(self, key: str) -> str | None:
        return key if key in self.collection.files and key not in self.hidden else None

    def _holds(self, answer: Answer) -> bool:
        return answer.image not in self.hidden

    def _questions(self) -> list[str]:
        """Disagreements come first, then the reviewer's exceptions, then the model's questions."""
        disputed = filter(self._awaits_second_look, self.book.disputed)
        return list(filter(self.image_at, dict.fromkeys([*disputed, *self.notes.marks, *self.agenda.questions])))

    def _is_settled(self, image: str) -> bool:
        """An answer from a grid does not settle an exception, nor a question that the model asks in spite of it."""
        if image not in self.book.by_image or self._awaits_second_look(image):
            return False
        is_exception = self.notes.marks.get(image) in (WANTED, SKIPPED)
        return any(
            answer.mode != GRID or (not is_exception and answer.time >= self.agenda.fitted_at)
            for answer in self.answers_for(image)
        )

    def _awaits_second_look(self, image: str) -> bool:
        return self.is_disputed(image) and self.notes.marks.get(image) != RECONSIDERED

    def _plain_mark(self, image: str) -> str | None:
        """An image that is a question only by the reviewer's mark stays one."""
        return WANTED if image in self.notes.marks and image not in self.agenda.questions else None

    def labelled_as(self, image: str) -> list[int]:
        return [node for node, _ in self.collection.labels_of(image)]

    def is_disputed(self, image: str) -> bool:
        return image in self.book.disputed

    def candidates(self, image: str) -> list[str]:
        """Answers that disagree, the model's likeliest classes, and any precise label, so that one key confirms it."""
        collection, question = self.collection, self.agenda.questions.get(image)
        names = [answer.name for answer in self.answers_for(image) if self.is_disputed(image)]
        names += question.candidates if question else collection.likely_classes(image)
        names += [collection.tree.nodes[node] for node in self.labelled_as(image) if collection.tree.is_leaf[node]]
        return [name for name in dict.fromkeys(names) if name in collection.classes][:_MOST_OFFERED]

    def examples(self, name: str, asked: str) -> list[str]:
        """Images of the class that nobody contradicts: one frame for each burst, and none of the `asked` image's."""
        answers = [answer for answer in self.book.answers if answer.name == name and answer.mode != GRID]
        images = [answer.image for answer in answers if not self.is_disputed(answer.image)]
        for image in self.collection.examples.get(name, []):
            if all(answer.name == name for answer in self.answers_for(image)):
                images.append(image)
        by_burst: dict[Hashable, str] = {}
        for image in filter(self.shows, [asked, *images]):
            by_burst.setdefault(self.collection.burst_of[image], image)
        return list(by_burst.values())[1 : 1 + EXAMPLES]

    def unchecked(self) -> dict[Grid, list[str]]:
        """For each grid, its images that nobody has answered, skipped or marked as an exception."""
        passed = self.hidden | self.book.by_image.keys() | self.notes.marked_by_anybody
        return {grid: [own for own in images if own not in passed] for grid, images in self.agenda.grids.items()}

    def count_unchecked(self) -> int:
        return len(set().union(*self.unchecked().values()))

    def grid_page(self, first: Grid) -> tuple[Grid, list[str], int] | None:
        """The first grid with images for this reviewer, from that one on: a page of them, and how many it has left."""
        grids, unchecked = list(self.agenda.grids), self.unchecked()
        start = grids.index(first) if first in grids else 0
        for grid in grids[start:] + grids[:start]:
            if images := self.available(unchecked[grid], PAGE):
                return grid, images, len(unchecked[grid])
        return None

    def confirm(self, confirmed: Mapping[str, Cells], exceptions: list[str]) -> Step:
        """The same page may be open twice. An exception wins in either order, and a single answer over both."""
        answers: dict[str, Cells | None] = {
            image: cells
            for image, cells in confirmed.items()
            if self.shows(image) and image not in self.notes.marked_by_anybody and not self.own_answers([image])
        }
        answered_singly = {answer.image for answer in self.own_answers(exceptions) if answer.mode != GRID}
        marks = {image: WANTED for image in exceptions if self.shows(image) and image not in answered_singly}
        left_alone = len(confirmed) + len(exceptions) - len(answers) - len(marks)
        return replace(self._take_step(answers | dict.fromkeys(marks), GRID, marks), left_alone=left_alone)
