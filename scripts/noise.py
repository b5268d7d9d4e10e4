"""Degrades the training labels. `out` has a file per seed and, within that, per noise setting."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from everylabel.common.files import read_json, save_array
from everylabel.common.steps import run_step
from everylabel.hierarchy import Hierarchy
from everylabel.noise.models import apply_noise, apply_own_noise
from everylabel.noise.setting import NoiseSetting, is_own_noise
from everylabel.noise.simulated import simulate_crowd


def main(
    hierarchy: Path,
    labels: Path,
    setting: list[str],
    shift: int,
    histogram: Path | None,
    seed: list[int],
    out: list[Path],
    features: Path | None = None,
) -> None:
    tree, clean = Hierarchy.read(hierarchy), np.load(labels)
    weights = read_json(histogram)["weights"] if histogram else None
    seen = np.load(features) if features else None
    for (own_seed, name), path in zip(product(seed, setting), out, strict=True):
        model, level, inaccuracy = NoiseSetting.parse(name)
        if model == "crowd":
            noisy = np.stack(simulate_crowd(tree, clean, seen, level, inaccuracy=inaccuracy, seed=own_seed))
        elif is_own_noise(model):
            noisy = apply_own_noise(tree, clean, model, level, inaccuracy=inaccuracy, seed=own_seed)
        else:
            options: dict[str, Any] = {"inaccuracy": inaccuracy, "shift": shift, "histogram": weights, "features": seen}
            noisy = apply_noise(tree, clean, model, level, **options, seed=own_seed)
        save_array(path, noisy.astype(np.int32))


if __name__ == "__main__":
    run_step(main)
