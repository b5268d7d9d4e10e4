"""`everylabel review`: a server that only its own user, on this machine, can reach."""

import getpass
import logging
import os
import secrets
import socket
import sys
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from unicodedata import normalize

from flask import Flask, abort, render_template, request
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import make_server
from werkzeug.wrappers import Response

from everylabel.common.messages import InputError
from everylabel.model.answers import read_answers
from everylabel.model.folder import ANSWERS, read_card
from everylabel.model.options import refit_command
from everylabel.review.pages import add_pages
from everylabel.review.session import Session
from everylabel.survey.sources import open_survey

LOOPBACK, USUAL_PORT = "127.0.0.1", 8765
_BROWSER_START = 60  # seconds that a browser may take to start
_TOKEN_BYTES = 16
_NO_TOKEN = "Open the whole address that `everylabel review` has printed in its terminal. It is new with each start.\n"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def run_review(data: Path, out: Path, *, reviewer: str | None, port: int | None, opens_browser: bool) -> None:
    """Serves the page until it is interrupted."""
    with _listen(port) as listener, review_app(data, out, reviewer) as app:
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        guarded, path = behind_token(app)
        server = make_server(LOOPBACK, 0, guarded, threaded=True, fd=listener.fileno())
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}{path}"
        print(f"Review at {address}\nWhoever has that address can answer as you, so keep it to yourself.")
        print("Each answer is saved at once. Stop with Ctrl+C.", flush=True)
        if opens_browser and _has_desktop():
            Thread(target=_open_in_browser, args=[address, out], daemon=True).start()
        server.serve_forever()
    command, has_options = refit_command(data, out)
    print(f"\nAnswers in {out / ANSWERS}: {len(read_answers(out)):,}.")
    print(f"To learn from them, fit again{'' if has_options else ', with the options that you used before'}:")
    print(f"  {command}")


def _open_in_browser(address: str, out: Path) -> None:
    """Opens the page through a file that only this user can read. Everybody can read a browser's command line.

    It lies in the model's folder, because a browser from Snap or Flatpak cannot see the system's temporary one.
    """
    with TemporaryDirectory(prefix=".review-", dir=out) as private:
        page = Path(private, "open.html").resolve()
        page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={address}">', encoding="utf-8")
        Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()  # it may wait for the browser to end
        time.sleep(_BROWSER_START)


def _has_desktop() -> bool:
    """Without a desktop, Python would start a text browser in this terminal."""
    return sys.platform in ("win32", "darwin") or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server((LOOPBACK, USUAL_PORT))
    try:
        return socket.create_server((LOOPBACK, port or 0))
    except OSError as error:
        raise InputError(f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Choose another.") from None


@contextmanager
def review_app(data: Path, out: Path, reviewer: str | None = None) -> Iterator[Flask]:
    """The page, as a WSGI application. Serve it only `behind_token`."""
    read_card(out, needs_model=False)
    if not os.access(out, os.W_OK):
        raise InputError(f"{out} is not a folder that you can write to, so no answer could be saved. Copy it.")
    with open_survey(data) as sources:
        app, session = _local_app(), Session(out, _name(reviewer), data, sources.folder)
        add_pages(app, session)
        try:
            yield app
        finally:
            with suppress(InputError, OSError):
                session.leave()


def _name(reviewer: str | None) -> str:
    """The reviewer's name, as it will be read back from answers.csv."""
    try:
        return normalize("NFC", " ".join((reviewer or "").split()) or getpass.getuser())
    except (KeyError, OSError):
        raise InputError("You have no login name to save the answers under. Give one with --name.") from None


def _local_app() -> Flask:
    """An application without routes, which serves only its own pages and explains what goes wrong."""
    app = Flask(__name__)
    # Another site may point its own name at 127.0.0.1. The port is free, for tunnels.
    app.config.update(TRUSTED_HOSTS=[LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=2**16)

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
    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> tuple[str, int]:
        status = 409 if isinstance(error, InputError) else getattr(error, "code", 500)
        return render_template("problem.html", error=error), status

    return app


def behind_token(app: Flask) -> tuple[DispatcherMiddleware, str]:
    """The application under a path that nobody can guess, and that path. Any user of a machine can reach its ports.

    The token is in the path because a browser would send a cookie to the other ports too, and so to other users.
    """
    path = f"/{secrets.token_hex(_TOKEN_BYTES)}"
    return DispatcherMiddleware(Response(_NO_TOKEN, 403, _HEADERS, mimetype="text/plain"), {path: app}), f"{path}/"
