"""A table, and how it is written as CSV, Markdown, LaTeX and HTML. In all of them, text stays text."""

import html
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from everylabel.common.files import write_text
from everylabel.common.spreadsheet import frame_text
from everylabel.studies.presentation import TABLE_ENDINGS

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


@dataclass(frozen=True)
class Cell:
    text: str
    is_best: bool = False
    see: str = ""  # the file stem of another table, to which the cell links
    numbers: Mapping[str, float] = field(default_factory=dict)  # for the CSV file, by what ends their column's name


@dataclass(frozen=True)
class Panel:
    """A header, and rows that each start with their name."""

    header: list[str]
    rows: list[list[Cell]]

    @classmethod
    def of_columns(cls, header: list[str], columns: Sequence[Sequence[Cell]]) -> "Panel":
        return cls(header, [list(row) for row in zip(*columns, strict=True)])


@dataclass(frozen=True)
class Section:
    """Panels that stand one below the other, under a caption that says what produced them."""

    caption: str
    panels: list[Panel]


@dataclass(frozen=True)
class Table:
    title: str
    sections: list[Section]
    sheet: pd.DataFrame  # the same figures as one rectangle, for the CSV file
    notes: list[str] = field(default_factory=list)
    is_prose: bool = False  # its cells are sentences, which wrap


def figure_cell(mean: float, spread: float, decimals: int) -> Cell:
    """A mean ± its deviation or half its interval. Either may be NaN."""
    shown = [f"{value:z.{decimals}f}" for value in (mean, spread) if pd.notna(value)]
    return Cell(" ± ".join(shown) or "–", numbers={"": mean, " std": spread})


def with_best_marked(cells: Sequence[Cell], *, more_is_better: bool = True) -> list[Cell]:
    """All cells that show the same mean as the best one are marked, so bold never hangs on a digit that is cut off."""
    means = pd.Series([cell.numbers.get("") for cell in cells], dtype=float).dropna()
    if means.empty:
        return list(cells)
    best = cells[int(means.idxmax() if more_is_better else means.idxmin())].text.split()[0]
    return [replace(cell, is_best=cell.text.split()[0] == best) for cell in cells]


def numbers_of(cells: Mapping[str, Cell]) -> dict[str, float]:
    """A part of a row of the CSV file, from cells by the name of their column."""
    return {name + end: round(value, 4) for name, cell in cells.items() for end, value in cell.numbers.items()}


def table_files(table: Table, name: str) -> dict[str, str]:
    """The text of each file, by its name."""
    texts = frame_text(table.sheet), as_markdown(table), as_latex(table, name), as_tabular(table)
    return {name + ending: text for ending, text in zip(TABLE_ENDINGS, texts, strict=True)}


def write_table(table: Table, folder: Path, name: str) -> None:
    for file, text in table_files(table, name).items():
        write_text(folder / file, text)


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


def as_latex(table: Table, name: str) -> str:
    """A float per section, labelled tab:<name>, tab:<name>-2 and so on. It needs booktabs and graphicx."""
    floats = []
    for number, section in enumerate(table.sections, 1):
        label = f"tab:{name}-{number}" if number > 1 else f"tab:{name}"
        notes = table.notes if section is table.sections[-1] or not table.is_prose else []
        floats.append(
            "\\begin{table}\n\\centering\\small\n"
            f"\\caption{{{_latex_text(table.title)}. {_latex_text(section.caption)}}}\\label{{{label}}}\n"
            "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n"
            f"{_tabular(table, section)}}}\n"
            f"\\par\\smallskip\\raggedright\\footnotesize {' '.join(map(_latex_text, notes))}\n\\end{{table}}\n"
        )
    return "% Needs \\usepackage{booktabs,graphicx}\n" + "".join(floats)


def as_tabular(table: Table) -> str:
    """A bare tabular per section, for a float of the user's own. Its caption and the notes stand in comments."""
    blocks = [f"% {' '.join(section.caption.split())}\n{_tabular(table, section)}\n" for section in table.sections]
    notes = "".join(f"% {' '.join(note.split())}\n" for note in table.notes)
    return "% Needs \\usepackage{booktabs}\n" + notes + "\n".join(blocks)


def _tabular(table: Table, section: Section) -> str:
    def lines(panel: Panel) -> str:
        rows = [[*map(_latex_text, panel.header)], *(_marked(row, _latex_text, r"\textbf{{{}}}") for row in panel.rows)]
        header, *body = (" & ".join(row) + " \\\\\n" for row in rows)
        return f"{header}\\midrule\n{''.join(body)}"

    width = max(len(panel.header) for panel in section.panels)
    columns = rf"p{{{1.2 / width:.2f}\linewidth}}" * width if table.is_prose else "l" + "r" * (width - 1)
    panels = "\\midrule\n".join(map(lines, section.panels))
    return f"\\begin{{tabular}}{{{columns}}}\n\\toprule\n{panels}\\bottomrule\n\\end{{tabular}}"


def _latex_text(text: str) -> str:
    return text.translate(_LATEX)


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
