"""What a model wants to know: its questions, its grids, and the audit's sample."""

import re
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

Grid = tuple[str, str]  # its kind, which is "flagged", "cluster" or "class", and its name


class Agenda:
    """What one fit asks about, of the images that have a file. Each part is in the order in which to ask."""

    def __init__(self, folder: Path, collection: Collection, data: Path):
        """The questions are those of next.csv, or else the most doubtful labels. `data` is for messages."""
        questions = _listed(folder / NEXT, collection) if (folder / NEXT).exists() else _doubted(collection)
        drawn = _drawn(folder / AUDIT, collection) if (folder / AUDIT).exists() else []
        asked = dict.fromkeys([*drawn, *questions.image])
        if missing := [image for image in asked if image not in collection.files]:
            log.warning(
                'The model asks about "%s", whose file is not in %s.%s The page leaves such images out.',
                *(missing[0], data, and_more(len(missing), "such image")),
            )
        if collection.refined.empty and len(missing) == len(asked):
            remedy = "Give the folder it was fitted on, or refit."
            raise InputError(f"The model knows none of the images in {data}. {remedy}")
        # By image, a row with the `reason` and the `candidates`.
        self.questions = {row.image: row for row in questions.itertuples() if row.image in collection.files}
        shown = [image for image in drawn if image in collection.files]
        self.audit = {image: number for number, image in enumerate(shown, start=1)}
        self.grids = _grids(collection)
        clusters = collection.refined.groupby("unlisted_cluster").refined
        self.cluster_groups = {name: refined.mode()[0] for name, refined in clusters}  # what most were refined to
        # Written as the time of an answer is.
        self.fitted_at = datetime.fromtimestamp((folder / CARD).stat().st_mtime, UTC).isoformat(timespec="seconds")


def _drawn(path: Path, collection: Collection) -> list[str]:
    """The audit's images, by today's names."""
    audit = read_sheet(path, ["image"])
    rows = zip(audit.image, collection.finder.rows(audit), strict=True)
    return list(dict.fromkeys(collection.names[row] if row >= 0 else name for name, row in rows))


def _listed(path: Path, collection: Collection) -> pd.DataFrame:
    rows = read_sheet(path, ["image"]).reindex(columns=["image", "candidates", "reason"], fill_value="")
    # A name may hold the separator itself.
    whole = sorted((name for name in collection.tree.nodes if SEPARATOR in name), key=len, reverse=True)
    name = re.compile(f"({'|'.join([*map(re.escape, whole), '.+?'])})(?:{re.escape(SEPARATOR)}|$)")
    return rows.assign(candidates=rows.candidates.map(name.findall))


def _doubted(collection: Collection) -> pd.DataFrame:
    """Probably wrong labels, then a typical image of each leaf that no label names, then the least sure."""
    log.info("The fit had no --next, which chooses better questions. The page asks about the most doubtful labels.")
    match = collection.classes.matcher.match
    rows = collection.refined.assign(node=match(collection.refined.best_leaf))
    wrong = rows[rows.wrong_probability > 0.5].sort_values("wrong_probability", ascending=False, kind="stable")
    rows = rows.sort_values("best_leaf_probability", kind="stable")
    typical = rows[(rows.node >= 0) & ~rows.node.isin(match(rows.given))].drop_duplicates("node", keep="last")
    kinds = {"wrong": wrong, "typical": typical, "unsure": rows[rows.best_leaf_probability < _SURE]}
    asked = pd.concat([part.assign(reason=sentence("doubt", kind=kind)) for kind, part in kinds.items()])
    asked = asked.drop_duplicates("image").head(_MOST_DOUBTED)
    return asked.assign(candidates=asked.image.map(collection.likely_classes))


def _grids(collection: Collection) -> dict[Grid, list[str]]:
    """The images of each grid, the surest first. Every training image is in the grid of one cluster or one class."""
    rows = collection.refined.sort_values("best_leaf_probability", ascending=False, kind="stable")
    flagged, classes = rows[rows.probably_wrong.str.lower() == "true"], collection.classes
    # A label can be probably wrong and still beat every single rival. The model then has no correction to propose.
    given, best = classes.matcher.match(flagged.given), classes.matcher.match(flagged.best_leaf)
    is_own = (flagged.given == flagged.best_leaf) | ((given > 0) & classes.tree.covers(given.clip(0), best.clip(0)))
    grids = {("flagged", ""): flagged.image[~is_own]}
    clustered = rows[rows.unlisted_cluster != ""].sort_values("unlisted_probability", ascending=False, kind="stable")
    grids |= {("cluster", name): own for name, own in clustered.groupby("unlisted_cluster").image}
    grids |= {("class", name): own for name, own in rows.drop(clustered.index).groupby("best_leaf").image}
    return {grid: list(images) for grid, images in grids.items() if len(images)}
