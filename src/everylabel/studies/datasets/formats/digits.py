"""Writes scikit-learn's handwritten digits as a dataset: under an invented hierarchy, or with simulated votes."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.special import softmax
from sklearn.datasets import load_digits

from everylabel.common.spreadsheet import write_csv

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
VOTES_PER_IMAGE = 20
_BLUR = 250  # in squared grey levels
_TRUTH = 2.0  # added to the log odds of the digit that was meant


def write_table(folder: Path) -> None:
    """Every third image is for testing."""
    sheet, _ = _write_images(folder)
    write_csv(folder / "labels.csv", sheet.assign(split=np.where(sheet.index % 3 == 2, "test", "train")))
    edges = [(child, parent) for parent, children in SHAPES.items() for child in children]
    write_csv(folder / "hierarchy.csv", pd.DataFrame(edges, columns=["child", "parent"]))


def write_votes(folder: Path) -> None:
    """A simulated annotator tends to the digit that was meant, and to those whose mean image is close."""
    sheet, pixels = _write_images(folder)
    is_meant = sheet.label.to_numpy()[:, None] == np.array(NAMES)
    means = is_meant.T @ pixels / is_meant.sum(axis=0)[:, None]
    distances = np.square(pixels[:, None] - means).sum(axis=2, dtype=np.float64)
    chances = softmax(_TRUTH * is_meant - distances / _BLUR, axis=1)
    counts = np.random.default_rng(0).multinomial(VOTES_PER_IMAGE, chances)
    labels = np.concatenate([np.repeat(NAMES, own) for own in counts])
    write_csv(folder / "votes.csv", pd.DataFrame({"image": sheet.image.repeat(VOTES_PER_IMAGE), "label": labels}))
    write_csv(folder / "images.csv", sheet[["image"]])


def _write_images(folder: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Returns each image's file and label, and its features, which are the 64 pixels."""
    digits = load_digits()
    files, pixels = [f"images/{number:04d}.png" for number in range(len(digits.data))], digits.data.astype(np.float32)
    (folder / "images").mkdir(parents=True)
    for file, levels in zip(files, digits.images, strict=True):
        Image.fromarray((255 - levels * 255 / 16).astype(np.uint8)).save(folder / file)
    np.save(folder / "features.npy", pixels)
    return pd.DataFrame({"image": files, "label": np.array(NAMES)[digits.target]}), pixels
