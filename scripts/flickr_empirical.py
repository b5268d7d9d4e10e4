"""Turns one field's measured depths into a noise model for a dataset's hierarchy."""

from pathlib import Path

import pandas as pd

from everylabel.common.files import write_json
from everylabel.common.log import log
from everylabel.common.steps import run_step
from everylabel.hierarchy import Hierarchy
from everylabel.studies.flickr.empirical import map_depths
from everylabel.studies.flickr.results import Origin, histogram
from everylabel.studies.flickr.settings import Empirical


def main(histograms: Path, hierarchy: Path, settings: Empirical, out: Path) -> None:
    images = histogram(pd.read_csv(histograms), settings.field, settings.variant)
    weights, mapping = map_depths(images, int(Hierarchy.read(hierarchy).depth.max()), settings)
    text = Origin.read(histograms.parent).title
    mapping = f"{text} ({settings.field}, {settings.variant} variant): {mapping}"
    log.info("%s", mapping)
    write_json(out, {"version": 1, "weights": weights, "mapping": mapping})


if __name__ == "__main__":
    run_step(main)
