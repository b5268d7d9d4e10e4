"""A record of the second release still verifies, by the wording of its own edition."""

import shutil
from pathlib import Path

from everylabel.studies.records.verify import verify_record

HERE = Path(__file__).parent


def test_its_record_verifies_and_a_change_to_its_opening_is_still_found(tmp_path):
    for source in (HERE / "first_release" / "record", HERE / "second_release"):
        shutil.copytree(source, tmp_path, dirs_exist_ok=True)
    assert verify_record(tmp_path).differences == []
    page = tmp_path / "report.html"
    page.write_text(page.read_text().replace("best mean in", "lead in"))
    assert "report.html: its opening is not as the runs give it." in verify_record(tmp_path).differences
