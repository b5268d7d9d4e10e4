"""report.html: one page that needs no other file and no network."""

import base64
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from everylabel.common.files import write_text
from everylabel.studies.presentation.rule_graph import rule_graph_svg
from everylabel.studies.presentation.table import as_html
from everylabel.studies.presentation.verdicts import FAILS, HOLDS, OPEN
from everylabel.studies.records.manifest import Manifest
from everylabel.studies.records.results import Results


def write_report(results: Results, manifest: Manifest, templates: Path) -> None:
    """Writes report.html into the results' folder. `templates` holds the page and the captions."""
    captions = {path.stem: " ".join(path.read_text(encoding="utf-8").split()) for path in templates.glob("*.rst")}
    folder, parts, claims = results.folder, results.parts, results.claims
    figures = [
        {"name": name, "title": _figure_title(name, results), "table": "", "image": _encoded(folder, name)}
        for name in manifest.figures
    ]
    shown_tables = {
        name: {"name": name, "title": table.title, "table": as_html(table), "image": ""}
        for name, table in {"claims": claims, **results.tables}.items()
    }
    for item in (items := [*figures, *shown_tables.values()]):
        item["caption"] = captions.get(_longest_start(captions, item["name"]), "")
    by_part = {
        part.heading: [item for start in part.order for item in items if item["name"].startswith(start)]
        for part in parts
    }
    # The first figure goes to the top of the page, with the result.
    lead = next((item for own in by_part.values() for item in own if item["image"]), None)
    verdicts = Counter(kind for text in claims.sheet.verdict for kind in (HOLDS, FAILS, OPEN) if text.startswith(kind))
    environment = Environment(loader=FileSystemLoader(templates), autoescape=True, undefined=StrictUndefined)
    page = environment.get_template("report.html").render(
        manifest=manifest,
        lead=lead,
        comparison=shown_tables.get("comparison"),
        results=[result for part in parts for result in part.results()],
        failed=[run for part in parts for run in part.failed_runs()],
        asked={name: own for part in parts for name, own in part.settings.get("datasets", {}).items()},
        claims=shown_tables["claims"],
        headlines=claims.headlines,
        verdicts={kind: verdicts[kind] for kind in (HOLDS, FAILS, OPEN) if verdicts[kind]},
        parts={title: [item for item in own if item is not lead] for title, own in by_part.items()},
        datasets=results.abouts(),
        devices=Counter(run["hardware"] for run in manifest.runs),
        minutes=sum(run["seconds"] for run in manifest.runs) / 60,
        graph=rule_graph_svg(manifest.rules["jobs"], manifest.rules["edges"]),
        settings=json.dumps(manifest.study, indent=2, ensure_ascii=False),
    )
    write_text(folder / "report.html", page + "\n")


def _encoded(folder: Path, figure: str) -> str:
    return base64.b64encode((folder / "figures" / f"{figure}.png").read_bytes()).decode()


def _figure_title(name: str, results: Results) -> str:
    titles = {start: title for part in results.parts for start, title in part.figure_titles.items()}
    start = _longest_start(titles, name)
    of_dataset = [f" on {about.title}" for about in results.abouts() if name == f"{start}_{about.dataset}"]
    return "".join([titles[start], *of_dataset])


def _longest_start(starts: Iterable[str], name: str) -> str:
    """A name may end in a dataset's, as examples_digits does."""
    return max((start for start in starts if name.startswith(start)), key=len, default="")
