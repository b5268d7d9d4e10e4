"""Writes a table as CSV, Markdown, LaTeX and HTML. In all of them, text stays text."""

import html
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from everylabel.common.files import write_text
from everylabel.common.spreadsheet import frame_text
from everylabel.studies.presentation.table import Cell, Panel, Section, Table

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after \\ these would be its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': "''", "–": "--", "−": "$-$"}
    | {
        "±": r"$\pm$",
        "†": r"$^\dagger$",
        "‡": r"$^\ddagger$",
        "§": r"$^\S$",
        "¶": r"$^\P$",
        "×": r"$\times$",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
    }
    | {"α": r"$\alpha$", "β": r"$\beta$", "γ": r"$\gamma$", "μ": r"$\mu$", "σ": r"$\sigma$", "τ": r"$\tau$"}
    | {"λ": r"$\lambda$", "ε": r"$\varepsilon$", "δ": r"$\delta$", "κ": r"$\kappa$", "Δ": r"$\Delta$"}
)
# How a best cell and a link to another table are written. LaTeX tables stand alone, and have no links.
_MARKDOWN = "**{}**", " [See the table.]({}.md)"
_HTML = "<b>{}</b>", ' <a href="#{}">See the table.</a>'


def table_files(table: Table) -> dict[str, str]:
    """The text of each file, by suffix."""
    return {".csv": frame_text(table.sheet), ".md": as_markdown(table), ".tex": as_latex(table)}


def write_table(table: Table, folder: Path, name: str) -> None:
    for suffix, text in table_files(table).items():
        write_text(folder / (name + suffix), text)


def as_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*\[\]<>|&$~]|\b_|_\b)", r"\\\1", " ".join(text.split()))

    blocks = [f"## {escape(table.title)}"]
    for section in table.sections:
        blocks.append(escape(section.caption))
        for panel in section.panels:
            rule = [":--", *[":--" if table.is_prose else "--:"] * (len(panel.header) - 1)]
            rows = [[*map(escape, panel.header)], rule, *(_marked(row, escape, *_MARKDOWN) for row in panel.rows)]
            blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return "\n\n".join([*blocks, *map(escape, table.notes)]) + "\n"


def as_latex(table: Table) -> str:
    """A float per section. The document needs the packages booktabs and graphicx."""
    return "% Needs \\usepackage{booktabs,graphicx}\n" + "".join(_latex_float(table, own) for own in table.sections)


def _latex_float(table: Table, section: Section) -> str:
    def escape(text: str) -> str:
        return text.translate(_LATEX)

    def lines(panel: Panel) -> str:
        rows = [[*map(escape, panel.header)], *(_marked(row, escape, r"\textbf{{{}}}") for row in panel.rows)]
        header, *body = (" & ".join(row) + " \\\\\n" for row in rows)
        return f"{header}\\midrule\n{''.join(body)}"

    width = max(len(panel.header) for panel in section.panels)
    columns = rf"p{{{1.2 / width:.2f}\linewidth}}" * width if table.is_prose else "l" + "r" * (width - 1)
    notes = table.notes if section is table.sections[-1] or not table.is_prose else []
    panels = "\\midrule\n".join(map(lines, section.panels))
    return (
        f"\\begin{{table}}\n\\centering\\small\n\\caption{{{escape(table.title)}. {escape(section.caption)}}}\n"
        "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n"
        f"\\begin{{tabular}}{{{columns}}}\n\\toprule\n{panels}\\bottomrule\n\\end{{tabular}}}}\n"
        f"\\par\\smallskip\\raggedright\\footnotesize {' '.join(map(escape, notes))}\n\\end{{table}}\n"
    )


def as_html(table: Table) -> str:
    """A fragment, without the title."""
    parts, opening = [], '<table class="prose">' if table.is_prose else "<table>"
    for section in table.sections:
        parts.append(f'<p class="source">{html.escape(section.caption)}</p>\n<div class="scroll">{opening}')
        for panel in section.panels:
            header = "".join(f'<th scope="col">{html.escape(name)}</th>' for name in panel.header)
            rows = (_marked(row, html.escape, *_HTML) for row in panel.rows)
            body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>\n" for row in rows)
            parts.append(f"<tbody><tr>{header}</tr>\n{body}</tbody>")
        parts.append("</table></div>")
    return "\n".join([*parts, *(f'<p class="note">{html.escape(note)}</p>' for note in table.notes)])


def _marked(row: list[Cell], escape: Callable[[str], str], bold: str, link: str = "") -> list[str]:
    def marked(cell: Cell) -> str:
        text = bold.format(escape(cell.text)) if cell.is_best else escape(cell.text)
        return text + link.format(quote(cell.see)) if cell.see else text

    return [marked(cell) for cell in row]
