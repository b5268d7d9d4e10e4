"""The routes of the review page. An answer is a form that is posted, so the next image shows once it is saved."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from math import ceil
from typing import Any
from uuid import uuid4

from flask import Blueprint, abort, redirect, render_template, request, url_for
from werkzeug.wrappers import Response

from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import name_key
from everylabel.review import views
from everylabel.review.answer_book import Cells
from everylabel.review.server import picture
from everylabel.review.session import Session
from everylabel.review.worklist import CHANGED_SINCE, Change, Worklist

_ANSWERS_PER_PAGE = 50
_DRAWN_SINCE = "That image, or its burst, is now part of the audit, which takes only answers that are given blind."

Reply = Response | str | tuple[str, int]


@dataclass(frozen=True)
class Step:
    """An action, as the header reports it. The words are in templates/step.html."""

    change: Change
    origin: str  # the address at which it was taken
    image: str = ""  # empty for a page of a grid
    left_alone: int = 0  # images of that page which had been dealt with elsewhere
    is_undone: bool = False


class Pages:
    """The routes that every worklist has, with a public method for each."""

    # Their names. Each gets the session to itself while it runs.
    shown: tuple[str, ...] = ("question", "answers", "search")
    posted: tuple[str, ...] = ("answer", "skip", "again", "remove", "undo")

    def __init__(self, session: Session, part: str):
        """`part` names the session's worklist, and starts the names of its templates: "audit" or "labelling"."""
        self.session, self._part = session, part
        self._steps: dict[str, Step] = {}  # the latest last, by the key that its button for undoing holds

    @property
    def work(self) -> Worklist:
        return getattr(self.session, self._part)

    def routes(self) -> Blueprint:
        def in_turn(name: str) -> Any:
            with self.session.turn():
                return getattr(self, name)()

        routes = Blueprint(self._part, __name__)
        for method, names in (("GET", self.shown), ("POST", self.posted)):
            for name in names:
                routes.add_url_rule(f"/{name}", name, partial(in_turn, name), methods=[method])
        routes.add_url_rule("/image", "image", self.image)  # outside a turn, so that a grid's images load at once
        return routes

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
            return self._render(f"{self._part}_done.html", progress=progress)
        self.work.reserve(image)
        values = {"image": image, "progress": progress, "problem": problem, "back": _place_in_answers()}
        return self._render(f"{self._part}_question.html", **values)

    def search(self) -> list[dict[str, Any]]:
        session, image = self.session, self.work.image_at(request.args.get("image", ""))
        near = self.work.labelled_as(image) if image else []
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
        return self._go_on(change, image)

    def skip(self) -> Reply:
        image = self._image()
        return self._go_on(self.work.skip(image), image)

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
        return self._report(Step(change, here, image), here)

    def undo(self) -> Reply:
        """Takes back the step that the page showed, unless one of its answers has changed since."""
        step = self._step(key := request.args.get("step", ""))
        if step is None or step.is_undone:
            raise InputError("That step can no longer be undone. Any answer can be changed under “Your answers”.")
        self.work.undo(step.change)
        del self._steps[key]
        return self._report(replace(step, is_undone=True), step.origin)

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

    def _go_on(self, change: Change, image: str) -> Response:
        """Leads to the next question, or back to the list of answers if the reviewer came from there."""
        back = _place_in_answers()
        step = Step(change, url_for(".question", image=self.work.key(image), **back), image)
        return self._report(step, url_for(".answers" if back else ".question", **back))

    def _report(self, step: Step, address: str) -> Response:
        self._steps[uuid4().hex[:12]] = step
        return redirect(address, 303)

    def _step(self, key: str) -> Step | None:
        """The step with this key, or None if it tells of an image that an audit has drawn since."""
        step = self._steps.get(key)
        images = filter(None, [step.image, *step.change.images]) if step else ()
        return step if all(map(self.work.asks_about, images)) else None

    def _render(self, template: str, **values: Any) -> str:
        """Every page reports the latest step, even one that the browser has gone back to."""
        session, key = self.session, next(reversed(self._steps), "")
        has_new_model, session.has_new_model = session.has_new_model, False
        values |= {"step": self._step(key), "step_key": key, "has_new_model": has_new_model}
        return render_template(template, session=session, work=self.work, **values)


class PagesWithGrids(Pages):
    shown, posted = (*Pages.shown, "grids", "grid"), (*Pages.posted, "confirm")

    def grids(self) -> str:
        return self._render("grids.html")

    def grid(self) -> Reply:
        """The grid that the address names, or the next that has images left."""
        work, key = self.session.labelling, (request.args.get("kind", ""), request.args.get("name", ""))
        if (page := work.grid_page(key)) is None:
            return redirect(url_for(".question", after="grids"), 303)
        grid, images, left = page
        work.notes.reserve(images)
        is_as_named = (grid.kind, grid.name) == key
        typed = request.args if is_as_named else {}  # for the cluster's previous page
        finished = None if is_as_named else work.agenda.grids.get(key)
        return self._render("grid.html", grid=grid, images=images, left=left, typed=typed, finished=finished)

    def confirm(self) -> Reply:
        form = request.form
        exceptions, confirmed = form.getlist("exception"), {}
        for image, seen, label in zip(*map(form.getlist, ("image", "seen", "label")), strict=False):
            self._require_seen(image, seen)
            if image not in exceptions:
                confirmed[image] = self._cells(label)
        change = self.session.labelling.confirm(confirmed, exceptions)
        left_alone = len(confirmed) + len(exceptions) - len(change.after) - len(change.earlier_marks)
        typed: dict[str, Any] = {name: form.get(name) for name in ("unlisted", "group")}
        here = url_for(".grid", kind=request.args.get("kind"), name=request.args.get("name"), **typed)
        return self._report(Step(change, here, left_alone=left_alone), here)


def _place_in_answers() -> dict[str, Any]:
    """The search and the page of "Your answers", which addresses hand on so that a change leads back there."""
    return {name: request.args[name] for name in ("text", "page") if request.args.get(name)}
