"""Draws training images with their given and refined labels."""

from pathlib import Path

import numpy as np

from everylabel.annotations.table import Annotations
from everylabel.common.steps import run_step
from everylabel.features.image_set import ImageSet
from everylabel.hierarchy import Hierarchy
from everylabel.inference import infer
from everylabel.noise.setting import SIMULATED, NoiseSetting
from everylabel.noise.stored import NoisyLabels
from everylabel.studies.imprecise.figures import examples_figure
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.style import save_figure


def main(
    hierarchy: Path, images: Path, features: Path, given: Path, true: Path, about: Path, seed: int, out: Path
) -> None:
    tree, described = Hierarchy.read(hierarchy), About.read(about)
    labels, votes = NoisyLabels.read(given, tree)
    refinement = infer(tree, Annotations.of(tree, votes or labels), np.load(features), seed=seed)
    best = refinement.probabilities.argmax(axis=1)
    refined = tree.leaf_nodes[refinement.columns[np.arange(len(best)), best]]
    noise, level, inaccuracy = NoiseSetting.parse(given.stem)
    noise = f"simulated {noise}" if noise in SIMULATED else noise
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
