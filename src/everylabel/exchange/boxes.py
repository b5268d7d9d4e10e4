"""boxes.csv: where a tool's detector or its users have seen something in each image."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from everylabel.exchange.labels import NO_SCORE, Label, Region
from everylabel.exchange.taxa import kind_of
from everylabel.exchange.tidying import Said

COLUMNS = ["image", *Region._fields, "source"]
_DIGITS = 5
_LEAST_BOXED = 0.9  # of the images that show something


def region(
    box: Sequence[Any], category: str, score: Any = NO_SCORE, *, size: Sequence[Any] = (1, 1), by_corners: bool = False
) -> tuple[Region, ...]:
    """From x, y, width and height, or two corners, in an image of this `size`. Empty if a number is missing."""
    try:
        left, top, third, fourth, across, down, sureness = (
            float(str(cell).replace(",", ".")) for cell in (*box, *size, score)
        )
        right, bottom = (third, fourth) if by_corners else (left + third, top + fourth)
        left, top, right, bottom = (
            min(max(share, 0), 1) for share in (left / across, top / down, right / across, bottom / down)
        )
    except (ValueError, ZeroDivisionError):
        return ()
    shares = (round(share, _DIGITS) for share in (left, top, right - left, bottom - top))
    is_sound = left < right and top < bottom and 0 <= sureness <= 1
    return (Region._make((*shares, category, sureness)),) if is_sound else ()


def with_region(label: Label, box: Sequence[Any], **frame: Any) -> Label:
    """For a label that is about one box. `frame` is as `region` takes it."""
    kind = kind_of(name for _, name in label.lineage)
    return label if kind == "blank" else label._replace(boxes=region(box, kind, label.score, **frame))


def box_sheet(labels: Iterable[Label], names: Mapping[str, str], tool: str) -> pd.DataFrame:
    """For the images that have a name. Boxes that people drew have the tool as their source."""
    rows = (
        (names[label.key], *box, label.source or tool) for label in labels if label.key in names for box in label.boxes
    )
    return pd.DataFrame(list(dict.fromkeys(rows)), columns=COLUMNS, dtype=object)


def are_mostly_boxed(kept: list[Said], boxed: set[str]) -> bool:
    """With boxes on a few images only, a model would compare close-ups with whole frames."""
    showing = {label.key for label, node in kept if node and kind_of(name for _, name in label.lineage) != "blank"}
    return len(showing & boxed) >= _LEAST_BOXED * len(showing)
