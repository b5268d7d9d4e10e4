"""manifest.json: what was run, with what, on which inputs, and the checksum of every result."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from everylabel.common.errors import InputError
from everylabel.common.files import file_digest, read_json, require_version, write_json
from everylabel.studies.records import provenance
from everylabel.studies.records.contents import Contents
from everylabel.studies.records.kinds import parts_in
from everylabel.studies.records.part import Part

FORMAT_VERSION = 4  # raise it with any change to a table's text or to how claims are judged; see `verify`
MANIFEST = "manifest.json"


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
    contents: Contents
    figures: list[str]
    rules: dict[str, Any]  # `jobs` per rule, and the `edges` between rules
    inputs: dict[str, dict[str, str]]
    outputs: dict[str, str] = {}
    runs: list[dict[str, Any]]

    @classmethod
    def take(
        cls,
        folder: Path,
        *,
        study: dict[str, Any],
        contents: Contents,
        command: str,
        figures: list[str],
        rules: dict[str, Any],
        project_files: list[str],
    ) -> Manifest:
        """Still without the checksums of the outputs."""
        return cls(
            created=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            command=command,
            **provenance.code_version(),
            project={"files": project_files, **provenance.project_version()},
            packages=provenance.package_versions(),
            hardware=provenance.hardware(),
            study=study,
            contents=contents,
            figures=figures,
            rules=rules,
            inputs=_input_checksums(folder, contents),
            runs=[run for part in parts_in(folder, contents, study) for run in part.run_times()],
        )

    def parts(self, folder: Path) -> list[Part]:
        return parts_in(folder, self.contents, self.study)

    def write(self, folder: Path, files: Iterable[str]) -> None:
        outputs = {name: file_digest(folder / name) for name in sorted(set(files))}
        write_json(folder / MANIFEST, self.model_copy(update={"outputs": outputs}).model_dump())

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        path = folder / MANIFEST
        if not path.is_file():
            raise InputError(f"{folder} has no {MANIFEST}. Give a study's results, such as results/reference/birds100.")
        try:
            stored = read_json(path)
            require_version(path, stored["version"], FORMAT_VERSION)
            return cls.model_validate(stored)
        except InputError:
            raise
        except (ValidationError, ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged, or is not the manifest of a study.") from None


def _input_checksums(folder: Path, contents: Contents) -> dict[str, dict[str, str]]:
    """SHA-256 of each dataset as it was prepared, which is the same however it was packed."""
    checksums = {}
    for name in contents.all_datasets():
        data = folder / "data" / name
        images = {path.stem: read_json(path)["digest"] for path in sorted(data.glob("*_images.json"))}
        files = [
            path for pattern in ("hierarchy.json", "*.np[yz]", "*.safetensors") for path in sorted(data.glob(pattern))
        ]
        checksums[name] = images | {path.stem: file_digest(path) for path in files}
    return checksums
