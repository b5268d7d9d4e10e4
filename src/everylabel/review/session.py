"""One reviewer's way through a list of questions."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from everylabel.model.answers import read_answers, record_answer, withdraw_answer


@dataclass(frozen=True)
class Question:
    image: str
    candidates: list[str]
    reason: str


class Session:
    """Answers live on disk, so a new session goes on where the last one ended. Skipped images come again in it."""

    def __init__(self, folder: Path, questions: list[Question], reviewer: str):
        self.folder, self.reviewer = folder, reviewer
        self.questions = {question.image: question for question in questions}
        self.skipped: set[str] = set()
        self._take(read_answers(folder))
        own = self.answers.image[self.answers.annotator == reviewer]
        self.history = [image for image in dict.fromkeys(own) if image in self.questions]  # answered or skipped

    def _take(self, answers: pd.DataFrame) -> None:
        self.answers = answers
        self.answered = self.questions.keys() & set(answers.image[answers.label != ""])
        self.skipped -= self.answered

    def current(self) -> Question | None:
        passed = self.answered | self.skipped
        return next((question for image, question in self.questions.items() if image not in passed), None)

    def answer(self, image: str, label: str) -> None:
        self._take(record_answer(self.folder, image, label, self.reviewer))
        self._remember(image)

    def skip(self, image: str) -> None:
        if image not in self.answered:
            self.skipped.add(image)
            self._remember(image)

    def undo(self, image: str) -> None:
        """Takes the image that the page named, so that a request sent twice undoes one step."""
        if image in self.history:
            if image not in self.skipped:
                self._take(withdraw_answer(self.folder, image, self.reviewer))
            self.skipped.discard(image)
            self.history.remove(image)

    def ask_skipped_again(self) -> None:
        self.history = [image for image in self.history if image not in self.skipped]
        self.skipped.clear()

    def own_answer(self, image: str) -> str | None:
        labels = self.answers.label[(self.answers.image == image) & (self.answers.annotator == self.reviewer)]
        return labels.iloc[-1] if len(labels) else None

    def _remember(self, image: str) -> None:
        self.history = [*(other for other in self.history if other != image), image]
