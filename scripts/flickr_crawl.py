"""Collects photos from the Flickr API, or goes on with a crawl that was cut off."""

import os
from pathlib import Path

from everylabel.common.messages import log
from everylabel.common.steps import run_step
from everylabel.studies.flickr.crawl import crawl
from everylabel.studies.flickr.settings import KEY_VARIABLE, Api


def main(api: Api, out: Path) -> None:
    log.info("Collected %s photos.", f"{crawl(api, os.environ.get(KEY_VARIABLE, ''), out):,}")


if __name__ == "__main__":
    run_step(main)
