"""The review page's routes. Every answer is a form that is posted, so the next image shows only once it is saved."""

from functools import partial
from threading import Lock
from typing import Any

from flask import Flask, abort, redirect, render_template, request
from werkzeug.wrappers import Response

from everylabel.common.errors import InputError
from everylabel.model.taxa import path_to, rank_of
from everylabel.reporting.model.pictures import jpeg
from everylabel.review.collection import EXAMPLES, Collection
from everylabel.review.session import Question, Session

SIZES = {"example": 320, "large": 1800, "full": 8000}  # pixels, at most
_KEYS = 9
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(collection: Collection, session: Session, refit: str) -> Flask:
    """`refit` is the command that the last page suggests."""
    app, tree, lock = Flask(__name__), collection.tree, Lock()
    # Another site may point its own name at 127.0.0.1. The port is free, for tunnels.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=2**16)
    app.jinja_env.globals.update(taxon=partial(_taxon, collection), path_to=partial(path_to, tree))

    @app.before_request
    def require_own_origin() -> None:
        own = f"http://{request.host}"
        if request.headers.get("Origin", None if request.method == "POST" else own) != own:
            abort(403, "Only the review page itself may ask this.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update({name: value for name, value in _HEADERS.items() if name not in response.headers})
        return response

    def page(problem: str = "") -> str:
        question, details = session.current(), {}
        if question:
            labels = collection.labels_of(question.image)
            details = {"labels": labels, "candidates": _candidates(collection, session, question, labels)}
        return render_template(
            "review.html", session=session, question=question, problem=problem, refit=refit, **details
        )

    @app.get("/")
    def show() -> str:
        with lock:
            return page()

    @app.post("/<any(answer, skip, undo, again):action>")
    def act(action: str) -> Response | tuple[str, int]:
        image = request.args.get("image", "")
        if action != "again" and image not in session.questions:
            abort(404, "That image is not among the questions. Open the page again.")
        with lock:
            try:
                if action == "answer":
                    session.answer(image, _node_meant(collection, request.form["label"]))
                elif action == "again":
                    session.ask_skipped_again()
                else:
                    (session.skip if action == "skip" else session.undo)(image)
            except (InputError, OSError) as error:
                return page(f"Not saved. {error}"), 400 if isinstance(error, InputError) else 500
        return redirect("/", 303)

    @app.get("/search")
    def search() -> list[dict[str, Any]]:
        near = [node for node, _ in collection.labels_of(request.args.get("image", ""))]
        return [_taxon(collection, node) for node in collection.search(request.args.get("text", ""), near)]

    @app.get("/image")
    def image() -> Response:
        """By its name in the dataset, never by a path, and encoded anew, so that nothing but a picture leaves."""
        try:
            content = jpeg(collection.files[request.args["name"]], SIZES[request.args.get("size", "large")])
        except (KeyError, InputError):
            abort(404)
        return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=60"})

    return app


def _node_meant(collection: Collection, label: str) -> str:
    if not label.strip():
        raise InputError("Type a name, or skip the image.")
    if len(nodes := collection.matcher.candidates(label)) != 1:
        raise InputError(collection.matcher.explain(label, "the hierarchy"))
    return collection.tree.nodes[nodes[0]]


def _taxon(collection: Collection, node: int) -> dict[str, Any]:
    tree = collection.tree
    return {
        "name": tree.nodes[node],
        "other": ", ".join(collection.other_names[node][:2]),
        "rank": rank_of(tree, node),
        "above": " › ".join(tree.nodes[step] for step in path_to(tree, node)[-3:-1]),
    }


def _candidates(
    collection: Collection, session: Session, question: Question, labels: list[tuple[int, str]]
) -> dict[int, list[str]]:
    """Each with its examples. A precise label that the model doubts is among them, so one key confirms it too."""
    tree = collection.tree
    nodes = [node for node in collection.matcher.match(question.candidates).tolist() if node >= 0]
    nodes += [node for node, _ in labels if tree.is_leaf[node]]
    said = dict(zip(session.answers.image, session.answers.label, strict=True))
    candidates = {}
    for node in list(dict.fromkeys(nodes))[:_KEYS]:
        images = [image for image, label in said.items() if label == tree.nodes[node] and image in collection.files]
        images += [image for image in collection.examples_of(node) if image not in said]
        candidates[node] = [image for image in images if image != question.image][:EXAMPLES]
    return candidates
