"""No GPU hour is spent twice: what a dry run plans once a tiny study has been fine-tuned."""

import re

import pandas as pd
import pytest
from support.generated import TINY_BACKBONE, write_table
from support.project import Project

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kept networks")]

RUN = ("results/tiny/runs.csv", "--configfile", "tiny.yaml")
STUDY = {
    "datasets": {"pets": {"path": "pets"}},
    "methods": ["leaves_only", "random_leaf"],
    "noise": {},
    "training": {"regime": "finetune", "backbone": TINY_BACKBONE, "weights": "scratch", "image_size": 32},
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    write_table(project.folder / "pets")
    project.write_study("tiny", **STUDY)
    project.output = project.snakemake(*RUN)
    return project


def test_the_two_baselines_share_a_network_on_precise_labels(project):
    assert len(re.findall("Epoch 10 of 10", project.output)) == 1
    assert len({path.resolve() for path in project.folder.glob("results/tiny/networks/*/*/*/*.safetensors")}) == 1
    assert pd.read_csv(project.folder / RUN[0]).method.tolist() == STUDY["methods"]


def test_a_change_to_the_evaluation_plans_no_training(project):
    unused = dict.fromkeys(["hierarchy/graph", "training/finetune"], "def unused():\n    return 1")
    for module, added in (unused | dict.fromkeys(["metrics/specificity", "training/predictions"], "print()")).items():
        with (project.folder / "src" / "everylabel" / f"{module}.py").open("a") as source:
            source.write(f"\n{added}\n")
    methods = [*STUDY["methods"], {"use": "leaves_only", "decision": "crm"}]
    project.write_study("tiny", **STUDY | {"methods": methods, "keep_probabilities": True})
    jobs = project.planned_jobs(*RUN)
    assert (jobs["predict"], jobs.get("finetune")) == (3, None)
