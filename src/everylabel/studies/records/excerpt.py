"""Cuts a study's results down to a record that is small enough to commit or send."""

import shutil
from pathlib import Path

from everylabel.common.files import atomic, copy_file, write_text
from everylabel.studies.presentation.about import About
from everylabel.studies.records.contents import Contents
from everylabel.studies.records.manifest import Manifest

PREDICTION_BYTES = 1_500_000  # for each dataset; the first seed is kept whatever its size


def write_record(results: Path, target: Path) -> None:
    manifest = Manifest.read(results)
    contents = _with_fewer_predictions(results, manifest.contents)
    dropped = set(manifest.contents.predictions_files()) - set(contents.predictions_files())
    files = [name for name in manifest.outputs if name not in dropped]
    with atomic(target) as partial:
        for name in files:
            copy_file(results / name, partial / name)
        write_text(partial / "README.md", _readme(results, manifest, contents))
        manifest.model_copy(update={"contents": contents}).write(partial, [*files, "README.md"])
        shutil.rmtree(target, ignore_errors=True)


def _with_fewer_predictions(results: Path, contents: Contents) -> Contents:
    datasets = {}
    for name, own in contents.datasets.items():
        first = sum(
            (results / "predictions" / name / f"{run}.npz").stat().st_size for run in own.run_files(own.seeds[:1])
        )
        datasets[name] = own.model_copy(
            update={"seeds_with_predictions": own.seeds[: max(1, PREDICTION_BYTES // first)]}
        )
    return contents.model_copy(update={"datasets": datasets, "is_excerpt": True})


def _readme(results: Path, manifest: Manifest, contents: Contents) -> str:
    credits = [
        f"- {about.title}: {about.credit or 'no credit given'}."
        for about in (About.read(results / name) for name in contents.about_files())
    ]
    if credit := contents.has_flickr and manifest.study["flickr"].get("credit"):
        credits.append(f"- Flickr text, of which only counts are kept: {credit}.")
    blocks = [
        f"# Record of the study {manifest.study['name']}",
        manifest.study["description"],
        "Open `report.html` for all tables and figures. `everylabel verify` on this folder checks them.",
        "## Rebuilding it",
        f"```\n{manifest.command}\n```",
        "`project/` has the study file, without the paths of its machine, and any modules of the study's own.",
        manifest.study["rebuilding"],
        *(
            [
                "## Credit and terms",
                "What this record keeps of its data stays under that data's terms.",
                "\n".join(credits),
            ]
            if credits
            else []
        ),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
