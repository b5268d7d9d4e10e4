"""Draws training images with their given and refined labels."""

from pathlib import Path

import numpy as np

from everylabel.common.steps import run_step
from everylabel.datasets.prepared import ImageSet
from everylabel.hierarchy import Hierarchy
from everylabel.inference import refine_labels
from everylabel.noise.setting import NoiseSetting
from everylabel.reporting.about import About
from everylabel.reporting.imprecise.examples_figure import examples_figure
from everylabel.reporting.style import save_figure


def main(
    hierarchy: Path, images: Path, features: Path, given: Path, true: Path, about: Path, seed: int, out: Path
) -> None:
    tree, labels, described = Hierarchy.read(hierarchy), np.load(given).astype(np.int64), About.read(about)
    refinement = refine_labels(tree, np.load(features), labels, seed=seed)
    best = refinement.probabilities.argmax(axis=1)
    refined = tree.leaf_nodes[refinement.columns[np.arange(len(best)), best]]
    noise, level, inaccuracy = NoiseSetting.parse(given.stem)
    footnote = [
        f"{described.title}, labels degraded by {noise} {level:g} with inaccuracy {inaccuracy:g}, seed {seed};",
        f"refined on {described.backbone}. Images: {described.credit or 'your own'}.",
        *described.caveats,
    ]
    paths, confidence = ImageSet.read(images).paths(), refinement.probabilities.max(axis=1)
    save_figure(
        examples_figure(tree, paths, (labels, refined, np.load(true)), confidence, footnote), out.parent, out.stem
    )


if __name__ == "__main__":
    run_step(main)
