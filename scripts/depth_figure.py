"""Draws Figure 3."""

from pathlib import Path

import pandas as pd

from everylabel.common.steps import run_step
from everylabel.studies.imprecise.figures import depth_figure
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.style import save_figure


def main(depths: list[Path], about: list[Path], out: Path) -> None:
    datasets = [(About.read(described), pd.read_csv(shares)) for described, shares in zip(about, depths, strict=True)]
    save_figure(depth_figure(datasets), out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
