import shutil
from types import SimpleNamespace

import pytest
from support.project import REPOSITORY, Project
from support.studies import read_study

from everylabel.common.files import write_json
from everylabel.studies.plan import Plan
from everylabel.studies.variants import STEPS, Preflight
from everylabel.studies.workload import Workload


@pytest.fixture
def preflight(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EVERYLABEL_DATA", raising=False)
    return Preflight(read_study(REPOSITORY / "config" / "paper.yaml"), "today")


def test_the_trial_runs_each_method_once_with_the_studys_own_network_and_rates(preflight):
    trial = Workload(Plan(preflight.trial))
    assert [trial.runs(name) for name in ("nabirds", "ilsvrc2012", "inat2018")] == [3, 4, 1]
    for name, source in preflight.plan.datasets.items():
        expected = source.training.model_dump()
        expected["finetune"]["max_steps"] = STEPS
        assert trial.datasets[name].training.model_dump() == expected


@pytest.mark.parametrize(("gigabytes", "lacking"), [(300, "cache"), (450, "results"), (500, None)])
def test_the_disk_must_hold_the_whole_study(preflight, monkeypatch, gigabytes, lacking):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=gigabytes * 1e9))
    assert [reason.split()[3] for reason in preflight.lack_of_space()] == [f"{lacking}/"] * bool(lacking)


def test_findings_give_the_measured_rate_and_name_what_would_spoil_the_study(preflight, tmp_path):
    run = {"dataset": "nabirds", "method": "chillax", "samples": 2220, "seconds": 16, "hardware": "Some card"}
    write_json(tmp_path / "metrics.json", {"runs": [run | {"failure": "diverged"}]})
    lines, faults = preflight.findings([tmp_path / "metrics.json"], [])
    # 100 batches of 32 in 16 s; 456 networks of 80 epochs of 23,929 images.
    assert "on Some card, at 200 images a second. At that rate, the study's runs take 1,212.4 hours" in lines[0]
    assert faults[0].startswith("chillax diverged on nabirds")
    assert any("ILSVRC2012 was not found" in fault for fault in faults)


def test_priced_strategies_are_tried_too(tmp_path):
    project = Project(tmp_path)
    study = project.write_study("asking", priced={"datasets": ["digits"], "strategies": ["all_coarse", "coverage"]})
    assert project.planned_jobs("preflight", "--configfile", study)["priced_questions"] == 2
