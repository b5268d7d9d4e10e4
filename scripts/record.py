"""Copies what a reviewer needs of a study's results into a folder of its own."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.records.report import write_record


def main(manifest: Path, out: Path) -> None:
    write_record(manifest.parent, out.parent)


if __name__ == "__main__":
    run_step(main)
