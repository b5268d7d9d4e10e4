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
from everylabel.review.agenda import read_agenda
from everylabel.review.answer_book import AnswerBook
from everylabel.review.audit import Audit, AuditSample
from everylabel.review.collection import read_collection
from everylabel.review.labelling import Labelling
from everylabel.review.notes import Notes
from everylabel.review.search import NameSearch

# Apart, or an image that was skipped before the draw would be missing from the audit.
_NOTES, _AUDIT_NOTES = ".review.json", ".review-audit.json"


class Session:
    """All that must last is on disk, so a new session goes on where the last one ended. Use it within `turn`."""

    def __init__(self, folder: Path, reviewer: str, data: Path, root: Path | None):
        """`data` is the survey as the user named it, and `root` the folder in which its files lie."""
        self.folder, self.reviewer, self.data, self._root = folder, reviewer, data, root
        self._encoding = declared_encoding()  # for the server's threads, which do not know it
        self._one_request = Lock()
        self.has_new_model = False  # until the page has said so
        self._open_model()
        self._open_worklists()

    def model_version(self) -> str:
        return f"{file_stamp(self.folder / CARD)} {file_stamp(self.folder / AUDIT)}"

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Brings the session up to date with the folder, and keeps other reviewers from writing meanwhile."""
        with self._one_request:
            if self.version != self.model_version():
                self._open_model()
                self.has_new_model = True
            with answers_lock(self.folder):
                self.book.refresh()
                self._open_worklists()
                yield

    def leave(self) -> None:
        """Frees the images on this reviewer's pages for the others."""
        with answers_lock(self.folder):
            for name in (_NOTES, _AUDIT_NOTES):
                Notes(self.folder / name, self.reviewer).release()

    def _open_model(self) -> None:
        with unchanging(self.folder), reading_as(self._encoding):
            version, collection = self.model_version(), read_collection(self._root, self.folder, self.data)
            self._agenda = read_agenda(self.folder, collection, self.data)
        self.book, self.search = AnswerBook(self.folder, collection), NameSearch(collection.matcher)
        self.collection, self.version, self._sample = collection, version, AuditSample(self._agenda.audit, collection)

    def _open_worklists(self) -> None:
        self.audit = Audit(self.book, Notes(self.folder / _AUDIT_NOTES, self.reviewer), self._sample)
        notes = Notes(self.folder / _NOTES, self.reviewer)
        self.labelling = Labelling(self.book, notes, self._agenda, self.audit.hidden_elsewhere())
