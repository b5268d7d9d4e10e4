"""report.html: one page that needs no other file and no network."""

import base64
import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from everylabel.common.files import write_text
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.markup import as_html
from everylabel.studies.presentation.rule_graph import rule_graph_svg
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import FAILS, HOLDS, OPEN, ClaimsTable
from everylabel.studies.records.manifest import Manifest
from everylabel.studies.records.opening import failed_runs, opening

# Each part with how its tables and figures are named, in the order in which it shows them.
_PARTS = {
    "Imprecise labels": ("accuracy", "simulated", "table", "metrics", "specificity", "figure3", "examples"),
    "Flickr": ("figure4", "flickr"),
    "Annotation budget": ("budget_curves", "budget_leaderboard", "budget_datasets", "budget_examples"),
    "Priced questions": ("priced",),
}
_FIGURE_TITLES = {
    "accuracy": "Accuracy against the share of precise labels",
    "simulated": "Accuracy under simulated annotators",
    "specificity": "Correctness against specificity",
    "figure3": "Figure 3: the depths of noisy labels",
    "examples": "Given and refined labels",
    "figure4": "Figure 4: the depth of Flickr's text in WordNet",
    "budget_curves": "Quality against budget",
    "budget_examples": "Agreed and disputed images",
    "priced": "Accuracy against cost",
}


def write_report(folder: Path, manifest: Manifest, tables: Mapping[str, Table], templates: Path) -> None:
    """`templates` holds the page and the captions."""
    captions = {path.stem: " ".join(path.read_text(encoding="utf-8").split()) for path in templates.glob("*.rst")}
    items = [
        {"name": name, "title": _closest(_FIGURE_TITLES, name) or name, "table": "", "image": _encoded(folder, name)}
        for name in manifest.figures
    ]
    items += [
        {"name": name, "title": table.title, "table": as_html(table), "image": ""} for name, table in tables.items()
    ]
    items = [item | {"caption": _closest(captions, item["name"])} for item in items]
    parts = {
        title: [item for start in starts for item in items if item["name"].startswith(start)]
        for title, starts in _PARTS.items()
    }
    # The first figure goes to the top of the page, with the result.
    leading = [*parts["Imprecise labels"], *parts["Annotation budget"], *items]
    lead = next((item for item in leading if item["image"]), None)
    parts = {title: [item for item in own if item is not lead] for title, own in parts.items()}
    claims = tables["claims"]
    verdicts = Counter(kind for text in claims.sheet.verdict for kind in (HOLDS, FAILS, OPEN) if text.startswith(kind))
    datasets = [About.read(folder / name) for name in manifest.contents.about_files()]
    environment = Environment(loader=FileSystemLoader(templates), autoescape=True, undefined=StrictUndefined)
    page = environment.get_template("report.html").render(
        manifest=manifest,
        lead=lead,
        opening=opening(folder, manifest.contents),
        failed=failed_runs(folder, manifest.contents),
        why_no_images={about.dataset: _why_no_images(about, manifest.study) for about in datasets},
        claims=next(item for item in items if item["name"] == "claims"),
        headlines=claims.headlines if isinstance(claims, ClaimsTable) else [],
        verdicts={kind: verdicts[kind] for kind in (HOLDS, FAILS, OPEN) if verdicts[kind]},
        parts={title: own for title, own in parts.items() if own},
        datasets=datasets,
        devices=Counter(run["hardware"] for run in manifest.runs),
        minutes=sum(run["seconds"] for run in manifest.runs) / 60,
        graph=rule_graph_svg(manifest.rules["jobs"], manifest.rules["edges"]),
        settings=json.dumps(manifest.study, indent=2, ensure_ascii=False),
    )
    write_text(folder / "report.html", page + "\n")


def _why_no_images(about: About, study: Mapping[str, Any]) -> str:
    sections = study, study.get("budget", {}), study.get("priced", {})
    own = {name: one for section in sections for name, one in section.get("datasets", {}).items()}.get(
        about.dataset, {}
    )
    if about.may_show_images:
        return ""
    if own.get("show_images") is False:
        return "No example images are shown, since the study turns them off (show_images: false)."
    return "No example images are shown: its terms are not known to allow it, and the study does not set show_images."


def _encoded(folder: Path, figure: str) -> str:
    return base64.b64encode((folder / "figures" / f"{figure}.png").read_bytes()).decode()


def _closest(texts: Mapping[str, str], name: str) -> str:
    """A name may end in a dataset's, as examples_digits does."""
    return texts.get(max((start for start in texts if name.startswith(start)), key=len, default=""), "")
