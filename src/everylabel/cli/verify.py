"""`everylabel verify`."""

from pathlib import Path
from typing import Annotated

import typer


def verify(
    records: Annotated[list[Path], typer.Argument(metavar="RECORD...", help="Folders with a manifest.json.")],
) -> None:
    """Check that a study's tables follow from its runs, and its runs from its predictions."""
    from everylabel.tasks import verify as task

    results = task.verify(records)
    print(task.outcome(results))
    raise typer.Exit(any(result.differences for result in results.values()))
