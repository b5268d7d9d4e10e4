"""A record of the second release still verifies, by its numbers and checksums."""

import shutil
from pathlib import Path

import pytest

from everylabel.studies.records.verify import verify_record

HERE = Path(__file__).parent


@pytest.fixture
def record(tmp_path):
    for source in (HERE / "first_release" / "record", HERE / "second_release"):
        shutil.copytree(source, tmp_path, dirs_exist_ok=True)
    return tmp_path


def test_its_record_verifies_and_says_what_only_checksums_cover(record):
    result = verify_record(record)
    assert result.differences == []
    assert "words, intervals and verdicts were compared by checksum alone" in result.done[-1]


@pytest.mark.parametrize("name", ["tables/table2.csv", "tables/table2.md", "tables/table2.tex", "report.html"])
def test_a_changed_mean_is_found_without_its_checksum(record, name):
    (record / name).write_text((record / name).read_text().replace("100.0", "99.9"))
    assert [text for text in verify_record(record).differences if text.startswith(f"{name}: it has")]
