"""The routes of the review page. An answer is a form that is posted, so the next image shows once it is saved."""

from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any
from uuid import uuid4

from flask import Blueprint, Flask, abort, redirect, render_template, request, url_for
from werkzeug.wrappers import Response

from everylabel.common.messages import InputError
from everylabel.common.spreadsheet import name_key
from everylabel.hierarchy.conventions import UNUSABLE_CLASS
from everylabel.model.options import refit_command
from everylabel.report.pictures import jpeg
from everylabel.review.class_list import Cells
from everylabel.review.session import Session
from everylabel.review.worklists import CHANGED_SINCE, Step, Worklist

SIZES = {"example": 320, "tile": 640, "large": 1800, "full": 8000}  # pixels, at most
_ANSWERS_PER_PAGE = 50
_DRAWN_SINCE = "That image, or its burst, is now part of the audit, which takes only answers that are given blind."

Reply = Response | str | tuple[str, int]


def add_pages(app: Flask, session: Session) -> None:
    """Adds the audit's routes under /audit, and the ordinary ones beside them."""
    app.jinja_env.globals.update(refit=partial(refit_command, session.data, session.folder), UNUSABLE=UNUSABLE_CLASS)
    app.register_blueprint(PagesWithGrids(session, "labelling").routes())
    app.register_blueprint(Pages(session, "audit").routes(), url_prefix="/audit")
    app.add_url_rule("/version", "version", session.model_version)

    @app.get("/")
    def start() -> Reply:
        with session.turn():
            return redirect(url_for("audit.question" if session.audit.progress().waiting else "labelling.question"))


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
        routes = Blueprint(self._part, __name__)
        for name in (*self.shown, *self.posted):
            in_turn = self.session.turn()(getattr(self, name))  # as a decorator, it takes a new turn for each call
            routes.add_url_rule(f"/{name}", name, in_turn, methods=["POST" if name in self.posted else "GET"])
        routes.add_url_rule("/image", "image", self.image)  # outside a turn, so that a grid's images load at once
        return routes

    def image(self) -> Response:
        """A photograph in the size that the address names. It is encoded anew, so that nothing but a picture leaves."""
        work = self.work
        file = work.collection.files[work.image_at(request.args.get("name", "")) or abort(404)]
        try:
            content = jpeg(file, SIZES[request.args.get("size", "large")], work.collection.boxes.get(file))
        except (KeyError, InputError):
            abort(404)
        return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=60"})

    def question(self, problem: str = "") -> str:
        """The question about the image that the address names, or else the next."""
        progress = self.work.progress()
        images = [self._image()] if request.args.get("image") else self.work.available(progress.waiting, 1)
        if not images:
            return self._render(f"{self._part}_done.html", progress=progress)
        self.work.reserve(images[0])
        values = {"image": images[0], "progress": progress, "problem": problem, "back": _place_in_answers()}
        return self._render(f"{self._part}_question.html", **values)

    def search(self) -> list[dict[str, Any]]:
        classes, image = self.session.collection.classes, self.work.image_at(request.args.get("image", ""))
        names, is_certain = classes.find(request.args.get("text", ""), self.work.labelled_as(image) if image else [])
        return [classes.describe(name) | {"is_certain": is_certain and name == names[0]} for name in names]

    def answer(self) -> Reply:
        image = self._image()
        try:
            self._require_seen(image, request.args.get("seen"))
            step = self.work.answer(image, self._cells(request.form.get("label", "")))
        except (InputError, OSError) as error:
            return self.question(f"Not saved. {error}"), 400 if isinstance(error, InputError) else 500
        return self._go_on(step, image)

    def skip(self) -> Reply:
        image = self._image()
        return self._go_on(self.work.skip(image), image)

    def again(self) -> Reply:
        self.work.ask_skipped_again()
        return redirect(url_for(".question"), 303)

    def answers(self) -> str:
        """The reviewer's own answers, the latest first."""
        work, text = self.work, name_key(request.args.get("text", ""))
        latest = {answer.image: answer for answer in work.answers() if answer.reviewer == self.session.reviewer}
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
        here = url_for(".answers", **_place_in_answers())
        return self._report(replace(self.work.answer(image, None), image=image, origin=here), here)

    def undo(self) -> Reply:
        """Takes back the step that the page showed, unless one of its answers has changed since."""
        step = self._step(key := request.args.get("step", ""))
        if step is None or step.is_undone:
            raise InputError("That step can no longer be undone. Any answer can be changed under “Your answers”.")
        self.work.undo(step)
        del self._steps[key]
        return self._report(replace(step, is_undone=True), step.origin)

    def _image(self) -> str:
        """The image that the address asks about."""
        key = request.args.get("image", "")
        image = self.work.image_at(key)
        if image is None and self.session.audit.shows(key):
            raise InputError(_DRAWN_SINCE)
        return image if image and self.work.asks_about(image) else abort(404)

    def _require_seen(self, image: str, digest: str | None) -> None:
        """A page may stay open while the images are renumbered and fitted again."""
        collection = self.session.collection
        if image not in collection.files or digest not in (None, collection.digests_of(image)["image_digest"]):
            raise InputError("The images have changed since that page was shown. Please look again.")

    def _cells(self, label: str) -> Cells:
        classes = self.session.collection.classes
        if "unlisted" in request.form:
            return classes.cells_for_unlisted(request.form["unlisted"], request.form.get("group", ""))
        return classes.cells_for(label)

    def _go_on(self, step: Step, image: str) -> Response:
        """Leads to the next question, or back to the list of answers if the reviewer came from there."""
        back = _place_in_answers()
        step = replace(step, image=image, origin=url_for(".question", image=self.work.key(image), **back))
        return self._report(step, url_for(".answers" if back else ".question", **back))

    def _report(self, step: Step, address: str) -> Response:
        self._steps[uuid4().hex[:12]] = step
        return redirect(address, 303)

    def _step(self, key: str) -> Step | None:
        """The step with this key, or None if it tells of an image that an audit has drawn since."""
        step = self._steps.get(key)
        images = filter(None, [step.image, *step.answered, *step.earlier_marks]) if step else ()
        return step if all(map(self.work.asks_about, images)) else None

    def _render(self, template: str, **values: Any) -> str:
        """Every page reports the latest step, even one that the browser has gone back to."""
        session, key = self.session, next(reversed(self._steps), "")
        has_new_model, session.has_new_model = session.has_new_model, False
        values |= {"step": self._step(key), "step_key": key, "has_new_model": has_new_model}
        return render_template(template, session=session, work=self.work, classes=session.collection.classes, **values)


class PagesWithGrids(Pages):
    shown, posted = (*Pages.shown, "grids", "grid"), (*Pages.posted, "confirm")

    def grids(self) -> str:
        return self._render("grids.html")

    def grid(self) -> Reply:
        """The grid that the address names, or the next that has images left."""
        named = request.args.get("kind", ""), request.args.get("name", "")
        if (page := self.session.labelling.grid_page(named)) is None:
            return redirect(url_for(".question", after="grids"), 303)
        grid, images, left = page
        self.work.notes.reserve(images)
        return self._render("grid.html", grid=grid, named=named, images=images, left=left)

    def confirm(self) -> Reply:
        form = request.form
        exceptions, confirmed = form.getlist("exception"), {}
        for image, seen, label in zip(*map(form.getlist, ("image", "seen", "label")), strict=False):
            self._require_seen(image, seen)
            if image not in exceptions:
                confirmed[image] = self._cells(label)
        typed: dict[str, Any] = {name: form.get(name) for name in ("unlisted", "group")}  # for a cluster's next page
        here = url_for(".grid", kind=request.args.get("kind"), name=request.args.get("name"), **typed)
        return self._report(replace(self.session.labelling.confirm(confirmed, exceptions), origin=here), here)


def _place_in_answers() -> dict[str, Any]:
    """The search and the page of "Your answers", which addresses hand on so that a change leads back there."""
    return {name: request.args[name] for name in ("text", "page") if request.args.get(name)}
