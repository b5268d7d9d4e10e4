"""Fits the projection to the first of the feature files, and applies it to all."""

from pathlib import Path

import numpy as np

from everylabel.common.files import save_array
from everylabel.common.steps import run_step
from everylabel.features.projection import Projection


def main(features: list[Path], dimensions: int, out: list[Path]) -> None:
    matrices = [np.load(path, mmap_mode="r") for path in features]
    projection = Projection.fit(matrices[0], dimensions)
    for matrix, path in zip(matrices, out, strict=True):
        save_array(path, projection(matrix))


if __name__ == "__main__":
    run_step(main)
