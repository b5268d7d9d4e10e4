"""What a model wants to know: its questions, its grids, and the audit's sample."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from everylabel.common.messages import InputError, and_more, log
from everylabel.common.spreadsheet import read_sheet
from everylabel.counts import AUDIT
from everylabel.model.folder import CARD, NEXT, SEPARATOR
from everylabel.report.wording import sentence
from everylabel.review.collection import Collection

_MOST_DOUBTED = 200
_SURE = 0.9
FLAGGED, CLUSTER, CLASS = "flagged", "cluster", "class"
PAGE = 24  # images: at the size of a laptop's screen, all show at once and an animal can still be made out


@dataclass(frozen=True)
class Question:
    image: str
    candidates: list[str]
    reason: str = ""


@dataclass(frozen=True)
class Grid:
    """Images that a reviewer can confirm a page at a time."""

    kind: str
    name: str
    proposals: dict[str, str]  # the model's likeliest leaf for each image, the surest image first
    group: str = ""  # for a cluster: the taxon that most of its images were refined to


@dataclass(frozen=True)
class Agenda:
    """What one fit asks about, of the images that have a file."""

    questions: dict[str, Question]  # by image, in the order in which to ask
    grids: dict[tuple[str, str], Grid]  # by kind and name
    audit: list[str]  # the drawn images, likewise in order
    fitted_at: str  # written as the time of an answer is


def read_agenda(folder: Path, collection: Collection, data: Path) -> Agenda:
    """The questions are those of next.csv, or else the labels that the model doubts most. `data` is for messages."""
    questions = _listed(folder / NEXT, collection) if (folder / NEXT).exists() else _doubted(collection)
    audit = _drawn(folder / AUDIT, collection) if (folder / AUDIT).exists() else []
    asked = dict.fromkeys([*audit, *(question.image for question in questions)])
    if missing := [image for image in asked if image not in collection.files]:
        log.warning(
            'The model asks about "%s", whose file is not in %s.%s The page leaves such images out.',
            *(missing[0], data, and_more(len(missing), "such image")),
        )
    if collection.refined.empty and len(missing) == len(asked):
        raise InputError(f"The model knows none of the images in {data}. Give the folder it was fitted on, or refit.")
    shown = {question.image: question for question in questions if question.image in collection.files}
    fitted_at = datetime.fromtimestamp((folder / CARD).stat().st_mtime, UTC).isoformat(timespec="seconds")
    return Agenda(shown, _grids(collection), [image for image in audit if image in collection.files], fitted_at)


def _drawn(path: Path, collection: Collection) -> list[str]:
    """The audit's images, by today's names."""
    audit = read_sheet(path, ["image"])
    rows = zip(audit.image, collection.finder.rows(audit), strict=True)
    return list(dict.fromkeys(collection.names[row] if row >= 0 else name for name, row in rows))


def _listed(path: Path, collection: Collection) -> list[Question]:
    rows = read_sheet(path, ["image"]).reindex(columns=["image", "candidates", "reason"], fill_value="")
    # A name may hold the separator itself.
    whole = sorted((name for name in collection.tree.nodes if SEPARATOR in name), key=len, reverse=True)
    name = re.compile(f"({'|'.join([*map(re.escape, whole), '.+?'])})(?:{re.escape(SEPARATOR)}|$)")
    return [Question(image, name.findall(names), reason) for image, names, reason in rows.itertuples(index=False)]


def _doubted(collection: Collection) -> list[Question]:
    """Probably wrong labels, then a typical image of each leaf that no label names, then the least sure."""
    log.info("The fit had no --next, which chooses better questions. The page asks about the most doubtful labels.")
    rows = collection.refined.assign(node=collection.matcher.match(collection.refined.best_leaf))
    wrong = rows[rows.wrong_probability > 0.5].sort_values("wrong_probability", ascending=False, kind="stable")
    rows = rows.sort_values("best_leaf_probability", kind="stable")
    typical = rows[rows.node >= 0].drop_duplicates("node", keep="last")
    named = collection.matcher.match(rows.given)
    unsure = rows[rows.best_leaf_probability < _SURE]
    kinds = {"wrong": wrong, "typical": typical[~typical.node.isin(named)], "unsure": unsure}
    asked = pd.concat([part.assign(reason=sentence("doubt", kind=kind)) for kind, part in kinds.items()])
    asked = asked.drop_duplicates("image").head(_MOST_DOUBTED)
    return [Question(row.image, collection.likely_classes(row.image), row.reason) for row in asked.itertuples()]


def _grids(collection: Collection) -> dict[tuple[str, str], Grid]:
    """The grids by kind and name. Every training image is in the grid of one cluster or one class."""
    rows = collection.refined.sort_values("best_leaf_probability", ascending=False, kind="stable")
    is_clustered = rows.unlisted_cluster != ""
    grids = [Grid(FLAGGED, "", _proposals(rows[rows.probably_wrong.str.lower() == "true"]))]
    for name, own in rows[is_clustered].groupby("unlisted_cluster"):
        own = own.sort_values("unlisted_probability", ascending=False, kind="stable")
        grids.append(Grid(CLUSTER, name, _proposals(own), own.refined.mode().iloc[0]))
    grids += [Grid(CLASS, name, _proposals(own)) for name, own in rows[~is_clustered].groupby("best_leaf")]
    return {(grid.kind, grid.name): grid for grid in grids if grid.proposals}


def _proposals(rows: pd.DataFrame) -> dict[str, str]:
    return dict(zip(rows.image, rows.best_leaf, strict=True))
