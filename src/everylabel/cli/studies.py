"""The commands around the studies: `init` and `verify`."""

from pathlib import Path
from typing import Annotated

import typer

from everylabel.common.messages import command_line, counted
from everylabel.studies import project

_MOST_SHOWN = 25  # differences of one record


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the project.")],
    upgrade: Annotated[
        bool, typer.Option("--upgrade", help="Renew a project of an earlier release. Its results and studies stay.")
    ] = False,
) -> None:
    """Write a project with the studies into a folder, ready for snakemake. Overwrites nothing."""
    if not upgrade:
        project.init(folder)
        print(f"The project is ready. For the demo:\n  {command_line(['cd', str(folder)])}\n  snakemake --cores all")
    elif backup := project.upgrade(folder):
        print(
            f"The project now runs the installed workflow. The files that were replaced are in {backup}.\n"
            "A dry run (-n) shows what the new code would compute again. To keep all finished runs as they are, add\n"
            "  --rerun-triggers mtime"
        )
    else:
        print("The project is up to date.")


def verify(
    records: Annotated[
        list[Path],
        typer.Argument(metavar="RECORD...", help="Records or results of studies: folders with a manifest.json."),
    ],
) -> None:
    """Recompute a study's scores and tables from its stored predictions, and list any difference."""
    from everylabel.studies.records.verify import LIMITS, verify_record

    results = {record: verify_record(record) for record in records}
    for record, result in results.items():
        count = len(result.differences)
        print(f"{record}: REFUSED, with {counted(count, 'difference')}" if count else f"{record}: accepted")
        for line in [*result.done, *(f"DIFFERS: {text}" for text in result.differences[:_MOST_SHOWN])]:
            print(f"  {line}")
        if count > _MOST_SHOWN:
            print(f"  ({count - _MOST_SHOWN} more)")
    print(f"\n{LIMITS}")
    raise typer.Exit(any(result.differences for result in results.values()))
