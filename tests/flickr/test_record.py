import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from everylabel.common.spreadsheet import write_csv
from everylabel.studies.flickr.figure import flickr_figure
from everylabel.studies.flickr.part import FlickrPart
from everylabel.studies.flickr.readers import Malformed, Record
from everylabel.studies.flickr.results import Depths
from everylabel.studies.flickr.settings import FlickrSettings
from everylabel.studies.flickr.tally import GROUPS, Tally
from everylabel.studies.presentation.table import as_markdown
from everylabel.studies.records.part import Verification

DRAWS = {
    "poisson": lambda rng, count: 3 + rng.poisson(3, count),
    "geometric": lambda rng, count: 3 + rng.geometric(0.5, count),
    "two peaks": lambda rng, count: rng.choice([4, 5, 9], count, p=[0.7, 0.1, 0.2]),
}


def part_in(folder):
    return FlickrPart(folder=folder, study={"flickr": {"resamples": 100, "seed": 0}})


def check_flickr(folder):
    result = Verification()
    for check in part_in(folder).checks():
        check(result)
    return result.differences, *result.done


@pytest.fixture
def record(finder, tmp_path):
    """Writes a record whose fields follow the named distributions."""

    def write(*laws, source="invented"):
        tally, rng = Tally(finder), np.random.default_rng(0)
        tally.add_file("a.csv", [Record("Secretname heron", taken="2019-05-01"), Malformed(7, "not valid JSON")])
        for field, law in enumerate(laws):
            tally.images[field] = [np.bincount(DRAWS[law](rng, 20).clip(0, 18), minlength=19) for _ in range(GROUPS)]
            tally.records = tally.with_field[field] = tally.with_text[field] = 20 * GROUPS
        tally.write(FlickrSettings(source=source), tmp_path / "flickr")
        write_csv(tmp_path / "flickr" / "fits.csv", Depths(tmp_path / "flickr").fit_fields(100, 0))
        return tmp_path

    return write


@pytest.mark.parametrize(
    ("laws", "verdicts"),
    [
        (["poisson", "geometric", "geometric"], ["holds"] * 3),
        (["geometric", "poisson", "two peaks"], ["does not hold"] * 3),  # for the last, the geometric is better but bad
        ([], ["inconclusive"] * 3),
    ],
)
def test_verdicts_follow_the_data(record, laws, verdicts):
    (findings,) = part_in(record(*laws, source="yfcc100m")).findings()
    assert [own.verdict + own.scope for own in findings.judgements] == [f"{own} on proxy data" for own in verdicts]


@pytest.mark.parametrize(
    ("name", "column", "change", "message"),
    [
        ("fits", "level", 0.001, "fits.csv, line 5: level is"),
        ("fits", "lead_high", 0.001, "fits.csv, line 5: lead_high is"),
        ("histograms", "images", 1, "title, paper: not the sum"),
        ("counts", "with_noun", -1, "counts.csv has 3999"),
        ("groups", "depth_9", 5, "fits.csv, line 2"),
    ],
)
def test_the_check_finds_one_changed_figure(record, name, column, change, message):
    folder = record("poisson")
    assert check_flickr(folder) == (
        [],
        "Summed 24 Flickr histograms and made 12 fits again, with their bootstrap intervals.",
    )
    frame = pd.read_csv(folder / "flickr" / f"{name}.csv")
    frame.loc[3, column] += change
    write_csv(folder / "flickr" / f"{name}.csv", frame)
    assert message in " ".join(check_flickr(folder)[0])


@pytest.mark.parametrize("laws", [[], ["poisson"]])
def test_results_name_their_source_and_hold_no_text_even_with_fields_absent(record, laws):
    folder = record(*laws)
    assert check_flickr(folder)[0] == []
    for table in part_in(folder).tables().values():
        assert all(part in as_markdown(table) for part in ("is invented", "2019-05-01", "Malformed rows, left out: 1"))
        assert (table.sheet.data == "invented").all()
    figure = flickr_figure(Depths(folder / "flickr"))
    assert "Invented" in figure.get_suptitle()
    depths, shares = figure.axes[0].collections[0].get_paths()[0].vertices.T
    assert abs(np.trapezoid(shares, depths)) == pytest.approx(100)  # the area of the histogram's outline
    assert "not in the source" in figure.axes[2].get_title()
    assert (folder / "flickr" / "malformed.csv").read_text() == "file,line,problem\na.csv,7,not valid JSON\n"
    assert not any("secretname" in path.read_text().lower() for path in (folder / "flickr").iterdir())


def test_a_record_is_checked_without_the_heavy_libraries():
    code = "import sys, everylabel.studies.flickr.part; print({'nltk', 'matplotlib', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_few_wrong_clocks_do_not_date_the_records(finder, tmp_path):
    tally = Tally(finder)
    tally.add_file("a.csv", [Record("heron", taken=day) for day in ["1864-01-01", *["2019-05-01"] * 50, "4501-01-01"]])
    tally.write(FlickrSettings(source="invented"), tmp_path)
    caption = Depths(tmp_path).origin.caption
    assert "2019-05-01" in caption and "1864" not in caption and "4501" not in caption
