"""Counts the WordNet depths of titles, descriptions and tags."""

import gc
from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.flickr.settings import FlickrSettings
from everylabel.studies.flickr.tally import count_depths


def main(settings: FlickrSettings, cache: Path, out: Path) -> None:
    # WordNet's many objects live to the end, so searching them for garbage, on the way or at exit, is wasted.
    gc.set_threshold(200_000)
    count_depths(settings.inputs(cache), settings.keep_one_in).write(settings, out.parent)
    gc.freeze()


if __name__ == "__main__":
    run_step(main)
