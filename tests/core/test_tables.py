import csv
import io
import shutil
import subprocess
from dataclasses import replace

import pandas as pd
import pytest
from support.project import REPOSITORY
from support.studies import read_study

from everylabel import InputError
from everylabel.studies.imprecise.dataset_runs import by_dataset
from everylabel.studies.imprecise.paper_tables import settings_table
from everylabel.studies.imprecise.runs import COLUMNS
from everylabel.studies.imprecise.tables import table_of_runs
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import (
    Cell,
    Panel,
    Section,
    Table,
    as_html,
    as_latex,
    as_markdown,
    as_tabular,
    table_files,
)

ABOUT = About("nabirds", "nabirds", "Invented runs", "", "finetune", "a backbone", "no images", [], False)
AWKWARD = ["<script>alert(1)</script>", "50%_&", "=1+1", r"[a] \input{x} $^#~|", "*b*"]


def runs(*rows):
    """Each row: method, noise, level, and top-1 by seed."""
    cells = [
        ("nabirds", method, noise, level, 0.0, seed, top1, 90, None if top1 == 100 else 2, 5, int(top1 > 1))
        for method, noise, level, by_seed in rows
        for seed, top1 in enumerate(by_seed)
    ]
    return pd.DataFrame(cells, columns=COLUMNS).astype({"lca_depth": float})


def table_of(name, rows, abouts):
    return table_of_runs(name, by_dataset(rows, abouts))


def test_a_description_is_read_back_unless_a_later_release_wrote_it(tmp_path):
    ABOUT.write(path := tmp_path / "about.json")
    assert About.read(path) == ABOUT
    path.write_text(path.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(InputError, match="format version 2"):
        About.read(path)


def test_a_cell_has_the_mean_and_sample_deviation_and_the_best_is_bold():
    measured = runs(("leaves_only", "poisson", 1, [20, 22, 24]), ("chillax", "poisson", 1, [40, 40, 43]))
    text = as_markdown(table_of("table2", measured, [ABOUT]))
    assert "| Leaves only | 22.0 ± 2.0 |\n| CHILLAX | **41.0 ± 1.7** |" in text
    assert "regime finetune, training all of a backbone" in text
    assert "published" not in text


def test_the_csv_file_holds_numbers():
    measured = runs(("hex", "relabel", 0.95, [50, 53]), ("leaves_only", "relabel", 0.95, [1, 9]))
    sheet = pd.read_csv(io.StringIO(table_files(table_of("table5", measured, [ABOUT]), "five")["five.csv"]))
    figures = sheet.set_index(["method", "figures"])[["relabel 0.95", "relabel 0.95 std", "relabel 0.95 top5"]]
    assert figures.loc["hex", "measured"].tolist() == pytest.approx([51.5, 3 / 2**0.5, 90], abs=1e-4)
    assert figures.loc["hex", "published on ILSVRC2012"].dropna().tolist() == [52.4, 77.2]
    assert sheet.marks.dropna().tolist() == ["† relabel 0.95"]


def test_a_dataset_that_a_table_does_not_show_adds_no_note_to_it():
    """A table's job gets only its own runs, and the report and `verify` get all."""
    shown = runs(("hex", "relabel", 0.95, [50]))
    other = runs(("hex", "relabel", 0.95, [50, 53])).assign(dataset="other")
    assert table_of("table5", pd.concat([shown, other]), [ABOUT]).notes == table_of("table5", shown, [ABOUT]).notes


def test_table1_has_the_papers_settings():
    text = as_markdown(settings_table(read_study(REPOSITORY / "config" / "paper.yaml").resolved()["datasets"]))
    rows = ["Setting | NABirds | ILSVRC2012", "Greatest learning rate | 0.003 | 0.2", "Random crop (px) | 448 | 224"]
    assert all(f"| {row} |" in text for row in rows)


def test_backbones_stand_side_by_side():
    weak = runs(("chillax", "poisson", 1, [40, 42]), ("hex", "poisson", 1, [45, 45]))
    strong = runs(("chillax", "poisson", 1, [70, 72])).assign(dataset="strong")
    first = replace(ABOUT, shared_data="Birds")
    table = table_of(
        "backbones", pd.concat([weak, strong]), [first, replace(first, dataset="strong", backbone="another")]
    )
    assert "| Poisson, λ = 1 | a backbone, finetune | another, finetune |" in as_markdown(table)
    assert "| HEX | **45.0** | not run |\n| CHILLAX | 41.0 ± 1.4 | **71.0 ± 1.4** |" in as_markdown(table)


def test_columns_that_differ_in_more_than_the_backbone_are_told_apart():
    short, first = runs(("chillax", "poisson", 1, [40])), replace(ABOUT, shared_data="Birds")
    table = table_of(
        "backbones", pd.concat([short, short.assign(dataset="long")]), [first, replace(first, dataset="long")]
    )
    assert table.sections[0].panels[0].header[2] == "long: a backbone, finetune"


def test_published_values_are_marked_and_subtracted_only_on_the_papers_data():
    measured, about = runs(("chillax", "poisson", 1, [40, 41])), replace(ABOUT, shows_published=True)
    text = as_markdown(table_of("table2", measured, [about]))
    assert "| CHILLAX, published on NABirds | 42.9 ± 0.4 |\n| CHILLAX, measured − published | −2.4 |" in text
    assert "measured − published" not in as_markdown(table_of("table2", measured, [replace(about, source="")]))


def test_table5_has_top5_and_the_published_rows_with_their_gaps():
    text = as_markdown(table_of("table5", runs(("hex", "relabel", 0.95, [50]), ("hex", "none", 0, [60])), [ABOUT]))
    assert "| HEX | **50.0 (90.0)** | **60.0 (90.0)** |" in text
    assert "| HEX, published on ILSVRC2012 | 52.4 (77.2) | 62.6 (84.3) |" in text
    assert "| Leaves only, published on ILSVRC2012 | – | – |" in text


def test_a_run_without_samples_or_without_mistakes_is_explained_not_nan():
    measured = runs(("leaves_only", "poisson", 1, [1, 9]), ("marginal", "poisson", 1, [100, 100]))
    accuracy, mistakes = (table_files(table_of(name, measured, [ABOUT]), "") for name in ("table2", "table3"))
    assert "5.0 ± 5.7 †" in accuracy[".md"]
    assert "left no sample" in accuracy[".md"]
    assert "| Marginal ‡ | – |" in mistakes[".md"]
    assert not any("nan" in text.lower() for text in [*accuracy.values(), *mistakes.values()])


@pytest.fixture
def awkward_table():
    panel = Panel(AWKWARD, [[Cell(name, is_best=column == 1) for column in range(5)] for name in AWKWARD])
    return Table(AWKWARD[1], [Section(" ".join(AWKWARD), [panel])], pd.DataFrame({"class": AWKWARD}), AWKWARD)


def test_names_stay_text_in_html_markdown_and_csv(awkward_table):
    assert "<script" not in as_html(awkward_table)
    assert "<td>&lt;script&gt;alert(1)&lt;/script&gt;</td>" in as_html(awkward_table)
    assert r"| \<script\>alert(1)\</script\> |" in as_markdown(awkward_table)
    cells = [row[0] for row in csv.reader(io.StringIO(table_files(awkward_table, "")[".csv"]))]
    assert cells[1:4] == ["<script>alert(1)</script>", "50%_&", "'=1+1"]


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_latex_compiles_and_shows_names_as_they_are(awkward_table, tmp_path):
    measured = runs(("leaves_only", "poisson", 1, [1, 9]), ("marginal", "poisson", 1, [50, 60]))
    tables = [awkward_table, table_of("table2", measured, [replace(ABOUT, shows_published=True)])]
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    body = [as_latex(tables[0], "awkward"), as_latex(tables[1], "table_2"), as_tabular(tables[0]), r"\ref{tab:table_2}"]
    (tmp_path / "tables.tex").write_text("\n".join([preamble, *body, r"\end{document}"]))
    subprocess.run(["pdflatex", "-halt-on-error", "tables.tex"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
    shown = subprocess.run(["pdftotext", "tables.pdf", "-"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert all(text in shown for text in ["<script>alert(1)</script>", "=1+1", "50%", r"\input{x}", "55.0"])
    assert r"\newlabel{tab:table_2}{{2}" in (tmp_path / "tables.aux").read_text()
