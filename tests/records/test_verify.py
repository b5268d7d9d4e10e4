"""The committed records, whole and tampered with."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from support.project import REPOSITORY

from everylabel.common.files import file_digest
from everylabel.studies.records.provenance import public_settings
from everylabel.studies.records.verify import verify_record
from everylabel.training.predictions import read_runs, write_runs

RECORDS = REPOSITORY / "results" / "reference"


@pytest.fixture
def record(tmp_path):
    return shutil.copytree(RECORDS / "tiny-imagenet", tmp_path / "record")


def differences_with_fresh_checksums(record):
    manifest = json.loads((record / "manifest.json").read_text())
    manifest["outputs"] = {name: file_digest(record / name) for name in manifest["outputs"] if (record / name).exists()}
    (record / "manifest.json").write_text(json.dumps(manifest))
    return "\n".join(verify_record(record).differences)


def replace_once(path, pattern, text):
    changed, count = re.subn(pattern, text, path.read_text(), count=1, flags=re.MULTILINE)
    assert count == 1
    path.write_text(changed)


@pytest.mark.parametrize("name", sorted(path.name for path in RECORDS.iterdir() if path.is_dir()))
def test_a_committed_record_is_accepted_and_names_no_path_of_a_machine(name):
    assert verify_record(RECORDS / name).differences == []
    assert not re.search(r'"(/|~|[A-Z]:\\)', (RECORDS / name / "manifest.json").read_text())


def test_the_records_stay_small():
    assert sum(path.stat().st_size for path in RECORDS.rglob("*") if path.is_file()) < 2.5e6 * len(
        list(RECORDS.iterdir())
    )


def test_the_command_names_a_changed_file_and_says_how_much_it_recomputed(record):
    (record / "figures" / "accuracy.pdf").write_text("")
    done = subprocess.run([sys.executable, "-m", "everylabel", "verify", record], capture_output=True, text=True)
    assert done.returncode == 1
    assert "figures/accuracy.pdf: its checksum" in done.stdout
    assert re.search(r"metrics of \d+ of \d+ runs", done.stdout)
    assert "Not detectable" in done.stdout


@pytest.mark.parametrize("name", ["tables/table2.csv", "tables/table5.tex", "tables/table3.md", "report.html"])
def test_a_changed_cell_is_refused(record, name):
    text = (record / name).read_text()
    start = text.find('<h3 id="table2">') + 1
    digit = re.compile(r"(?:px,|\n\| Random leaf \| |\nRandom leaf & |leaf</td><td>)\d+\.(\d)").search(text, start)
    (record / name).write_text(f"{text[: digit.start(1)]}{(int(digit[1]) + 2) % 10}{text[digit.end(1) :]}")
    assert differences_with_fresh_checksums(record).startswith(name)


def test_a_change_to_a_run_that_no_table_shows_is_refused(record):
    replace_once(record / "runs.csv", r"(,poisson,4\.0,0\.0,0,[\d.]+,)[\d.]+", r"\g<1>99.0")
    assert "top5 is 99.0" in differences_with_fresh_checksums(record)


def test_a_changed_run_whose_predictions_are_not_kept_is_refused(tmp_path):
    record = shutil.copytree(RECORDS / "birds100", tmp_path / "record")
    assert not list(record.glob("predictions/*/*/seed5"))
    replace_once(record / "runs.csv", r"(,poisson,4\.0,0\.0,5,[\d.]+,)[\d.]+", r"\g<1>12.0")
    assert "top5 is 12.0, but metrics/ has" in differences_with_fresh_checksums(record)


def test_a_removed_run_is_refused(record):
    replace_once(record / "runs.csv", r"^.*,chillax,.*\n", "")
    assert "is lacking" in differences_with_fresh_checksums(record)


def test_one_changed_prediction_is_refused(record):
    path = next(record.glob("predictions/*/chillax/seed0/*.npz"))
    runs = read_runs(path)
    runs[0].ranking[:3] = runs[0].ranking[:3, ::-1]
    write_runs(path, runs)
    assert "but the predictions give" in differences_with_fresh_checksums(record)


@pytest.mark.parametrize(
    "pattern",
    ["tables/table3.md", "figures/figure3.pdf", "predictions/*/hex/seed0/*", "metrics/*/hex/seed0/*", "runs.csv"],
)
def test_a_missing_file_is_refused(record, pattern):
    (path := next(record.glob(pattern))).unlink()
    assert f"{path.relative_to(record)}: missing" in differences_with_fresh_checksums(record)


def test_a_damaged_file_is_a_finding_not_a_crash(record):
    next(record.glob("data/*/hierarchy.json")).write_text("{}")
    assert "could not be checked" in differences_with_fresh_checksums(record)


def test_settings_lose_their_paths_and_links():
    given = {"path": "/home/me/birds", "url": "https://me:pw@example.org/key/a.tar?token=1", "files": ["~/x/a.csv"]}
    assert public_settings(given) == {"path": "birds", "url": "https://example.org/", "files": ["a.csv"]}
