"""Scores the stored predictions of priced strategies."""

from pathlib import Path

from everylabel.common.spreadsheet import write_csv
from everylabel.common.steps import run_step
from everylabel.studies.priced.scoring import COLUMNS, score_priced
from everylabel.studies.priced.settings import PricedGrid


def main(datasets: list[str], grid: PricedGrid, out: Path) -> None:
    write_csv(out, score_priced(out.parent, datasets, grid)[COLUMNS])


if __name__ == "__main__":
    run_step(main)
