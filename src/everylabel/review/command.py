"""The course of `everylabel review`."""

import getpass
import logging
import os
import socket
import sys
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from unicodedata import normalize

import pandas as pd
from flask import Flask
from werkzeug.serving import make_server

from everylabel.common.errors import InputError, and_more
from everylabel.common.file_names import is_address
from everylabel.common.log import log
from everylabel.common.spreadsheet import read_sheet
from everylabel.common.text import declared_encoding, reading_as
from everylabel.model.answers import read_answers
from everylabel.model.fit_options import refit_command
from everylabel.model.folder import ANSWERS, ONLY_QUESTIONS, REFINED, read_any_card
from everylabel.review.app import create_app
from everylabel.review.collection import Collection
from everylabel.review.questions import Question, read_audit, read_questions
from everylabel.review.server import behind_token
from everylabel.review.session import Session
from everylabel.survey.boxes import main_boxes, read_boxes
from everylabel.survey.reading import read_survey
from everylabel.survey.sources import Sources, open_survey

LOOPBACK, USUAL_PORT = "127.0.0.1", 8765
_BROWSER_START = 60  # seconds that a browser may take to start


def run_review(data: Path, out: Path, *, reviewer: str | None, port: int | None, opens_browser: bool) -> None:
    """Serves until it is interrupted."""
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
    """Through a file that only this user can read, since everybody can read a browser's command line.

    It lies in the model's folder, because a browser from Snap or Flatpak cannot see the system's temporary one.
    """
    with TemporaryDirectory(prefix=".review-", dir=out) as private:
        page = Path(private, "open.html").resolve()
        page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={address}">', encoding="utf-8")
        Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()  # it may wait for the browser to end
        time.sleep(_BROWSER_START)


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in this terminal."""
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
    read_any_card(out)
    if not os.access(out, os.W_OK):
        raise InputError(f"{out} is not a folder that you can write to, so no answer could be saved. Copy it.")
    with open_survey(data) as sources:
        session = Session(out, _name(reviewer), partial(_load, sources.folder, data, out, declared_encoding()))
        try:
            yield create_app(session, partial(refit_command, data, out))
        finally:
            with suppress(InputError, OSError):
                session.leave()


def _name(reviewer: str | None) -> str:
    """As it will be read back from answers.csv."""
    try:
        return normalize("NFC", " ".join((reviewer or "").split()) or getpass.getuser())
    except (KeyError, OSError):
        raise InputError("You have no login name to save the answers under. Give one with --name.") from None


def _load(root: Path | None, data: Path, out: Path, encoding: str) -> tuple[Collection, list[Question], list[str]]:
    """Runs again after each fit, then in a thread of the server's, which does not know the encoding."""
    sources = Sources(root)
    with reading_as(encoding):
        tree = sources.hierarchy()  # the user's whole one, since the answer may be a taxon that --prune has dropped
        table = read_survey(sources, tree, skip_unknown=True, with_exif=False)  # refined.csv has the bursts
        table = replace(table, boxes=main_boxes(read_boxes(sources, table.images, table.names), table.images))
    collection = Collection(tree, table, _read_refined(out))
    if not collection.files:
        fetch = " `everylabel convert --fetch` downloads those on http(s)." * is_address(collection.names[0])
        raise InputError(
            f'{data} has no file for any of its images, such as "{collection.names[0]}". Give the folder that the '
            f"model was fitted on, with the photographs in it.{fetch}"
        )
    questions, audit = read_questions(out, collection), read_audit(out, collection)
    asked = dict.fromkeys([*audit, *(question.image for question in questions)])
    if missing := [image for image in asked if image not in collection.files]:
        log.warning(
            'The model asks about "%s", whose file is not in %s.%s The page leaves such images out.',
            *(missing[0], data, and_more(len(missing), "such image")),
        )
    if collection.refined.empty and len(missing) == len(asked):
        raise InputError(f"The model knows none of the images in {data}. Give the folder it was fitted on, or refit.")
    shown = [question for question in questions if question.image in collection.files]
    return collection, shown, [image for image in audit if image in collection.files]


def _read_refined(out: Path) -> pd.DataFrame:
    """The columns that an earlier release did not write are empty. Before the first model, there are no rows."""
    columns = ["image", "given", "best_leaf", "wrong_probability", "best_leaf_probability"]
    has_model = not read_any_card(out).get(ONLY_QUESTIONS)
    refined = read_sheet(out / REFINED, columns) if has_model else pd.DataFrame(columns=columns, dtype=object)
    optional = ("refined", "probably_wrong", "group", "sequence", "unlisted_cluster", "unlisted_probability")
    refined = refined.assign(**{name: "" for name in optional if name not in refined})
    numbers = ("wrong_probability", "best_leaf_probability", "unlisted_probability")
    return refined.assign(**{name: pd.to_numeric(refined[name], errors="coerce") for name in numbers})
