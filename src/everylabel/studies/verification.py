"""Checks the results of studies, or their records."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from everylabel.studies.records.part import Verification
from everylabel.studies.records.verify import LIMITS, verify_record

_MOST_SHOWN = 25


def verify(records: Iterable[str | Path]) -> dict[Path, Verification]:
    """A record is accepted if its `differences` are empty."""
    return {Path(record): verify_record(Path(record)) for record in records}


def outcome(results: Mapping[Path, Verification]) -> str:
    lines = []
    for record, result in results.items():
        count = len(result.differences)
        lines.append(f"{record}: {f'REFUSED, with {count} difference' + 's' * (count > 1) if count else 'accepted'}")
        details = [*result.done, *(f"DIFFERS: {text}" for text in result.differences[:_MOST_SHOWN])]
        lines += [f"  {line}" for line in details + [f"({count - _MOST_SHOWN} more)"] * (count > _MOST_SHOWN)]
    return "\n".join([*lines, "", LIMITS])
