"""scikit-learn's handwritten digits with simulated votes, written out in the votes format."""

from pathlib import Path

import numpy as np
from scipy.special import softmax

from everylabel.common.files import write_text
from everylabel.common.spreadsheet import csv_text, read_sheet
from everylabel.features.image_set import FEATURES_FILE
from everylabel.studies.datasets.formats import digits
from everylabel.studies.datasets.formats.votes import read_voted_images

__all__ = ["generate", "read_voted_images"]

VOTES_PER_IMAGE = 20
_BLUR = 250  # in squared grey levels
_TRUTH = 2.0  # added to the log odds of the digit that was meant


def generate(folder: Path) -> None:
    """A simulated annotator tends to the digit that was meant, and to those whose mean image is close."""
    digits.generate(folder)
    sheet, pixels = read_sheet(folder / "labels.csv", ["image", "label"]), np.load(folder / FEATURES_FILE)
    is_meant = sheet.label.to_numpy()[:, None] == np.array(digits.NAMES)
    means = is_meant.T @ pixels / is_meant.sum(axis=0)[:, None]
    distances = np.square(pixels[:, None] - means).sum(axis=2, dtype=np.float64)
    counts = np.random.default_rng(0).multinomial(
        VOTES_PER_IMAGE, softmax(_TRUTH * is_meant - distances / _BLUR, axis=1)
    )
    votes = [
        (image, name) for image, own in zip(sheet.image, counts, strict=True) for name in np.repeat(digits.NAMES, own)
    ]
    write_text(folder / "votes.csv", csv_text([("image", "label"), *votes]))
    write_text(folder / "images.csv", csv_text([image] for image in ("image", *sheet.image)))
    for name in ("labels.csv", "hierarchy.csv"):
        (folder / name).unlink()
