"""The kinds of study, and all that follows from their results together."""

from functools import cached_property
from pathlib import Path
from typing import Any

from everylabel.studies.budget.priced import PricedPart
from everylabel.studies.budget.votes import BudgetPart
from everylabel.studies.flickr.part import FlickrPart
from everylabel.studies.imprecise.part import ImprecisePart
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import ClaimsTable, claims_table
from everylabel.studies.records.part import Part

KINDS: tuple[type[Part], ...] = (ImprecisePart, FlickrPart, BudgetPart, PricedPart)  # in the order of the report


class Results:
    """A study's results. `study` has the resolved settings, and `contents` the fields of each kind's `Part`."""

    def __init__(self, folder: Path, study: dict[str, Any], contents: dict[str, Any]):
        self.folder = folder
        self.kinds = [kind.model_validate(contents | {"folder": folder, "study": study}) for kind in KINDS]
        self.parts = [part for part in self.kinds if part.is_present()]

    def abouts(self) -> list[About]:
        return [about for part in self.parts for about in part.abouts]

    def evidence_files(self) -> list[str]:
        return [name for part in self.parts for name in part.evidence_files()]

    @cached_property
    def tables(self) -> dict[str, Table]:
        """All tables but the claims, by the stem of their files."""
        return {name: table for part in self.parts for name, table in part.tables().items()}

    @cached_property
    def claims(self) -> ClaimsTable:
        return claims_table([findings for part in self.parts for findings in part.findings()])
