"""What reviewers' servers remember and tell each other, apart from answers: skips, and who is looking at what."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from everylabel.common.files import damage_reported, read_versioned, write_versioned

# A reviewer's mark on an image: to be asked singly, passed over, or answered in the knowledge of a disagreement.
WANTED, SKIPPED, RECONSIDERED = "wanted", "skipped", "reconsidered"
FORMAT_VERSION = 1
_RESERVED_FOR = 600  # seconds, after which the images on a page that was left open go to others


class Notes:
    """The marks and reservations, read anew for each request. Hold `answers_lock` while using them."""

    def __init__(self, path: Path, reviewer: str):
        self._path, self.reviewer = path, reviewer
        with damage_reported(path, "Delete it: it holds skips, and no answers."):
            stored = read_versioned(path, FORMAT_VERSION) if path.exists() else {}
            self._marks = {name: dict(own) for name, own in stored.get("marks", {}).items()}
            # By reviewer, until when each image is theirs.
            self._reserved: dict[str, dict[str, int]] = {
                name: {image: until for image, until in own.items() if until > time.time()}
                for name, own in stored.get("reserved", {}).items()
            }
        self._own_reserved = self._reserved.setdefault(reviewer, {})
        self.marks: dict[str, str] = self._marks.setdefault(reviewer, {})

    def marked_by_anybody(self) -> set[str]:
        return {image for marks in self._marks.values() for image in marks}

    def mark(self, marks: Mapping[str, str | None]) -> dict[str, str | None]:
        """Sets marks, and removes those that are None. Gives the earlier marks, with which they can be put back."""
        earlier = {image: self.marks.get(image) for image in marks}
        for image, mark in marks.items():
            if mark:
                self.marks[image] = mark
            else:
                self.marks.pop(image, None)
        if earlier != marks:
            self._write()
        return earlier

    def reserved_by_others(self) -> set[str]:
        return set().union(*self._reserved.values()) - self._own_reserved.keys()

    def reserve(self, images: Iterable[str]) -> None:
        """Adds the images to those that this reviewer has already, which may be open in another tab."""
        self._own_reserved |= dict.fromkeys(images, round(time.time()) + _RESERVED_FOR)
        self._write()

    def release(self, images: Iterable[str] | None = None) -> None:
        """Frees these images for the others, or all."""
        held = self._own_reserved.keys() & (self._own_reserved if images is None else images)
        for image in held:
            del self._own_reserved[image]
        if held:
            self._write()

    def _write(self) -> None:
        write_versioned(self._path, FORMAT_VERSION, {"marks": self._marks, "reserved": self._reserved})
