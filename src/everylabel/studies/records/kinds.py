"""The kinds of study, and all that follows from their results together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from everylabel.studies.budget.part import BudgetPart
from everylabel.studies.flickr.part import FlickrPart
from everylabel.studies.imprecise.part import ImprecisePart
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import ClaimsTable, claims_table
from everylabel.studies.priced.part import PricedPart
from everylabel.studies.records.contents import Contents
from everylabel.studies.records.part import Part

KINDS: tuple[type[Part], ...] = (ImprecisePart, FlickrPart, BudgetPart, PricedPart)  # in the order of the report


def parts_in(folder: Path, contents: Contents, study: dict[str, Any]) -> list[Part]:
    return [part for kind in KINDS if (part := kind(folder, contents, study)).is_present()]


def evidence_of(parts: Sequence[Part]) -> list[str]:
    return [name for part in parts for name in part.evidence_files()]


def tables_of(parts: Sequence[Part]) -> dict[str, Table]:
    return {name: table for part in parts for name, table in part.tables().items()}


def claims_of(parts: Sequence[Part]) -> ClaimsTable:
    return claims_table([findings for part in parts for findings in part.findings()])
