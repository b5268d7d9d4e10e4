"""The review page: the audit's routes under /audit, and the ordinary ones beside them."""

from functools import partial
from typing import Any

from flask import Blueprint, Flask, redirect, request, url_for

from everylabel.hierarchy.conventions import UNUSABLE_CLASS
from everylabel.model.fit_options import refit_command
from everylabel.review import views
from everylabel.review.agenda import CLUSTER
from everylabel.review.audit import Audit
from everylabel.review.labelling import Labelling
from everylabel.review.pages import Pages, Reply, Step
from everylabel.review.server import local_app
from everylabel.review.session import Session
from everylabel.review.worklist import Progress


def create_app(session: Session) -> Flask:
    app = local_app()
    app.jinja_env.globals.update(taxon=partial(views.taxon, session), UNUSABLE=UNUSABLE_CLASS)
    app.jinja_env.globals.update(refit=partial(refit_command, session.data, session.folder))
    app.register_blueprint(_routes("labelling", _LabellingPages(session)))
    app.register_blueprint(_routes("audit", _AuditPages(session)), url_prefix="/audit")
    app.add_url_rule("/version", "version", session.model_version)

    @app.get("/")
    def start() -> Reply:
        with session.turn():
            part = "audit" if session.audit.progress().waiting else "labelling"
        return redirect(url_for(f"{part}.question"))

    return app


def _routes(part: str, pages: Pages) -> Blueprint:
    def in_turn(name: str) -> Any:
        with pages.session.turn():
            return getattr(pages, name)()

    routes = Blueprint(part, __name__)
    for method, names in (("GET", pages.shown), ("POST", pages.posted)):
        for name in names:
            routes.add_url_rule(f"/{name}", name, partial(in_turn, name), methods=[method])
    routes.add_url_rule("/image", "image", pages.image)  # outside a turn, so that a grid's images load at once
    return routes


class _AuditPages(Pages):
    @property
    def work(self) -> Audit:
        return self.session.audit

    def _question_page(self, image: str, **values: Any) -> str:
        return self._render("audit_question.html", image=image, groups=views.groups(self.session, []), **values)

    def _last_page(self, progress: Progress) -> str:
        return self._render("audit_done.html", progress=progress)


class _LabellingPages(Pages):
    shown, posted = (*Pages.shown, "grids", "grid"), (*Pages.posted, "confirm")

    @property
    def work(self) -> Labelling:
        return self.session.labelling

    def _question_page(self, image: str, **values: Any) -> str:
        question = self.work.question_about(image)
        candidates = views.candidates(self.work, question)
        values |= {"reason": question.reason, "groups": views.groups(self.session, list(candidates))}
        return self._render("labelling_question.html", image=image, candidates=candidates, **values)

    def _last_page(self, progress: Progress) -> str:
        unchecked = len(set().union(*self.work.unchecked().values()))
        return self._render("labelling_done.html", progress=progress, unchecked=unchecked)

    def _nodes_near(self, image: str) -> list[int]:
        return [node for node, _ in self.work.collection.labels_of(image)]

    def grids(self) -> str:
        return self._render("grids.html", unchecked=self.work.unchecked())

    def grid(self) -> Reply:
        """The grid that the address names, or the next that has images left."""
        key = request.args.get("kind", ""), request.args.get("name", "")
        if (page := self.work.grid_page(key)) is None:
            return redirect(url_for(".question", after="grids"), 303)
        grid, images, left = page
        self.work.notes.reserve(images)
        groups = views.groups(self.session, [grid.proposals[images[0]]]) if grid.kind == CLUSTER else []
        is_as_named = (grid.kind, grid.name) == key
        typed = request.args if is_as_named else {}  # for the cluster's previous page
        finished = None if is_as_named else self.work.agenda.grids.get(key)
        values = {"images": images, "left": left, "groups": groups, "typed": typed, "finished": finished}
        return self._render("grid.html", grid=grid, **values)

    def confirm(self) -> Reply:
        form = request.form
        exceptions, confirmed = form.getlist("exception"), {}
        for image, seen, label in zip(*map(form.getlist, ("image", "seen", "label")), strict=False):
            self._require_seen(image, seen)
            if image not in exceptions:
                confirmed[image] = self._cells(label)
        change = self.work.confirm(confirmed, exceptions)
        message = f"Images confirmed: {len(change.after)}."
        if change.earlier_marks:
            message += f" Exceptions, which will be asked about one by one: {len(change.earlier_marks)}."
        if passed := len(confirmed) + len(exceptions) - len(change.after) - len(change.earlier_marks):
            message += f" Left alone, since another page or the audit has dealt with them: {passed}."
        typed: dict[str, Any] = {name: form.get(name) for name in ("unlisted", "group")}
        here = url_for(".grid", kind=request.args.get("kind"), name=request.args.get("name"), **typed)
        return self._report(Step(message, change, here), here)
