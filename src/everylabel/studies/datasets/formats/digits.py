"""scikit-learn's handwritten digits under an invented hierarchy of shapes, written out in the table format."""

from pathlib import Path

import numpy as np

from everylabel.common.files import write_text
from everylabel.common.spreadsheet import csv_text
from everylabel.studies.datasets.formats.table import read_hierarchy, read_samples

__all__ = ["generate", "read_hierarchy", "read_samples"]

NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
SHAPES = {
    "digit": ("curved", "straight"),
    "curved": ("looped", "open"),
    "looped": ("all loops", "loop and tail"),
    "all loops": ("zero", "eight"),
    "loop and tail": ("six", "nine"),
    "open": ("round foot", "flat foot"),
    "round foot": ("three", "five"),
    "flat foot": ("two",),
    "straight": ("one stroke", "cornered"),
    "one stroke": ("upright",),
    "upright": ("one",),
    "cornered": ("crossed", "roofed"),
    "crossed": ("four",),
    "roofed": ("seven",),
}


def generate(folder: Path) -> None:
    """Every third image is for testing. The features are the 64 pixels."""
    from PIL import Image
    from sklearn.datasets import load_digits

    digits = load_digits()
    (folder / "images").mkdir(parents=True)
    rows = [("image", "label", "split")]
    for number, (pixels, digit) in enumerate(zip(digits.images, digits.target, strict=True)):
        rows.append((f"images/{number:04d}.png", NAMES[digit], "test" if number % 3 == 2 else "train"))
        Image.fromarray((255 - pixels * 255 / 16).astype(np.uint8)).save(folder / rows[-1][0])
    edges = [(child, parent) for parent, children in SHAPES.items() for child in children]
    write_text(folder / "labels.csv", csv_text(rows))
    write_text(folder / "hierarchy.csv", csv_text([("child", "parent"), *edges]))
    np.save(folder / "features.npy", digits.data.astype(np.float32))
