"""The audit's worklist. It holds only blind answers, and calls no image by its name, which often tells its label."""

import hashlib

from everylabel.counts import BLIND
from everylabel.review.answer_book import Answer, AnswerBook
from everylabel.review.collection import Collection
from everylabel.review.notes import SKIPPED, Notes
from everylabel.review.worklist import Progress, Worklist

_KEY_DIGITS = 16


class AuditSample:
    """The images that were drawn, in the order of audit.csv."""

    def __init__(self, images: list[str], collection: Collection):
        self.numbers = {image: number for number, image in enumerate(images, start=1)}
        self.bursts: dict[str, list[str]] = {}  # the drawn frames of each burst, under its first frame
        for image in images:
            self.bursts.setdefault(collection.burst_of(image)[0], []).append(image)
        # Of a long burst, the frames that were not drawn are shown for comparison.
        self.frames = {_key(frame): frame for first in self.bursts for frame in collection.burst_of(first)}


class Audit(Worklist):
    mode = BLIND

    def __init__(self, book: AnswerBook, notes: Notes, sample: AuditSample):
        super().__init__(book, notes)
        self.sample = sample

    def key(self, image: str) -> str:
        return _key(image)

    def image_at(self, key: str) -> str | None:
        return self.sample.frames.get(key)

    def title(self, image: str) -> str:
        return f"audit image {self.sample.numbers[image]} of {len(self.sample.numbers)}"

    def asks_about(self, image: str) -> bool:
        return image in self.sample.numbers

    def progress(self) -> Progress:
        """One blind answer settles an image, whoever gave it and whatever anybody else has said."""
        total, unanswered = len(self.sample.numbers), self._unanswered(list(self.sample.numbers))
        waiting = [image for image in unanswered if self.notes.marks.get(image) != SKIPPED]
        return Progress(total, total - len(unanswered), len(unanswered) - len(waiting), waiting)

    def reserve(self, image: str) -> None:
        """Reserves the image's whole burst, which is quickest for someone who has just looked at it."""
        drawn = self.sample.bursts[self.collection.burst_of(image)[0]]
        self.notes.reserve(frame for frame in self._unanswered(drawn) if self.notes.marks.get(frame) != SKIPPED)

    def unfinished_bursts(self) -> list[str]:
        """The first frame of each burst that has a drawn frame without an answer."""
        return [first for first, drawn in self.sample.bursts.items() if self._unanswered(drawn)]

    def hidden_elsewhere(self) -> set[str]:
        """The drawn images and, until those are answered, the rest of their bursts, which would give them away."""
        others = (frame for first in self.unfinished_bursts() for frame in self.collection.burst_of(first))
        return {*self.sample.numbers, *others}

    def _unanswered(self, images: list[str]) -> list[str]:
        return [image for image in images if not self.answers_for(image)]

    def _holds(self, answer: Answer) -> bool:
        return answer.mode == BLIND and answer.image in self.sample.numbers


def _key(image: str) -> str:
    """Unlike its number in the audit, an image's key stays the same when a fit adds images to the list."""
    return hashlib.sha256(image.encode()).hexdigest()[:_KEY_DIGITS]
