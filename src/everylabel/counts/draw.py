"""Which images an audit asks about. audit.csv lists them, and audit_draw.json keeps how they were drawn.

Each image has a permanent random number, its lot. All else follows from the lots and one threshold, so the sample stays
random when it is extended, and when images are added or removed.
"""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.files import damage_reported, read_versioned, write_versioned
from everylabel.common.messages import InputError, log, progress
from everylabel.common.spreadsheet import read_sheet, write_csv
from everylabel.counts import AUDIT, AUDIT_DRAW
from everylabel.hierarchy.graph import Indices
from everylabel.survey import Survey
from everylabel.survey.image_finder import DIGESTS, NOT_FOUND, ImageFinder

FORMAT_VERSION = 2  # 2 added `earlier_labels`
_OF_LABELS = ["row", "label", "annotator"]
_OF_ANSWERS = [*_OF_LABELS, "mode"]
MOST_FRAMES = 10  # that are asked about in one burst


@dataclass(frozen=True)
class Sampler:
    """Draws units by their lots. A unit is what is drawn whole: a burst, or an image that is in none."""

    unit_of: Indices  # per image, numbered from 0 without gaps
    lots: NDArray[np.float64]  # per image, uniform from 0 to 1

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.unit_of)

    @cached_property
    def unit_lots(self) -> NDArray[np.float64]:
        """The lowest lot of its frames, made uniform again, so that a long burst is no likelier than a short one."""
        lowest = pd.Series(self.lots).groupby(self.unit_of).min().to_numpy()
        return np.asarray(-np.expm1(self.sizes * np.log1p(-lowest)))

    def threshold_for(self, count: int) -> float:
        """A threshold that draws this many units, or all."""
        ordered = np.append(np.sort(self.unit_lots), 1)
        return float(ordered[count - 1 : count + 1].mean()) if count < len(self.sizes) else 1.0

    def drawn(self, threshold: float) -> Indices:
        """The images to ask about. The units come in random order, and each one's frames in the order of the table."""
        rows = np.flatnonzero(self.unit_lots[self.unit_of] <= threshold)
        place_in_unit = pd.Series(self.lots[rows]).groupby(self.unit_of[rows]).rank(method="first").to_numpy()
        rows = rows[place_in_unit <= MOST_FRAMES]
        return rows[np.argsort(self.unit_lots[self.unit_of[rows]], kind="stable")]

    def probabilities(self, drawn: Indices) -> NDArray[np.float64]:
        """The chance that each of the drawn images had."""
        units = self.unit_of[drawn]
        return len(np.unique(units)) / len(self.sizes) * np.minimum(MOST_FRAMES / self.sizes[units], 1)


@dataclass(frozen=True)
class Draw:
    images: pd.DataFrame  # `image`, `DIGESTS` and `lot`: first of those in the dataset, then of those that have left it
    threshold: float
    earlier_answers: pd.DataFrame  # as they stood before the first draw; `row` is a position in `images`
    # Likewise the survey's own labels, as they stood when each image got its lot. An audit's answer may return as such
    # a label, by hand or through another tool. None in a file of version 1.
    earlier_labels: pd.DataFrame | None
    listed: pd.DataFrame  # audit.csv; `current_draw` gives it the images' rows for an index
    has_timed_bursts: bool = True  # whether bursts that were found from the times are drawn whole; not before 0.2.0

    def write(self, folder: Path) -> None:
        tables = {name: getattr(self, name).to_dict("list") for name in ("images", "earlier_answers", "earlier_labels")}
        rules = {"threshold": self.threshold, "has_timed_bursts": self.has_timed_bursts}
        write_versioned(folder / AUDIT_DRAW, FORMAT_VERSION, rules | tables)
        write_csv(folder / AUDIT, self.listed)


def read_draw(folder: Path, *, will_draw: bool) -> Draw | None:
    """The audit in a model's folder, or None. Deleting audit.csv ends one."""
    if not (folder / AUDIT).exists():
        return None
    if not (folder / AUDIT_DRAW).exists():
        problem = f"{folder / AUDIT} has no {AUDIT_DRAW} beside it, which tells how its images were drawn."
        if will_draw:
            raise InputError(f"{problem} Copy that file there too, or delete {AUDIT} to start a new audit.")
        log.warning("warning: %s Without that file, the audit checks neither the accuracy nor the counts.", problem)
        return None
    listed = read_sheet(folder / AUDIT, ["image"])
    with damage_reported(folder / AUDIT_DRAW, f"Restore it from a copy, or delete {AUDIT} to start a new audit."):
        stored = read_versioned(folder / AUDIT_DRAW, FORMAT_VERSION)
        return Draw(
            images=pd.DataFrame(stored["images"])[["image", *DIGESTS, "lot"]],
            threshold=float(stored["threshold"]),
            earlier_answers=pd.DataFrame(stored["earlier_answers"])[_OF_ANSWERS],
            earlier_labels=pd.DataFrame(stored["earlier_labels"])[_OF_LABELS] if "earlier_labels" in stored else None,
            listed=listed,
            has_timed_bursts=stored.get("has_timed_bursts", False),
        )


def current_draw(
    earlier: Draw | None, survey: Survey, labels: pd.DataFrame, answers: pd.DataFrame, count: int | None, seed: int
) -> Draw:
    """The draw for the images of `survey`, with at least `count` units.

    The survey's own `labels` and the `answers` are all that there are today, each with its `row` in the survey.
    """
    finder, names = ImageFinder(survey), survey.names
    digests = [finder.digests(row) for row in progress(range(len(names)), "Noting the images for the audit")]
    images = pd.DataFrame(digests).assign(image=names, lot=_new_lots(names, len(answers), seed))
    draw = Draw(images, 0, answers[_OF_ANSWERS], labels[_OF_LABELS], pd.DataFrame({"image": []}))
    if earlier:
        draw = _carried_over(earlier, images, labels[_OF_LABELS], _followed(earlier.images, finder))
    sampler = Sampler(pd.factorize(survey.sequences)[0], draw.images.lot.to_numpy()[: len(names)])
    threshold = max(draw.threshold, sampler.threshold_for(count) if count else 0)

    drawn = sampler.drawn(threshold)
    sheet = draw.images.iloc[drawn].assign(probability=sampler.probabilities(drawn).round(6))
    sheet = sheet[["image", "probability", *DIGESTS]]
    # Columns that the user has added stay with their images.
    added = draw.listed.drop(columns=sheet.columns, errors="ignore").set_axis(_followed(draw.listed, finder))
    return replace(draw, threshold=threshold, listed=sheet.join(added[~added.index.duplicated()]))


def _followed(sheet: pd.DataFrame, finder: ImageFinder) -> Indices:
    """Each image's row today. One that was edited, or has new features, goes by its name if no other has taken that."""
    rows, named = finder.rows(sheet), np.array([finder.named(name) for name in sheet.image], np.int64)
    return np.where((rows == NOT_FOUND) & ~np.isin(named, rows), named, rows)


def _carried_over(earlier: Draw, images: pd.DataFrame, labels: pd.DataFrame, rows: Indices) -> Draw:
    """`rows` are where the earlier images are among `images`. Any that are gone keep their lots for a return."""
    is_gone, lots = rows == NOT_FOUND, images.lot.to_numpy().copy()
    lots[rows[~is_gone]] = earlier.images.lot[~is_gone]
    rows = np.where(is_gone, len(images) + is_gone.cumsum() - 1, rows)

    def renumbered(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(row=rows[table.row.to_numpy(np.int64)])

    if earlier.earlier_labels is not None:
        labels = pd.concat([renumbered(earlier.earlier_labels), labels[~labels.row.isin(rows)]], ignore_index=True)
    images = pd.concat([images.assign(lot=lots), earlier.images[is_gone]], ignore_index=True)
    return replace(earlier, images=images, earlier_answers=renumbered(earlier.earlier_answers), earlier_labels=labels)


def _new_lots(names: list[str], answer_count: int, seed: int) -> np.ndarray:
    """The same data gives the same lots. But a new audit must not repeat an answered one, so the answers count too."""
    state = hashlib.sha256(repr((seed, answer_count, names)).encode()).digest()
    return np.random.default_rng(int.from_bytes(state)).random(len(names))


def reached(units: Indices, is_answered: NDArray[np.bool_]) -> int:
    """How many of the drawn images, from the first on, count as the sample. Both arrays have an entry for each.

    The start of a random order is a random sample. The answered images alone are not, since people skip the hard ones.
    The sample ends where answered units lead the others by most, so a stray answer far down the list adds no gaps.
    """
    is_complete = pd.Series(is_answered).groupby(units, sort=False).all()
    lead = np.append(0, np.cumsum(np.where(is_complete, 1, -1)))
    return int(np.isin(units, is_complete.index[: lead.argmax()]).sum())
