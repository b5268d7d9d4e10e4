"""Renders one dataset's table of priced questions, and draws its accuracy against cost."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.studies.budget.figures import priced_curves
from everylabel.studies.budget.priced import priced_table
from everylabel.studies.budget.settings import PricedGrid
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import read_runs_csv
from everylabel.studies.presentation.style import save_figure
from everylabel.studies.presentation.table import write_table


def main(runs: Path, about: Path, grid: PricedGrid) -> None:
    rows, dataset = read_runs_csv(runs), About.read(about)
    own, name = rows[rows.dataset == dataset.dataset], f"priced_{dataset.dataset}"
    write_table(priced_table(own, dataset, grid), runs.parent / "tables", name)
    save_figure(priced_curves(own, dataset, grid), runs.parent / "figures", name)


if __name__ == "__main__":
    run_step(main)
