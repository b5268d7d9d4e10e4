"""The routes that every worklist has. An answer is a form that is posted, so the next image shows once it is saved."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from math import ceil
from typing import Any
from uuid import uuid4

from flask import abort, redirect, render_template, request, url_for
from werkzeug.wrappers import Response

from everylabel.common.errors import InputError
from everylabel.common.spreadsheet import name_key
from everylabel.review import views
from everylabel.review.answer_book import Cells
from everylabel.review.server import picture
from everylabel.review.session import Session
from everylabel.review.worklist import CHANGED_SINCE, Change, Progress, Worklist

_ANSWERS_PER_PAGE = 50
_DRAWN_SINCE = "That image, or its burst, is now part of the audit, which takes only answers that are given blind."

Reply = Response | str | tuple[str, int]


@dataclass(frozen=True)
class Step:
    """An action, as the header reports it."""

    message: str
    change: Change
    origin: str  # the address at which it was taken
    image: str = ""  # empty for a page of a grid
    is_undone: bool = False


class Pages(ABC):
    """A public method per route."""

    # Their names. Each gets the session to itself while it runs.
    shown: tuple[str, ...] = ("question", "answers", "search")
    posted: tuple[str, ...] = ("answer", "skip", "again", "remove", "undo")

    def __init__(self, session: Session):
        self.session = session
        self._steps: dict[str, Step] = {}  # the latest last, by the key that its button for undoing holds

    @property
    @abstractmethod
    def work(self) -> Worklist: ...

    @abstractmethod
    def _question_page(self, image: str, **values: Any) -> str: ...

    @abstractmethod
    def _last_page(self, progress: Progress) -> str: ...

    def _nodes_near(self, image: str) -> list[int]:
        """The nodes whose descendants the search puts first."""
        return []

    def image(self) -> Response:
        work = self.work
        image = work.image_at(request.args.get("name", "")) or abort(404)
        file = work.collection.files[image]
        return picture(file, work.collection.boxes.get(file))

    def question(self, problem: str = "") -> str:
        """The question about the image that the address names, or else the next."""
        progress = self.work.progress()
        image = self._image() if request.args.get("image") else self.work.next_image(progress.waiting)
        if image is None:
            return self._last_page(progress)
        self.work.reserve(image)
        return self._question_page(image, progress=progress, problem=problem, back=_place_in_answers())

    def search(self) -> list[dict[str, Any]]:
        session, image = self.session, self.work.image_at(request.args.get("image", ""))
        near = self._nodes_near(image) if image else []
        found = session.search.find(request.args.get("text", ""), near, session.book.added)
        taxa = [asdict(views.taxon(session, name)) for name in found.names]
        return [own | {"is_certain": found.is_certain and position == 0} for position, own in enumerate(taxa)]

    def answer(self) -> Reply:
        image = self._image()
        try:
            self._require_seen(image, request.args.get("seen"))
            change = self.work.answer(image, self._cells(request.form.get("label", "")))
        except (InputError, OSError) as error:
            return self.question(f"Not saved. {error}"), 400 if isinstance(error, InputError) else 500
        return self._go_on(self._described(change, image), change, image)

    def skip(self) -> Reply:
        image = self._image()
        change, title = self.work.skip(image), self.work.title(image)
        own = self.work.own_answers([image])
        message = f"Kept your answer “{own[-1].name}” for {title}." if own else f"Skipped {title}."
        return self._go_on(message, change, image)

    def again(self) -> Reply:
        self.work.ask_skipped_again()
        return redirect(url_for(".question"), 303)

    def answers(self) -> str:
        """The reviewer's own answers, the latest first."""
        work, text = self.work, name_key(request.args.get("text", ""))
        latest = {answer.image: answer for answer in work.answers() if answer.reviewer == work.reviewer}
        own = sorted(latest.values(), key=lambda answer: -answer.line)
        found = [answer for answer in own if text in name_key(f"{answer.name} {work.title(answer.image)}")]
        pages = max(1, ceil(len(found) / _ANSWERS_PER_PAGE))
        page = min(max(request.args.get("page", 1, type=int), 1), pages)
        listing = {"answers": found[(page - 1) * _ANSWERS_PER_PAGE :][:_ANSWERS_PER_PAGE], "total": len(own)}
        return self._render("answers.html", **listing, page=page, pages=pages, skipped=work.progress().skipped)

    def remove(self) -> Reply:
        """The address says which answer the list showed, so a list that was left open removes no newer one."""
        image = self._image()
        if request.args.get("answer") not in [f"{own.time} {own.name}" for own in self.work.own_answers([image])]:
            raise InputError(CHANGED_SINCE)
        change, here = self.work.withdraw(image), url_for(".answers", **_place_in_answers())
        return self._report(Step(self._described(change, image), change, here, image), here)

    def undo(self) -> Reply:
        """Takes back the step that the page showed, unless one of its answers has changed since."""
        step = self._step(key := request.args.get("step", ""))
        if step is None or step.is_undone:
            raise InputError("That step can no longer be undone. Any answer can be changed under “Your answers”.")
        change = step.change
        self.work.undo(change)
        del self._steps[key]
        reverse = replace(change, before=change.after, after=change.before)
        message = self._described(reverse, step.image) if step.image else f"Answers removed: {len(change.after)}."
        return self._report(replace(step, message=f"Undone. {message}", is_undone=True), step.origin)

    def _described(self, change: Change, image: str) -> str:
        """What has become of the reviewer's answer for one image."""
        title = self.work.title(image)
        before, after = (answers[-1].name if answers else None for answers in (change.before, change.after))
        if after is None:
            return f"Removed your answer “{before}” for {title}." if before else f"Took back your skip of {title}."
        if before not in (None, after):
            return f"Changed your answer for {title} from “{before}” to “{after}”."
        return f"Saved “{after}” for {title}."

    def _image(self) -> str:
        """The image that the address asks about."""
        key = request.args.get("image", "")
        image = self.work.image_at(key)
        if image is None and self.session.audit.shows(key):
            abort(409, "Not saved. " * (request.method == "POST") + _DRAWN_SINCE)
        return image if image and self.work.asks_about(image) else abort(404)

    def _require_seen(self, image: str, digest: str | None) -> None:
        """A page may stay open while the images are renumbered and fitted again."""
        collection = self.session.collection
        if image not in collection.files or digest not in (None, collection.digests_of(image)["image_digest"]):
            raise InputError("The images have changed since that page was shown. Please look again.")

    def _cells(self, label: str) -> Cells:
        if "unlisted" in request.form:
            return self.session.book.cells_for_unlisted(request.form["unlisted"], request.form.get("group", ""))
        return self.session.book.cells_for(label)

    def _go_on(self, message: str, change: Change, image: str) -> Response:
        """Leads to the next question, or back to the list of answers if the reviewer came from there."""
        back = _place_in_answers()
        step = Step(message, change, url_for(".question", image=self.work.key(image), **back), image)
        return self._report(step, url_for(".answers" if back else ".question", **back))

    def _report(self, step: Step, address: str) -> Response:
        self._steps[uuid4().hex[:12]] = step
        return redirect(address, 303)

    def _step(self, key: str) -> Step | None:
        """The step with this key, or None if it tells of an image that an audit has drawn since."""
        step = self._steps.get(key)
        return step if step and all(map(self.work.shows, filter(None, [step.image, *step.change.images]))) else None

    def _render(self, template: str, **values: Any) -> str:
        """Every page reports the latest step, even one that the browser has gone back to."""
        session, key = self.session, next(reversed(self._steps), "")
        has_new_model, session.has_new_model = session.has_new_model, False
        values |= {"step": self._step(key), "step_key": key, "has_new_model": has_new_model}
        return render_template(template, session=session, work=self.work, **values)


def _place_in_answers() -> dict[str, Any]:
    """The search and the page of "Your answers", which addresses hand on so that a change leads back there."""
    return {name: request.args[name] for name in ("text", "page") if request.args.get(name)}
