"""A study's results of all kinds, and their manifest.json: what was run, with what, and the checksum of each file."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from everylabel.common.files import damage_reported, file_digest, read_json, require_version, write_json
from everylabel.common.messages import InputError
from everylabel.studies.budget.priced import PricedPart
from everylabel.studies.budget.votes import BudgetPart
from everylabel.studies.flickr.part import FlickrPart
from everylabel.studies.imprecise.part import ImprecisePart
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import ClaimsTable, claims_table
from everylabel.studies.records import provenance
from everylabel.studies.records.part import Part

FORMAT_VERSION = 4  # raise it with any change to a table's text or to how claims are judged; see `verify`
MANIFEST = "manifest.json"
KINDS: tuple[type[Part], ...] = (ImprecisePart, FlickrPart, BudgetPart, PricedPart)  # in the order of the report


class Results(BaseModel):
    """The results in the `folder` of a study or of its record. The other fields are the manifest's."""

    folder: Path = Field(exclude=True)
    version: int = FORMAT_VERSION
    created: str
    command: str
    commit: str | None
    dirty: bool | None
    project: dict[str, Any] = {}  # the user's own: its `files` under project/, and its `commit` and `dirty`
    packages: dict[str, str]
    hardware: dict[str, Any]
    study: dict[str, Any]  # the resolved settings
    contents: dict[str, Any]  # the fields of each kind's `Part`, what was `not_run`, and whether this `is_excerpt`
    figures: list[str]
    rules: dict[str, Any]  # `jobs` per rule, and the `edges` between rules
    inputs: dict[str, dict[str, str]] = {}
    outputs: dict[str, str] = {}
    runs: list[dict[str, Any]] = []

    @classmethod
    def describe(cls, folder: Path, project_files: list[str], **given: Any) -> Self:
        """Results just made here. `given` are the fields that only the workflow knows, and `outputs` follow later."""
        results = cls(
            folder=folder,
            created=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            **provenance.code_version(),
            project={"files": project_files, **provenance.project_version()},
            packages=provenance.package_versions(),
            hardware=provenance.hardware(),
            **given,
        )
        results.inputs = {own.dataset: _checksums(folder / "data" / own.dataset) for own in results.abouts()}
        results.runs = [run for part in results.parts for run in part.run_times()]
        return results

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{folder} has no {MANIFEST}. Give a study's results, such as results/reference/birds100.")
        with damage_reported(path, "Or it is not the manifest of a study."):
            stored = read_json(path)
            require_version(path, stored["version"], FORMAT_VERSION)
            results = cls.model_validate(stored | {"folder": folder})
            _ = results.kinds  # which checks the `contents`
        return results

    def write_manifest(self, folder: Path, files: Iterable[str]) -> None:
        outputs = {name: file_digest(folder / name) for name in sorted(set(files))}
        write_json(folder / MANIFEST, self.model_dump() | {"outputs": outputs})

    @cached_property
    def kinds(self) -> list[Part]:
        return [kind.model_validate(self.contents | {"folder": self.folder, "study": self.study}) for kind in KINDS]

    @property
    def parts(self) -> list[Part]:
        """The kinds of which there are results."""
        return [part for part in self.kinds if part.is_present()]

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


def _checksums(data: Path) -> dict[str, str]:
    """SHA-256 of a dataset as it was prepared, which is the same however it was packed."""
    images = {path.stem: read_json(path)["digest"] for path in sorted(data.glob("*_images.json"))}
    files = [path for pattern in ("hierarchy.json", "*.np[yz]", "*.safetensors") for path in sorted(data.glob(pattern))]
    return images | {path.stem: file_digest(path) for path in files}
