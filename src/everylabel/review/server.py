"""The web application without its pages: whom it serves, how it fails, and its images."""

import secrets
from pathlib import Path
from typing import TYPE_CHECKING

from flask import Flask, abort, render_template, request
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.wrappers import Response

from everylabel.common.messages import InputError
from everylabel.features.crops import Box
from everylabel.report.pictures import jpeg

if TYPE_CHECKING:
    from wsgiref.types import WSGIApplication

SIZES = {"example": 320, "tile": 640, "large": 1800, "full": 8000}  # pixels, at most
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_NO_SUCH_PAGE = "There is nothing at this address. It may be from before the latest fit, or from another dataset."
_NO_TOKEN = "Open the whole address that `everylabel review` has printed in its terminal. It is new with each start.\n"
_TOKEN_BYTES = 16


def local_app() -> Flask:
    app = Flask(__name__)
    # Another site may point its own name at 127.0.0.1. The port is free, for tunnels.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=2**16)

    @app.before_request
    def require_own_origin() -> None:
        own = f"http://{request.host}"
        if request.headers.get("Origin", None if request.method == "POST" else own) != own:
            abort(403, "Only the review page itself may ask this.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update({name: value for name, value in _HEADERS.items() if name not in response.headers})
        return response

    @app.errorhandler(HTTPException)
    def explain_refusal(error: HTTPException) -> tuple[str, int]:
        problem = _NO_SUCH_PAGE if error.code in (404, 405) else error.description
        return render_template("problem.html", problem=problem), error.code or 500

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    def explain_fault(error: Exception) -> tuple[str, int]:
        return render_template("problem.html", problem="Not saved. " * (request.method == "POST") + str(error)), 500

    return app


def behind_token(app: Flask) -> tuple["WSGIApplication", str]:
    """The application under a path that nobody can guess, and that path. Any user of a machine can reach its ports.

    The token is in the path because a browser would send a cookie to the other ports too, and so to other users.
    """
    path = f"/{secrets.token_hex(_TOKEN_BYTES)}"
    return DispatcherMiddleware(Response(_NO_TOKEN, 403, _HEADERS, mimetype="text/plain"), {path: app}), f"{path}/"


def picture(file: Path, box: Box | None) -> Response:
    """A photograph in the size that the request names. It is encoded anew, so that nothing but a picture leaves."""
    try:
        content = jpeg(file, SIZES[request.args.get("size", "large")], box)
    except (KeyError, InputError):
        abort(404)
    return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=60"})
