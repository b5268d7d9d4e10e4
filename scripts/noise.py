"""Degrades the training labels, for one noise setting and seed."""

from pathlib import Path

import numpy as np

from everylabel.common.files import read_json, save_array
from everylabel.common.steps import run_step
from everylabel.hierarchy import Hierarchy
from everylabel.noise.models import apply_noise
from everylabel.noise.setting import NoiseSetting


def main(hierarchy: Path, labels: Path, setting: str, shift: int, histogram: Path | None, seed: int, out: Path) -> None:
    model, level, inaccuracy = NoiseSetting.parse(setting)
    weights = read_json(histogram)["weights"] if histogram else None
    tree = Hierarchy.read(hierarchy)
    noisy = apply_noise(
        tree, np.load(labels), model, level, inaccuracy=inaccuracy, shift=shift, histogram=weights, seed=seed
    )
    save_array(out, noisy.astype(np.int32))


if __name__ == "__main__":
    run_step(main)
