"""Extracts a dataset's class hierarchy."""

from pathlib import Path

from everylabel.common.messages import log
from everylabel.common.steps import run_step
from everylabel.studies.datasets.formats import open_source


def main(source: Path, out: Path) -> None:
    reader, root = open_source(source)
    tree = reader.read_hierarchy(root)
    log.info("%r", tree)
    tree.write(out)


if __name__ == "__main__":
    run_step(main)
