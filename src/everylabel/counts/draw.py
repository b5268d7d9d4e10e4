"""audit.csv, which lists the images to ask about, and audit_draw.json, which keeps how they were drawn."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.common.errors import InputError
from everylabel.common.files import read_versioned, write_versioned
from everylabel.common.log import log
from everylabel.common.progress import progress
from everylabel.common.spreadsheet import read_sheet
from everylabel.counts import AUDIT, AUDIT_DRAW
from everylabel.counts.sample import Lottery, unit_numbers
from everylabel.hierarchy.graph import Indices
from everylabel.survey import Survey
from everylabel.survey.image_finder import DIGESTS, NOT_FOUND, ImageFinder

FORMAT_VERSION = 1
_OF_ANSWERS = ["row", "label", "annotator", "mode"]


@dataclass(frozen=True)
class Draw:
    images: pd.DataFrame  # `image`, `DIGESTS` and `lot`: first of those in the dataset, then of those that have left it
    threshold: float
    earlier_answers: pd.DataFrame  # as they stood before the first draw; `row` is a position in `images`
    listed: pd.DataFrame  # audit.csv as it was found
    has_timed_bursts: bool = True  # whether bursts that were found from the times are drawn whole; not before 0.2.0

    def write(self, folder: Path) -> None:
        parts = {"images": self.images.to_dict("list"), "earlier_answers": self.earlier_answers.to_dict("list")}
        rules = {"threshold": self.threshold, "has_timed_bursts": self.has_timed_bursts}
        write_versioned(folder / AUDIT_DRAW, FORMAT_VERSION, {**rules, **parts})


def read_draw(folder: Path, *, will_draw: bool) -> Draw | None:
    """None if there is no audit. Deleting audit.csv ends one."""
    if not (folder / AUDIT).exists():
        return None
    if not (folder / AUDIT_DRAW).exists():
        problem = f"{folder / AUDIT} has no {AUDIT_DRAW} beside it, which tells how its images were drawn."
        if will_draw:
            raise InputError(f"{problem} Copy that file there too, or delete {AUDIT} to start a new audit.")
        log.warning("warning: %s Without that file, the audit checks neither the accuracy nor the counts.", problem)
        return None
    listed = read_sheet(folder / AUDIT, ["image"])
    try:
        stored = read_versioned(folder / AUDIT_DRAW, FORMAT_VERSION)
        images, answers = pd.DataFrame(stored["images"]), pd.DataFrame(stored["earlier_answers"])
        threshold, has_timed_bursts = float(stored["threshold"]), stored.get("has_timed_bursts", False)
        return Draw(images[["image", *DIGESTS, "lot"]], threshold, answers[_OF_ANSWERS], listed, has_timed_bursts)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{folder / AUDIT_DRAW} is damaged. Restore it from a copy, or delete {AUDIT} to start a new audit."
        ) from None


def current_draw(
    earlier: Draw | None, table: Survey, answers: pd.DataFrame, count: int | None, seed: int
) -> tuple[Draw, Lottery, pd.DataFrame]:
    """The draw for the images of `table`, with at least `count` units, and its audit.csv.

    `answers` are all that there are today, each with its `row` in the table.
    """
    finder, names = ImageFinder(table), table.typed.image.tolist()
    digests = [finder.digests(row) for row in progress(range(len(names)), "Noting the images for the audit")]
    images = pd.DataFrame(digests).assign(image=names, lot=_new_lots(names, len(answers), seed))
    draw = Draw(images, 0, answers[_OF_ANSWERS], pd.DataFrame({"image": []}))
    if earlier:
        draw = _carried_over(earlier, images, _followed(earlier.images, finder))
    lottery = Lottery(unit_numbers(table.sequences), draw.images.lot.to_numpy()[: len(names)])
    draw = replace(draw, threshold=max(draw.threshold, lottery.threshold_for(count) if count else 0))
    return draw, lottery, _sheet(draw, lottery, _followed(draw.listed, finder))


def _followed(sheet: pd.DataFrame, finder: ImageFinder) -> Indices:
    """Each image's row today. One that was edited, or has new features, goes by its name if no other has taken that."""
    rows, named = finder.rows(sheet), np.array([finder.named(name) for name in sheet.image], np.int64)
    return np.where((rows == NOT_FOUND) & ~np.isin(named, rows), named, rows)


def _carried_over(earlier: Draw, images: pd.DataFrame, rows: Indices) -> Draw:
    """`rows` are where the earlier images are among `images`. Any that are gone keep their lots for a return."""
    is_gone, lots = rows == NOT_FOUND, images.lot.to_numpy().copy()
    lots[rows[~is_gone]] = earlier.images.lot[~is_gone]
    rows = np.where(is_gone, len(images) + is_gone.cumsum() - 1, rows)
    answers = earlier.earlier_answers.assign(row=rows[earlier.earlier_answers.row.to_numpy(np.int64)])
    images = pd.concat([images.assign(lot=lots), earlier.images[is_gone]], ignore_index=True)
    return replace(earlier, images=images, earlier_answers=answers)


def _new_lots(names: list[str], answer_count: int, seed: int) -> np.ndarray:
    """The same data gives the same lots. But a new audit must not repeat an answered one, so the answers count too."""
    state = hashlib.sha256(repr((seed, answer_count, names)).encode()).digest()
    return np.random.default_rng(int.from_bytes(state)).random(len(names))


def _sheet(draw: Draw, lottery: Lottery, listed_rows: Indices) -> pd.DataFrame:
    """Columns that the user has added stay with their images."""
    drawn = lottery.drawn(draw.threshold)
    sheet = draw.images.iloc[drawn].assign(probability=lottery.probabilities(drawn).round(6))
    sheet = sheet[["image", "probability", *DIGESTS]]
    added = draw.listed.drop(columns=sheet.columns, errors="ignore").set_axis(listed_rows)
    return sheet.join(added[~added.index.duplicated()])
