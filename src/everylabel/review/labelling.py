"""The ordinary worklist: the model's questions and its grids, with its opinion in view."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from everylabel.counts import GRID, SINGLE
from everylabel.review.agenda import PAGE, Agenda, Grid, Question
from everylabel.review.answer_book import Answer, AnswerBook, Cells
from everylabel.review.notes import RECONSIDERED, SKIPPED, WANTED, Notes
from everylabel.review.worklist import Change, Progress, Worklist


class Labelling(Worklist):
    mode = SINGLE

    def __init__(self, book: AnswerBook, notes: Notes, agenda: Agenda, hidden: set[str]):
        """The worklist knows nothing of the `hidden` images, or of their answers."""
        super().__init__(book, notes)
        self.agenda, self._hidden = agenda, hidden

    def image_at(self, key: str) -> str | None:
        return key if key in self.collection.files and key not in self._hidden else None

    def _holds(self, answer: Answer) -> bool:
        return answer.image not in self._hidden

    # One image at a time

    def progress(self) -> Progress:
        """Disagreements come first, then the reviewer's exceptions, then the model's questions."""
        marks = self.notes.marks
        disputed = dict.fromkeys(image for image in self.book.disputed if marks.get(image) != RECONSIDERED)
        ordered = dict.fromkeys(filter(self.image_at, [*disputed, *marks, *self.agenda.questions]))
        answered = set(filter(self._is_answered, self.book.by_image.keys() & ordered.keys())) - disputed.keys()
        skipped = {image for image, mark in marks.items() if mark == SKIPPED and image in ordered} - answered
        passed = answered | skipped
        return Progress(len(ordered), len(answered), len(skipped), [image for image in ordered if image not in passed])

    def is_disputed(self, image: str) -> bool:
        return image in self.book.disputed

    def labelled_as(self, image: str) -> list[int]:
        return [node for node, _ in self.collection.labels_of(image)]

    def question_about(self, image: str) -> Question:
        """Where reviewers disagree, their answers are the first candidates."""
        question = self.agenda.questions.get(image) or Question(image, self.collection.likely_classes(image))
        rivals = [answer.name for answer in self.answers_for(image) if self.is_disputed(image)]
        return replace(question, candidates=[*rivals, *question.candidates])

    def answer(self, image: str, cells: Cells) -> Change:
        mark = RECONSIDERED if self.is_disputed(image) else self._plain_mark(image)
        return self._change({image: cells}, self.mode, {image: mark})

    def _plain_mark(self, image: str) -> str | None:
        """An image that is a question only by the reviewer's mark stays one."""
        return WANTED if image in self.notes.marks and image not in self.agenda.questions else None

    def _is_answered(self, image: str) -> bool:
        """An answer from a grid does not settle an exception, nor a question that the model asks in spite of it."""
        answers = self.answers_for(image)
        if any(answer.mode != GRID for answer in answers):
            return True
        is_exception = self.notes.marks.get(image) in (WANTED, SKIPPED)
        return not is_exception and any(answer.time >= self.agenda.fitted_at for answer in answers)

    # Many at once

    def unchecked(self) -> dict[tuple[str, str], list[str]]:
        """For each grid, its images that nobody has answered, skipped or marked as an exception."""
        passed, grids = self._hidden | self.book.by_image.keys() | self.notes.marked_by_anybody(), self.agenda.grids
        return {key: [image for image in grid.proposals if image not in passed] for key, grid in grids.items()}

    def count_unchecked(self) -> int:
        return len(set().union(*self.unchecked().values()))

    def grid_page(self, first: tuple[str, str]) -> tuple[Grid, list[str], int] | None:
        """The first grid with images for this reviewer, from that one on: a page of them, and how many it has left."""
        keys, unchecked, reserved = list(self.agenda.grids), self.unchecked(), self.notes.reserved_by_others()
        start = keys.index(first) if first in keys else 0
        for key in keys[start:] + keys[:start]:
            if images := list(islice((image for image in unchecked[key] if image not in reserved), PAGE)):
                return self.agenda.grids[key], images, len(unchecked[key])
        return None

    def confirm(self, confirmed: Mapping[str, Cells], exceptions: list[str]) -> Change:
        """The same page may be open twice. An exception wins in either order, and a single answer over both."""
        set_aside = self.notes.marked_by_anybody()
        answers: dict[str, Cells | None] = {
            image: cells
            for image, cells in confirmed.items()
            if self.shows(image) and image not in set_aside and not self.own_answers([image])
        }
        answered_singly = {answer.image for answer in self.own_answers(exceptions) if answer.mode != GRID}
        exceptions = [image for image in exceptions if self.shows(image) and image not in answered_singly]
        answers |= dict.fromkeys(answer.image for answer in self.own_answers(exceptions))
        return self._change(answers, GRID, dict.fromkeys(exceptions, WANTED))
