"""`everylabel verify`."""

from pathlib import Path
from typing import Annotated

import typer


def verify(
    records: Annotated[
        list[Path],
        typer.Argument(metavar="RECORD...", help="Records or results of studies: folders with a manifest.json."),
    ],
) -> None:
    """Recompute a study's scores and tables from its stored predictions, and list any difference."""
    from everylabel.studies import verification as task

    results = task.verify(records)
    print(task.outcome(results))
    raise typer.Exit(any(result.differences for result in results.values()))
