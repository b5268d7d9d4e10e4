"""manifest.json: what was run, with what, on which inputs, and the checksum of every result."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from everylabel.common.files import damage_reported, file_digest, read_json, require_version, write_json
from everylabel.common.messages import InputError
from everylabel.studies.records import provenance
from everylabel.studies.records.results import Results

FORMAT_VERSION = 4  # raise it with any change to a table's text or to how claims are judged; see `verify`
MANIFEST = "manifest.json"
_REMEDY = "Or it is not the manifest of a study."


class Manifest(BaseModel):
    version: int = FORMAT_VERSION
    created: str
    command: str
    commit: str | None
    dirty: bool | None
    project: dict[str, Any] = {}  # the user's own: its `files` under project/, and its `commit` and `dirty`
    packages: dict[str, str]
    hardware: dict[str, Any]
    study: dict[str, Any]
    contents: dict[str, Any]  # the fields of each kind's `Part`, what was `not_run`, and whether this `is_excerpt`
    figures: list[str]
    rules: dict[str, Any]  # `jobs` per rule, and the `edges` between rules
    inputs: dict[str, dict[str, str]]
    outputs: dict[str, str] = {}
    runs: list[dict[str, Any]]

    @classmethod
    def take(cls, results: Results, project_files: list[str], **given: Any) -> Self:
        """`given` are the fields that only the workflow knows. The checksums of the outputs follow in `write`."""
        return cls(
            created=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            **provenance.code_version(),
            project={"files": project_files, **provenance.project_version()},
            packages=provenance.package_versions(),
            hardware=provenance.hardware(),
            inputs={own.dataset: _checksums(results.folder / "data" / own.dataset) for own in results.abouts()},
            runs=[run for part in results.parts for run in part.run_times()],
            **given,
        )

    def results(self, folder: Path) -> Results:
        with damage_reported(folder / MANIFEST, _REMEDY):
            return Results(folder, self.study, self.contents)

    def write(self, folder: Path, files: Iterable[str]) -> None:
        outputs = {name: file_digest(folder / name) for name in sorted(set(files))}
        write_json(folder / MANIFEST, self.model_copy(update={"outputs": outputs}).model_dump())

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{folder} has no {MANIFEST}. Give a study's results, such as results/reference/birds100.")
        with damage_reported(path, _REMEDY):
            stored = read_json(path)
            require_version(path, stored["version"], FORMAT_VERSION)
            return cls.model_validate(stored)


def _checksums(data: Path) -> dict[str, str]:
    """SHA-256 of a dataset as it was prepared, which is the same however it was packed."""
    images = {path.stem: read_json(path)["digest"] for path in sorted(data.glob("*_images.json"))}
    files = [path for pattern in ("hierarchy.json", "*.np[yz]", "*.safetensors") for path in sorted(data.glob(pattern))]
    return images | {path.stem: file_digest(path) for path in files}
