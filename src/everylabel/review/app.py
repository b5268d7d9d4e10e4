"""The review page: the audit's routes under /audit, and the ordinary ones beside them."""

from functools import partial

from flask import Flask, redirect, url_for

from everylabel.hierarchy.conventions import UNUSABLE_CLASS
from everylabel.model.fit_options import refit_command
from everylabel.review import views
from everylabel.review.pages import Pages, PagesWithGrids, Reply
from everylabel.review.server import local_app
from everylabel.review.session import Session


def create_app(session: Session) -> Flask:
    app = local_app()
    app.jinja_env.globals.update(
        taxon=partial(views.taxon, session),
        groups_near=partial(views.groups, session),
        candidates_for=views.candidates,
        refit=partial(refit_command, session.data, session.folder),
        UNUSABLE=UNUSABLE_CLASS,
    )
    app.register_blueprint(PagesWithGrids(session, "labelling").routes())
    app.register_blueprint(Pages(session, "audit").routes(), url_prefix="/audit")
    app.add_url_rule("/version", "version", session.model_version)

    @app.get("/")
    def start() -> Reply:
        with session.turn():
            part = "audit" if session.audit.progress().waiting else "labelling"
        return redirect(url_for(f"{part}.question"))

    return app
