"""What a detector's boxes say of their image as a whole."""

from typing import Any

from everylabel.exchange.boxes import region
from everylabel.exchange.labels import TOP, Label
from everylabel.survey.suggestions import OWN_SOURCE

FAILED = "the model could not process the image"
USUAL_THRESHOLD = 0.2  # the confidence from which MegaDetector 5 advises to believe a box

Box = dict[str, Any]


def main_box(boxes: list[Box], threshold: float = USUAL_THRESHOLD) -> Box | None:
    """The most confident of the boxes that reach the threshold, or of those of its category that are classified."""
    believed = sorted((box for box in boxes if box["conf"] >= threshold), key=lambda box: -box["conf"])
    classified = (box for box in believed if box.get("classifications") and box["category"] == believed[0]["category"])
    return next(classified, believed[0] if believed else None)


def from_detections(
    image: Label, boxes: list[Box], categories: dict[str, str], threshold: float = USUAL_THRESHOLD
) -> Label:
    """The category of the main box. Without one the image is blank, as surely as its best box is false."""
    if box := main_box(boxes, threshold):
        name, score = categories[box["category"]], box["conf"]
    else:
        name, score = "blank", 1 - max((box["conf"] for box in boxes), default=0)
    return image._replace(lineage=((TOP, name),)).by_model(image.source, score)


def with_boxes(image: Label, boxes: list[Box], categories: dict[str, str], threshold: float = USUAL_THRESHOLD) -> Label:
    """Those that reach the threshold. One that `export` has added was found by no detector."""
    found = (box for box in boxes if box["conf"] >= threshold and box.get("detector") != OWN_SOURCE)
    regions = (own for box in found for own in region(box.get("bbox") or (), categories[box["category"]], box["conf"]))
    return image._replace(boxes=tuple(regions))
