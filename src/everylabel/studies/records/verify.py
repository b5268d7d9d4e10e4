"""Checks that a record's files are whole, and that its numbers follow from one another."""

import base64
import html
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from everylabel.common.files import file_digest
from everylabel.studies.presentation.table import as_html, table_files
from everylabel.studies.records.figures_in_text import differing_figure
from everylabel.studies.records.manifest import FORMAT_VERSION, Manifest
from everylabel.studies.records.part import Check, Verification, differing_line
from everylabel.studies.records.results import Results

LIMITS = (
    "Not detectable: predictions or test labels that were replaced together with all that follows from them; a change "
    "to a prediction that alters no metric; the same change to runs.csv, metrics/ and the tables for a run whose "
    "predictions are not kept, or for a metric that they do not give; and what a figure shows. Nothing here proves "
    "that training made these predictions."
)


def verify_record(folder: Path) -> Verification:
    manifest, result = Manifest.read(folder), Verification()
    record = _Record(folder, manifest, manifest.results(folder))
    checks: list[Check] = [record.check_files, record.check_contents]
    checks += [check for part in record.results.parts for check in part.checks()]
    checks += [record.check_tables if manifest.version == FORMAT_VERSION else record.check_means, record.check_figures]
    for check in checks:
        try:
            check(result)
        except FileNotFoundError as error:
            result.differences.append(f"{Path(error.filename).relative_to(folder).as_posix()}: missing.")
        except Exception as error:  # a damaged file can fail in any way, and that is a finding
            subject = check.__name__.removeprefix("check_").replace("_", " ")
            result.differences.append(f"The {subject} could not be checked, since a file is damaged: {error!r}")
    result.differences = list(dict.fromkeys(result.differences))
    return result


@dataclass
class _Record:
    """The checks that all kinds of study share."""

    folder: Path
    manifest: Manifest
    results: Results

    def check_files(self, result: Verification) -> None:
        manifest = self.manifest
        for name, checksum in manifest.outputs.items():
            if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
                result.differences.append(f"manifest.json lists {name}, which is outside the record.")
            elif not (self.folder / name).is_file():
                result.differences.append(f"{name}: missing.")
            elif file_digest(self.folder / name) != checksum:
                result.differences.append(f"{name}: its checksum is not the manifest's.")
        result.done.append(f"Compared {len(manifest.outputs)} checksums.")
        # What must be there follows from what was run, not from the list of checksums.
        needed = ["report.html", *["README.md"] * manifest.contents.get("is_excerpt", False)]
        needed += manifest.project.get("files", ())
        needed += [f"figures/{name}.{suffix}" for name in manifest.figures for suffix in ("png", "pdf")]
        self._require_listed([*needed, *self.results.evidence_files()], result)

    def _require_listed(self, names: list[str], result: Verification) -> None:
        for name in (name for name in names if name not in self.manifest.outputs):
            result.differences.append(
                f"{name}: {'not in the manifest' if (self.folder / name).exists() else 'missing'}."
            )

    def check_contents(self, result: Verification) -> None:
        lacking = [name for kind in self.results.kinds for name in kind.lacking()]
        if len(lacking) > len(self.manifest.contents["not_run"]):
            result.differences.append(f"manifest.json: the study has {', '.join(lacking)}, which the results lack.")

    def check_tables(self, result: Verification) -> None:
        """Compares tables, verdicts and the report's opening word for word."""
        claims, page = self.results.claims, self._text("report.html")
        tables = {"claims": claims, **self.results.tables}
        for name, table in tables.items():
            for file, text in table_files(table, name).items():
                self._require_listed([f"tables/{file}"], result)
                result.differences += differing_line(self.folder, f"tables/{file}", text, "the runs give")
            if table.sections and as_html(table) not in page:  # a study that can judge no claim shows none
                result.differences.append(f"report.html: {name} is not as the runs give it.")
        opening = [text for headline in claims.headlines for text in (headline.title, *headline.paragraphs)]
        opening += [text for part in self.results.parts for own in part.results() for text in own]
        shown = html.unescape(page)
        if not all(text in shown for text in opening):
            result.differences.append("report.html: its opening is not as the runs give it.")
        result.done.append(f"Rebuilt {len(tables)} tables, and compared their CSV, Markdown and LaTeX, and the report.")

    def check_means(self, result: Verification) -> None:
        """Compares only the means, since an earlier release's words, intervals and verdicts need not be today's."""
        tables, sections = self.results.tables, re.split("<h[23]", self._text("report.html"))
        self._require_listed([f"tables/claims{ending}" for ending in (".csv", ".md", ".tex")], result)
        for name, table in tables.items():
            rebuilt = table_files(table, name)
            for file in (name + ending for ending in (".csv", ".md", ".tex")):
                self._require_listed([f"tables/{file}"], result)
                result.differences += differing_figure(f"tables/{file}", self._text(f"tables/{file}"), rebuilt[file])
            if all(differing_figure("report.html", section, as_html(table)) for section in sections):
                result.differences.append(f"report.html: it has no table with the means of {name}.")
        result.done.append(
            f"Rebuilt {len(tables)} tables, and compared the means in their CSV, Markdown and LaTeX, and the report. "
            "An earlier release made this record, so its words, intervals and verdicts were compared by checksum alone."
        )

    def check_figures(self, result: Verification) -> None:
        embedded = re.findall(
            r'<img data-figure="([\w.-]+)" src="data:image/png;base64,([^"]*)"', self._text("report.html")
        )
        for name, encoded in embedded:
            if (self.folder / "figures" / f"{name}.png").read_bytes() != base64.b64decode(encoded):
                result.differences.append(f"figures/{name}.png: not the figure in report.html.")

    def _text(self, name: str) -> str:
        return (self.folder / name).read_text(encoding="utf-8")
