"""What the first release stored still opens, and its record still verifies."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from everylabel.budget.delivery import read_runs
from everylabel.budget.votes import read_votes, take_slice
from everylabel.features.image_set import ImageSet
from everylabel.metrics.soft import soft_metrics
from everylabel.studies.records.results import Results
from everylabel.studies.records.verify import verify_record

SAMPLE = Path(__file__).with_name("first_release")


@pytest.fixture
def record(tmp_path):
    return shutil.copytree(SAMPLE / "record", tmp_path / "record")


def differences(record):
    return "\n".join(verify_record(record).differences)


def test_its_record_verifies_unchanged():
    result = verify_record(SAMPLE / "record")
    assert result.differences == []
    assert "12 of 12 runs" in result.done[1]
    assert Results.read(SAMPLE / "record").version == 1


def test_its_labels_votes_and_image_lists_open():
    votes, folds = read_votes(SAMPLE / "rest" / "votes.npz")
    run = read_runs(SAMPLE / "rest" / "labels.npz")[0]
    found = soft_metrics(votes.counts[take_slice(folds, 1).pool] / 5, run.arrays["probabilities"])
    listed = pd.read_csv(SAMPLE / "record" / "budget_runs.csv").query("strategy == 'smoothing'").iloc[0]
    assert found["kl"] == pytest.approx(listed.label_kl, abs=1e-6)
    assert ImageSet.read(SAMPLE / "rest" / "test_images.json").feature_rows == list(range(3, 48, 4))


@pytest.mark.parametrize(
    ("kept", "lacking"),
    [
        ("strategy != 'many_roughly'", "many_roughly budget 0.5 slice 1 seed 0"),
        ("budget != 2", "smoothing budget 2 slice 1 seed 0"),
        ("slice == 1", "all_votes slice 2 seed 0"),
        ("seed == 0", "smoothing budget 0.5 slice 1 seed 1"),
    ],
)
def test_a_part_of_the_budget_grid_cannot_be_left_out(record, kept, lacking):
    pd.read_csv(record / "budget_runs.csv").query(kept).to_csv(record / "budget_runs.csv", index=False)
    assert f"the run bugs {lacking} is lacking." in differences(record)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda contents: contents["datasets"]["pets"]["methods"].pop(), "but metrics/ gives"),
        (lambda contents: contents["budget_datasets"].clear(), "the study has bugs, which the results lack"),
    ],
)
def test_nor_can_the_manifest_disown_a_part_of_its_study(record, change, message):
    manifest = json.loads((record / "manifest.json").read_text())
    change(manifest["contents"])
    (record / "manifest.json").write_text(json.dumps(manifest))
    assert message in differences(record)
