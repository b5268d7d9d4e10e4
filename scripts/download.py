"""Downloads one archive, from the personal link in the environment if there is one."""

import os
from pathlib import Path

from everylabel.common.messages import InputError
from everylabel.common.steps import run_step
from everylabel.studies.datasets.download import download


def main(url: str, url_variable: str, checksum: str, out: Path) -> None:
    if not (url := os.environ.get(url_variable) or url):
        raise InputError(f"There is no address for {out.name}. Set {url_variable}.")
    download(url, out, checksum or None)


if __name__ == "__main__":
    run_step(main)
