"""One reviewer's view of a model's folder, which follows new fits and other reviewers' answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

from everylabel.common.files import file_stamp
from everylabel.common.text import declared_encoding, reading_as
from everylabel.counts import AUDIT
from everylabel.model.answers import answers_lock
from everylabel.model.folder import CARD, unchanging
from everylabel.review.agenda import Agenda
from everylabel.review.collection import Collection
from everylabel.review.stores import AnswerBook, open_notes
from everylabel.review.worklists import Audit, Labelling

# Apart, or an image that was skipped before the draw would be missing from the audit.
_NOTES, _AUDIT_NOTES = ".review.json", ".review-audit.json"


class Session:
    """All that must last is on disk, so a new session goes on where the last one ended. Use it within `turn`."""

    def __init__(self, folder: Path, reviewer: str, data: Path, root: Path | None):
        """`data` is the survey as the user named it, and `root` the folder in which its files lie."""
        self.folder, self.reviewer, self.data, self._root = folder, reviewer, data, root
        self._encoding = declared_encoding.get()  # for the server's threads, which do not know it
        self._one_request = Lock()
        self.version = ""
        with self.turn():  # reads everything, so that a fault shows before the page opens
            self.has_new_model = False  # set by a later fit, until the page has said so

    def model_version(self) -> str:
        return f"{file_stamp(self.folder / CARD)} {file_stamp(self.folder / AUDIT)}"

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Brings the session up to date with the folder, and keeps other reviewers from writing meanwhile."""
        with self._one_request:
            if self.version != self.model_version():
                self._open_model()
            with (
                answers_lock(self.folder),
                open_notes(self.folder / _NOTES, self.reviewer) as notes,
                open_notes(self.folder / _AUDIT_NOTES, self.reviewer) as audit_notes,
            ):
                self._book.refresh()
                self.audit = Audit(self.collection, self.agenda, self._book, audit_notes)
                hidden = self.audit.hidden_elsewhere
                self.labelling = Labelling(self.collection, self.agenda, self._book, notes, hidden)
                yield

    def leave(self) -> None:
        """Frees the images on this reviewer's pages for the others."""
        for name in (_NOTES, _AUDIT_NOTES):
            with answers_lock(self.folder), open_notes(self.folder / name, self.reviewer) as notes:
                notes.reserved.clear()

    def _open_model(self) -> None:
        with unchanging(self.folder), reading_as(self._encoding):
            version, self.collection = self.model_version(), Collection(self._root, self.folder, self.data)
            self.agenda = Agenda(self.folder, self.collection, self.data)
        self._book = AnswerBook(self.folder, self.collection)
        self.version, self.has_new_model = version, True
