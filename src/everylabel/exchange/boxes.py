"""Where a tool's detector or its users have seen something in an image, and what that says of the whole image."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from everylabel.common.cells import as_number
from everylabel.exchange.labels import NO_SCORE, Label, Region
from everylabel.hierarchy.lineages import TOP
from everylabel.survey.model_outputs import LOWEST_SCORE, OWN_SOURCE

COLUMNS = ["image", *Region._fields, "source"]
FAILED = "the model could not process the image"
_DIGITS = 5

Box = dict[str, Any]  # as MegaDetector and SpeciesNet write one


def region(
    box: Sequence[Any], category: str, score: Any = NO_SCORE, *, size: Sequence[Any] = (1, 1), by_corners: bool = False
) -> tuple[Region, ...]:
    """The box with this x, y, width and height, or two corners, in an image of this `size`. Empty if it is none."""
    across, down, sureness = map(as_number, (*size, score))
    if not (len(box) == 4 and across > 0 and down > 0 and 0 <= sureness <= 1):
        return ()
    left, top, third, fourth = map(as_number, box)
    right, bottom = (third, fourth) if by_corners else (left + third, top + fourth)
    left, top, right, bottom = (min(max(at, 0), 1) for at in (left / across, top / down, right / across, bottom / down))
    shares = (round(share, _DIGITS) for share in (left, top, right - left, bottom - top))
    return (Region._make((*shares, category, sureness)),) if left < right and top < bottom else ()


def with_region(label: Label, box: Sequence[Any], **frame: Any) -> Label:
    """A label that is about one box, with that box. `frame` is as `region` takes it."""
    return label if label.kind == "blank" else label._replace(boxes=region(box, label.kind, label.score, **frame))


def main_box(boxes: list[Box], threshold: float) -> Box | None:
    """The most confident of the boxes that reach the threshold, or of those of its category that are classified."""
    believed = sorted((box for box in boxes if box["conf"] >= threshold), key=lambda box: -box["conf"])
    classified = (box for box in believed if box.get("classifications") and box["category"] == believed[0]["category"])
    return next(classified, believed[0] if believed else None)


def as_detected(image: Label, boxes: list[Box], categories: dict[str, str], threshold: float = LOWEST_SCORE) -> Label:
    """The image with the boxes that reach the threshold, and the category of the main one as its class.

    Without any it is blank, as surely as its best box is false. A box that `export` has added was found by no detector.
    """
    if main := main_box(boxes, threshold):
        name, score = categories[main["category"]], main["conf"]
    else:
        name, score = "blank", 1 - max((box["conf"] for box in boxes), default=0)
    found = (box for box in boxes if box["conf"] >= threshold and box.get("detector") != OWN_SOURCE)
    regions = (own for box in found for own in region(box.get("bbox") or (), categories[box["category"]], box["conf"]))
    return image._replace(lineage=((TOP, name),), boxes=tuple(regions)).by_model(image.source, score)


def box_sheet(labels: Iterable[Label], names: Mapping[str, str], tool: str) -> pd.DataFrame:
    """boxes.csv, for the images that have a name. Boxes that people drew have the tool as their source."""
    rows = (
        (names[label.key], *box, label.source or tool) for label in labels if label.key in names for box in label.boxes
    )
    return pd.DataFrame(list(dict.fromkeys(rows)), columns=COLUMNS, dtype=object)
