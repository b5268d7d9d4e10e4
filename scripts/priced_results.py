"""Renders one dataset's table of priced questions, and draws its accuracy against cost."""

from pathlib import Path

from everylabel.budget.priced.settings import PricedGrid
from everylabel.common.steps import run_step
from everylabel.reporting.markup import write_table
from everylabel.reporting.priced.curves import priced_curves
from everylabel.reporting.priced.record import dataset_runs
from everylabel.reporting.priced.table import priced_table
from everylabel.reporting.style import save_figure


def main(runs: Path, dataset: str, grid: PricedGrid) -> None:
    own, about = dataset_runs(runs.parent, dataset)
    write_table(priced_table(own, about, grid), runs.parent / "tables", f"priced_{dataset}")
    save_figure(priced_curves(own, about, grid), runs.parent / "figures", f"priced_{dataset}")


if __name__ == "__main__":
    run_step(main)
