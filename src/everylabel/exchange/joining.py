"""Counts classes of an export as one, where the user says that they are."""

from collections.abc import Mapping

from everylabel.common.errors import InputError, suggest
from everylabel.common.shell import command_line
from everylabel.common.spreadsheet import name_key
from everylabel.exchange.labels import Export


def join_classes(exports: list[Export], join: Mapping[str, str]) -> None:
    """Counts each class that `join` names as the other, and puts it in that one's place if the export has it."""
    lineages = {label.lineage for export in exports for label in export.labels if label.lineage}
    names = {name_key(lineage[-1][1]): lineage for lineage in sorted(lineages)}
    if unknown := [name for name in join if name_key(name) not in names]:
        known = (lineage[-1][1] for lineage in names.values())
        raise InputError(f'--join: no label of the export is "{unknown[0]}".{suggest(unknown[0], known)}')
    targets, new = {name_key(old): name for old, name in join.items()}, {}
    for lineage in lineages:
        *above, (rank, name) = lineage
        if name_key(name) in targets:
            for _ in targets:  # A=B and B=C
                name = targets.get(name_key(name), name)
            new[lineage] = names.get(name_key(name), (*above, (rank, name)))
    for export in exports:
        export.labels = [label._replace(lineage=new.get(label.lineage, label.lineage)) for label in export.labels]
        export.notes.append(f"Joined: {', '.join(f'{old} counts as {name}' for old, name in join.items())}.")


def note_on_lookalikes(export: Export) -> str:
    """A warning of the codes that look alike and have not been joined."""
    names = {label.name for label in export.labels}
    options = [command_line(["--join", f"{old}={new}"]) for old, new in export.lookalikes if {old, new} <= names]
    if not options:
        return ""
    return (
        "Warning: some codes look alike and come from different versions of a workflow, so one class may have been "
        f"split in two. To join those that mean the same, convert again with: {' '.join(options)}"
    )
