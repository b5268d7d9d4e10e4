"""The course of `everylabel review`."""

import getpass
import logging
import os
import re
import shlex
import socket
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from unicodedata import normalize

import numpy as np
import pandas as pd
from flask import Flask
from werkzeug.serving import make_server

from everylabel.annotations.table import UNNAMED
from everylabel.common.errors import InputError, and_more
from everylabel.common.log import log
from everylabel.common.spreadsheet import find_sheet
from everylabel.datasets.archives import as_folder
from everylabel.datasets.file_names import is_address
from everylabel.datasets.formats import FORMATS
from everylabel.datasets.formats.table import read_table
from everylabel.hierarchy import Hierarchy
from everylabel.model.answers import read_answers
from everylabel.model.folder import ANSWERS, NEXT, REFINED, read_card, read_own_sheet
from everylabel.review.app import create_app
from everylabel.review.collection import Collection
from everylabel.review.fallback import doubtful_labels
from everylabel.review.session import Question, Session
from everylabel.tasks.next_sheet import SEPARATOR

LOOPBACK, USUAL_PORT = "127.0.0.1", 8765


def run_review(data: Path, out: Path, *, reviewer: str | None, port: int | None, opens_browser: bool) -> None:
    """Serves until it is interrupted."""
    with _listen(port) as listener, review_app(data, out, reviewer) as app:
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = make_server(LOOPBACK, 0, app, threaded=True, fd=listener.fileno())
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        print(f"Review at {address}\nEach answer is saved at once. Stop with Ctrl+C.", flush=True)
        # Without a display, Python would start a text browser in this terminal.
        if opens_browser and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
    print(f"\nAnswers in {out / ANSWERS}: {len(read_answers(out)):,}. Fit again to learn from them.")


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
    """The page, as a WSGI application."""
    read_card(out)
    if not os.access(out, os.W_OK):
        raise InputError(f"{out} is not a folder that you can write to, so no answer could be saved. Copy it.")
    refined = _read_refined(out / REFINED)
    with as_folder(data) as folder:
        collection = _collection(FORMATS["table"].find_root(folder, data), refined)
        questions = (
            _listed_questions(out, collection) if (out / NEXT).exists() else doubtful_labels(collection, refined)
        )
        session = Session(out, _showable(questions, collection, data), _name(reviewer))
        yield create_app(collection, session, shlex.join(["everylabel", "fit", str(data), "--out", str(out)]))


def _name(reviewer: str | None) -> str:
    """As it will be read back from answers.csv."""
    try:
        return normalize("NFC", " ".join((reviewer or "").split()) or getpass.getuser())
    except (KeyError, OSError):
        raise InputError("You have no login name to save the answers under. Give one with --name.") from None


def _read_refined(path: Path) -> pd.DataFrame:
    numbers = ["wrong_probability", "best_leaf_probability"]
    refined = read_own_sheet(path, ["image", "given", "best_leaf", *numbers])
    return refined.assign(**{name: pd.to_numeric(refined[name], errors="coerce") for name in numbers})


def _collection(root: Path, refined: pd.DataFrame) -> Collection:
    """With the user's whole hierarchy, since the answer may be a taxon that --prune dropped from the model."""
    if not (path := find_sheet(root, "hierarchy")):
        raise InputError(f"{root} has no hierarchy.csv (or .xlsx).")
    tree = Hierarchy.read(path)
    table = read_table(root, tree, skip_unknown=True)
    names, given = table.typed.image.to_numpy(), table.annotations
    people = np.array(["" if name == UNNAMED else name for name in given.annotators], object)
    annotator = "" if given.annotator is None else people[given.annotator]
    labels = pd.DataFrame({"image": names[given.image], "node": given.label, "annotator": annotator})
    files = dict(zip(names, table.samples.images.paths(), strict=True))
    return Collection(tree, files, labels, refined)


def _listed_questions(out: Path, collection: Collection) -> list[Question]:
    rows = read_own_sheet(out / NEXT, ["image"]).reindex(columns=["image", "candidates", "reason"], fill_value="")
    # A name may hold the separator itself.
    whole = sorted((name for name in collection.tree.nodes if SEPARATOR in name), key=len, reverse=True)
    name = re.compile(f"({'|'.join([*map(re.escape, whole), '.+?'])})(?:{re.escape(SEPARATOR)}|$)")
    return [Question(image, name.findall(names), reason) for image, names, reason in rows.itertuples(index=False)]


def _showable(questions: list[Question], collection: Collection, data: Path) -> list[Question]:
    if not questions:
        raise InputError("The model has no question to ask. To look at images anyway, fit with --next.")
    files = collection.files
    shown = [question for question in questions if question.image in files and files[question.image].is_file()]
    if missing := len(questions) - len(shown):
        found = {question.image for question in shown}
        first = next(question.image for question in questions if question.image not in found)
        problem = f'The model asks about "{first}", whose file is not in {data}.{and_more(missing, "such image")}'
        if not shown:
            fetch = " `everylabel convert --fetch` downloads those on http(s)." * is_address(first)
            raise InputError(f"{problem} Give the folder that it was fitted on, with the photographs in it.{fetch}")
        log.warning("%s The page leaves such images out.", problem)
    return shown
