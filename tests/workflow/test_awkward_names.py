"""Names that a spreadsheet, a browser or LaTeX would run, through a whole study."""

import pytest
from support.generated import COLOURS, write_table
from support.project import Project

from everylabel.studies.records.verify import verify_record

NAMES = ["<script>alert(1)</script>", "50%_&$x$", "=1+1"]


@pytest.mark.slow
def test_awkward_names_stay_text_and_the_manifest_holds_no_path(tmp_path):
    project = Project(tmp_path / "project")
    edges = [(NAMES[0], "a"), (NAMES[1], "a"), ("a", "root"), (NAMES[2], "root")]
    data = write_table(
        tmp_path / "data", features=True, edges=edges, colours=dict(zip(NAMES, COLOURS.values(), strict=True))
    )
    dataset = {"path": str(data), "title": " ".join(NAMES), "credit": NAMES[0], "show_images": True}
    study = {"datasets": {"mine": dataset}, "methods": ["refine"], "noise": {"relabel": 0.5}, "description": NAMES[0]}
    project.snakemake("record", "--configfile", project.write_study("awkward", **study, cache=str(tmp_path / "cache")))

    record = project.folder / "results" / "awkward" / "record"
    page = (record / "report.html").read_text()
    assert "<script" not in page
    assert "Measured on &lt;script&gt;alert(1)&lt;/script&gt; 50%_&amp;$x$ =1+1" in page
    assert 'data-figure="examples_mine"' in page
    assert r"50\%\_\&\$x\$" in (record / "tables" / "table2.tex").read_text()
    assert not [path for path in record.rglob("*") if path.is_file() and str(tmp_path).encode() in path.read_bytes()]
    assert verify_record(record).differences == []
