"""Writes the outcomes, the claims, the report and, last, the manifest that holds their checksums."""

from pathlib import Path
from typing import Any

import yaml

from everylabel.common.files import copy_file, read_json, write_text
from everylabel.common.steps import run_step
from everylabel.studies.presentation import TABLE_ENDINGS
from everylabel.studies.presentation.table import write_table
from everylabel.studies.records.report import write_report
from everylabel.studies.records.results import Results


def main(
    study: dict[str, Any],
    contents: dict[str, Any],
    command: str,
    figures: list[str],
    study_files: dict[str, Any],
    module_names: list[str],
    modules: list[Path],
    rules: Path,
    template: Path,
    out: Path,
) -> None:
    """`study_files` has what each says, by its name. They and the user's `modules` are kept under project/."""
    folder = out.parent
    for name, content in study_files.items():
        write_text(folder / "project" / name, yaml.safe_dump(content, sort_keys=False, allow_unicode=True))
    for name, source in zip(module_names, modules, strict=True):
        copy_file(source, folder / "project" / name)
    project_files = [f"project/{name}" for name in (*study_files, *module_names)]

    given = {"study": study, "contents": contents, "command": command, "figures": figures, "rules": read_json(rules)}
    results = Results.describe(folder, project_files, **given)
    for part in results.parts:
        part.complete_evidence()
    write_table(results.claims, folder / "tables", "claims")
    write_report(results, template.parent)
    shown = [f"tables/{name}{ending}" for name in ("claims", *results.tables) for ending in TABLE_ENDINGS]
    shown += [f"figures/{name}.{suffix}" for name in figures for suffix in ("png", "pdf")]
    results.write_manifest(folder, [*results.evidence_files(), *project_files, *shown, "report.html"])


if __name__ == "__main__":
    run_step(main)
