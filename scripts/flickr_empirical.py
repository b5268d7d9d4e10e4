"""Turns one field's measured depths into a noise model for a dataset's hierarchy."""

from pathlib import Path

from everylabel.common.files import write_json
from everylabel.common.messages import log
from everylabel.common.steps import run_step
from everylabel.hierarchy import Hierarchy
from everylabel.studies.flickr.fits import map_depths
from everylabel.studies.flickr.results import Depths
from everylabel.studies.flickr.settings import Empirical


def main(histograms: Path, hierarchy: Path, settings: Empirical, out: Path) -> None:
    depths = Depths(histograms.parent)
    images = depths.histogram(settings.field, settings.variant)
    weights, mapping = map_depths(images, int(Hierarchy.read(hierarchy).depth.max()), settings)
    mapping = f"{depths.origin.title} ({settings.field}, {settings.variant} variant): {mapping}"
    log.info("%s", mapping)
    write_json(out, {"version": 1, "weights": weights, "mapping": mapping})


if __name__ == "__main__":
    run_step(main)
