"""Cuts a study's results down to a record that is small enough to commit or send."""

import shutil
from pathlib import Path

from everylabel.common.files import atomic, copy_file, write_text
from everylabel.studies.records.manifest import Manifest


def write_record(folder: Path, target: Path) -> None:
    manifest = Manifest.read(folder)
    whole = manifest.results(folder)
    abridged = {key: value for part in whole.parts for key, value in part.abridged().model_dump().items()}
    manifest.contents |= abridged | {"is_excerpt": True}
    dropped = set(whole.evidence_files()) - set(manifest.results(folder).evidence_files())
    files = [name for name in manifest.outputs if name not in dropped]
    with atomic(target) as partial:
        for name in files:
            copy_file(folder / name, partial / name)
        write_text(partial / "README.md", _readme(manifest, [own for part in whole.parts for own in part.credits()]))
        manifest.write(partial, [*files, "README.md"])
        shutil.rmtree(target, ignore_errors=True)


def _readme(manifest: Manifest, credits: list[str]) -> str:
    blocks = [
        f"# Record of the study {manifest.study['name']}",
        manifest.study["description"],
        "Open `report.html` for all tables and figures. `everylabel verify` on this folder checks them.",
        "## Rebuilding it",
        f"```\n{manifest.command}\n```",
        "`project/` has the study file, without the paths of its machine, and any modules of the study's own.",
        manifest.study["rebuilding"],
    ]
    if credits:
        terms = "What this record keeps of its data stays under that data's terms."
        blocks += ["## Credit and terms", terms, "\n".join(f"- {credit}" for credit in credits)]
    return "\n\n".join(filter(None, blocks)) + "\n"
