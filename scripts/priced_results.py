"""Renders one dataset's table of priced questions, and draws its accuracy against cost."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.presentation.markup import write_table
from everylabel.studies.presentation.style import save_figure
from everylabel.studies.priced.curves import priced_curves
from everylabel.studies.priced.part import dataset_runs
from everylabel.studies.priced.settings import PricedGrid
from everylabel.studies.priced.table import priced_table


def main(runs: Path, dataset: str, grid: PricedGrid) -> None:
    own, about = dataset_runs(runs.parent, dataset)
    write_table(priced_table(own, about, grid), runs.parent / "tables", f"priced_{dataset}")
    save_figure(priced_curves(own, about, grid), runs.parent / "figures", f"priced_{dataset}")


if __name__ == "__main__":
    run_step(main)
