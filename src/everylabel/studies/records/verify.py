"""Checks that a record's files are whole, and that its numbers follow from one another."""

import base64
import csv
import html
import io
import re
from itertools import zip_longest
from pathlib import Path, PurePosixPath

from everylabel.common.files import file_digest
from everylabel.studies.presentation.table import as_html, table_files
from everylabel.studies.records.part import Check, Verification, differing_line
from everylabel.studies.records.results import FORMAT_VERSION, Results

LIMITS = (
    "Not detectable: predictions or test labels that were replaced together with all that follows from them; a change "
    "to a prediction that alters no metric; the same change to runs.csv, metrics/ and the tables for a run whose "
    "predictions are not kept, or for a metric that they do not give; and what a figure shows. Nothing here proves "
    "that training made these predictions."
)
_NUMBER = re.compile(r"[-−]?\d+(\.\d+)?(e[-+]?\d+)?")
# For each markup, what holds a row of a table, and what parts its cells.
_ROWS = {
    "md": (r"(?m)^\| (.*) \|$", r" \| "),
    "tex": (r"(?m)^(.*) \\\\$", r" & "),
    "html": (r"<tr>(.*?)</tr>", r"</t[dh]>"),
}


def verify_record(folder: Path) -> Verification:
    record, result = _Record.read(folder), Verification()
    checks: list[Check] = [record.check_files, record.check_contents]
    checks += [check for part in record.parts for check in part.checks()]
    checks += [record.check_tables if record.version == FORMAT_VERSION else record.check_means, record.check_figures]
    for check in checks:
        try:
            check(result)
        except FileNotFoundError as error:
            result.differs(f"{Path(error.filename).relative_to(folder).as_posix()}: missing.")
        except Exception as error:  # a damaged file can fail in any way, and that is a finding
            subject = check.__name__.removeprefix("check_").replace("_", " ")
            result.differs(f"The {subject} could not be checked, since a file is damaged: {error!r}")
    result.differences = list(dict.fromkeys(result.differences))
    return result


class _Record(Results):
    """Results with the checks that all kinds of study share."""

    def check_files(self, result: Verification) -> None:
        for name, checksum in self.outputs.items():
            if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
                result.differs(f"manifest.json lists {name}, which is outside the record.")
            elif not (self.folder / name).is_file():
                result.differs(f"{name}: missing.")
            elif file_digest(self.folder / name) != checksum:
                result.differs(f"{name}: its checksum is not the manifest's.")
        result.done.append(f"Compared {len(self.outputs)} checksums.")
        # What must be there follows from what was run, not from the list of checksums.
        pages = ["report.html", "README.md"] if self.contents.get("is_excerpt") else ["report.html"]
        figures = [f"figures/{name}.{suffix}" for name in self.figures for suffix in ("png", "pdf")]
        self._require_listed([*pages, *self.project.get("files", ()), *figures, *self.evidence_files()], result)

    def _require_listed(self, names: list[str], result: Verification) -> None:
        for name in (name for name in names if name not in self.outputs):
            result.differs(f"{name}: {'not in the manifest' if (self.folder / name).exists() else 'missing'}.")

    def check_contents(self, result: Verification) -> None:
        lacking = [name for kind in self.kinds for name in kind.lacking()]
        if len(lacking) > len(self.contents["not_run"]):
            result.differs(f"manifest.json: the study has {', '.join(lacking)}, which the results lack.")

    def check_tables(self, result: Verification) -> None:
        """Compares tables, verdicts and the report's opening word for word."""
        claims, page = self.claims, self._text("report.html")
        tables = {"claims": claims, **self.tables}
        for name, table in tables.items():
            for file, text in table_files(table, name).items():
                self._require_listed([f"tables/{file}"], result)
                result.differences += differing_line(self.folder, f"tables/{file}", text, "the runs give")
            if table.sections and as_html(table) not in page:  # a study that can judge no claim shows none
                result.differs(f"report.html: {name} is not as the runs give it.")
        opening = [text for headline in claims.headlines for text in (headline.title, *headline.paragraphs)]
        opening += [text for part in self.parts for own in part.results() for text in own]
        shown = html.unescape(page)
        if not all(text in shown for text in opening):
            result.differs("report.html: its opening is not as the runs give it.")
        result.done.append(f"Rebuilt {len(tables)} tables, and compared their CSV, Markdown and LaTeX, and the report.")

    def check_means(self, result: Verification) -> None:
        """Compares only the means, since an earlier release's words, intervals and verdicts need not be today's."""
        tables, sections = self.tables, re.split("<h[23]", self._text("report.html"))
        self._require_listed([f"tables/claims{ending}" for ending in (".csv", ".md", ".tex")], result)
        for name, table in tables.items():
            rebuilt = table_files(table, name)
            for file in (name + ending for ending in (".csv", ".md", ".tex")):
                self._require_listed([f"tables/{file}"], result)
                result.differences += _differing_mean(f"tables/{file}", self._text(f"tables/{file}"), rebuilt[file])
            if all(_differing_mean("report.html", section, as_html(table)) for section in sections):
                result.differs(f"report.html: it has no table with the means of {name}.")
        result.done.append(
            f"Rebuilt {len(tables)} tables, and compared the means in their CSV, Markdown and LaTeX, and the report. "
            "An earlier release made this record, so its words, intervals and verdicts were compared by checksum alone."
        )

    def check_figures(self, result: Verification) -> None:
        image = r'<img data-figure="([\w.-]+)" src="data:image/png;base64,([^"]*)"'
        for name, encoded in re.findall(image, self._text("report.html")):
            if (self.folder / "figures" / f"{name}.png").read_bytes() != base64.b64decode(encoded):
                result.differs(f"figures/{name}.png: not the figure in report.html.")

    def _text(self, name: str) -> str:
        return (self.folder / name).read_text(encoding="utf-8")


def _differing_mean(name: str, stored: str, rebuilt: str) -> list[str]:
    """The first mean in the file `name` that is not the rebuilt table's, if any. A cell's mean is its first number."""
    markup = name.rpartition(".")[2]
    if markup == "csv":
        pairs = _cells_of_shared_columns(stored, rebuilt)
    else:
        cells = _cells_with_numbers(stored, markup), _cells_with_numbers(rebuilt, markup)
        pairs = list(zip_longest(*cells, fillvalue=""))
    for found, wanted in pairs:
        if not _agree(found, wanted):
            return [f'{name}: it has "{found}", where the runs give "{wanted}".']
    return []


def _cells_with_numbers(text: str, markup: str) -> list[str]:
    """The cells that hold a number, except the first of each row, which names it."""
    row, separator = _ROWS[markup]
    cells = (cell for own in re.findall(row, text.replace("$-$", "−")) for cell in re.split(separator, own)[1:])
    return [cell for cell in cells if _NUMBER.search(cell)]


def _cells_of_shared_columns(stored: str, rebuilt: str) -> list[tuple[str, str]]:
    """Pairs of cells, except those of intervals and of the counts of runs behind them."""
    found, wanted = (list(csv.DictReader(io.StringIO(text))) for text in (stored, rebuilt))
    if len(found) != len(wanted):
        return [(f"{len(found)} rows", f"{len(wanted)} rows")]
    return [
        (one[column], other[column])
        for one, other in zip(found, wanted, strict=True)
        for column in one
        if column in other and not column.endswith("ci95") and column != "runs"
    ]


def _agree(found: str, wanted: str) -> bool:
    """Whether two cells agree to the digits that `found` shows. Cells that both lack a number agree."""
    one, other = _NUMBER.search(found), _NUMBER.search(wanted)
    if not (one and other):
        return not (one or other)
    decimals = len(one[1] or ".") - 1
    gap = abs(float(one[0].replace("−", "-")) - float(other[0].replace("−", "-")))
    return gap <= 0.501 * 10**-decimals
