"""What a study hands to its readers: report.html, which needs no other file, and a record small enough to commit."""

import base64
import json
import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from everylabel.common.files import atomic, copy_file, write_text
from everylabel.common.resources import bundled
from everylabel.studies.presentation.rule_graph import rule_graph_svg
from everylabel.studies.presentation.table import as_html
from everylabel.studies.presentation.verdicts import FAILS, HOLDS, OPEN
from everylabel.studies.records.results import Results


def write_report(results: Results, templates: Path) -> None:
    """Writes report.html into the results' folder. `templates` holds the page and the captions."""
    captions = {path.stem: " ".join(path.read_text(encoding="utf-8").split()) for path in templates.glob("*.rst")}

    def item(name: str, title: str, *, table: str = "", image: bytes = b"") -> dict[str, str]:
        caption, encoded = captions.get(_longest_start(captions, name), ""), base64.b64encode(image).decode()
        return {"name": name, "title": title, "caption": caption, "table": table, "image": encoded}

    parts, claims, pictures = results.parts, results.claims, results.folder / "figures"
    items = [
        item(name, _figure_title(name, results), image=(pictures / f"{name}.png").read_bytes())
        for name in results.figures
    ]
    items += [item(name, table.title, table=as_html(table)) for name, table in results.tables.items()]
    by_part = {
        part.heading: [own for start in part.order for own in items if own["name"].startswith(start)] for part in parts
    }
    # The first figure goes to the top of the page, with the result.
    lead = next((own for shown in by_part.values() for own in shown if own["image"]), None)
    verdicts = Counter(kind for kind in (HOLDS, FAILS, OPEN) for text in claims.sheet.verdict if text.startswith(kind))
    environment = Environment(loader=FileSystemLoader(templates), autoescape=True, undefined=StrictUndefined)
    page = environment.get_template("report.html").render(
        manifest=results,
        lead=lead,
        comparison=next((own for own in items if own["name"] == "comparison"), None),
        results=[result for part in parts for result in part.results()],
        failed=[run for part in parts for run in part.failed_runs()],
        asked={name: own for part in parts for name, own in part.settings.get("datasets", {}).items()},
        claims=item("claims", claims.title, table=as_html(claims)),
        headlines=claims.headlines,
        verdicts=verdicts,
        parts={title: [own for own in shown if own is not lead] for title, shown in by_part.items()},
        datasets=results.abouts(),
        devices=Counter(run["hardware"] for run in results.runs),
        minutes=sum(run["seconds"] for run in results.runs) / 60,
        graph=rule_graph_svg(results.rules["jobs"], results.rules["edges"]),
        settings=json.dumps(results.study, indent=2, ensure_ascii=False),
    )
    write_text(results.folder / "report.html", page + "\n")


def _figure_title(name: str, results: Results) -> str:
    titles = {start: title for part in results.parts for start, title in part.figure_titles.items()}
    start = _longest_start(titles, name)
    of_dataset = [f" on {about.title}" for about in results.abouts() if name == f"{start}_{about.dataset}"]
    return "".join([titles[start], *of_dataset])


def _longest_start(starts: Iterable[str], name: str) -> str:
    """A name may end in a dataset's, as examples_digits does."""
    return max((start for start in starts if name.startswith(start)), key=len, default="")


def write_record(folder: Path, target: Path) -> None:
    """Copies the results in `folder`, with only as much evidence as each part keeps."""
    whole = Results.read(folder)
    abridged = {key: value for part in whole.parts for key, value in part.abridged().model_dump().items()}
    contents = whole.contents | abridged | {"is_excerpt": True}
    record = Results(**whole.model_dump(exclude={"contents"}), contents=contents, folder=folder)
    dropped = set(whole.evidence_files()) - set(record.evidence_files())
    files = [name for name in whole.outputs if name not in dropped]
    readme = Template(bundled("record-readme.md.jinja").read_text(encoding="utf-8"), trim_blocks=True)
    credits = [credit for part in whole.parts for credit in part.credits()]
    with atomic(target) as partial:
        for name in files:
            copy_file(folder / name, partial / name)
        write_text(partial / "README.md", readme.render(study=whole.study, command=whole.command, credits=credits))
        record.write_manifest(partial, [*files, "README.md"])
        shutil.rmtree(target, ignore_errors=True)
