"""Writes the outcomes, the claims, the report and, last, the manifest that holds their checksums."""

from pathlib import Path
from typing import Any

from everylabel.common.files import read_json
from everylabel.common.steps import run_step
from everylabel.studies.imprecise.outcomes import write_outcomes
from everylabel.studies.presentation.markup import write_table
from everylabel.studies.records.contents import EDITION, Contents
from everylabel.studies.records.manifest import Manifest
from everylabel.studies.records.report import write_report
from everylabel.studies.records.tables import rebuild_tables


def main(
    study: dict[str, Any], contents: Contents, command: str, figures: list[str], rules: Path, template: Path, out: Path
) -> None:
    folder = out.parent
    contents = write_outcomes(folder, contents).model_copy(update={"edition": EDITION})
    tables = rebuild_tables(folder, contents)
    write_table(tables["claims"], folder / "tables", "claims")
    manifest = Manifest.take(
        folder, study=study, contents=contents, command=command, figures=figures, rules=read_json(rules)
    )
    write_report(folder, manifest, tables, template.parent)
    shown = [f"tables/{name}.{suffix}" for name in tables for suffix in ("csv", "md", "tex")]
    shown += [f"figures/{name}.{suffix}" for name in figures for suffix in ("png", "pdf")]
    manifest.write(folder, [*contents.evidence_files(folder), *shown, "report.html"])


if __name__ == "__main__":
    run_step(main)
