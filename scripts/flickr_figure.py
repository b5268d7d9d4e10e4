"""Draws Figure 4."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.flickr.figure import flickr_figure
from everylabel.studies.flickr.results import Depths
from everylabel.studies.presentation.style import save_figure


def main(fits: Path, out: Path) -> None:
    save_figure(flickr_figure(Depths(fits.parent)), out.parent, out.stem)


if __name__ == "__main__":
    run_step(main)
