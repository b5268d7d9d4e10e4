"""Fine-tuning through the rules: downloads, pre-training, missing data, and finished runs."""

import hashlib
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from support.generated import TINY_BACKBONE, write_awkward_images, write_table, write_weights
from support.project import Project

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("finetune study")]
RUN = ("--configfile", "tiny.yaml")


def study(epochs, checksum):
    training = {"regime": "finetune", "backbone": TINY_BACKBONE, "image_size": 32, "finetune": {"batch_size": 6}}
    return {
        "methods": ["refine"],
        "noise": {"relabel": [0.2], "none": False},
        "training": training | {"weights": "inat2018", "finetune": {"epochs": epochs, "batch_size": 6}},
        "datasets": {"pets": {"path": "pets"}, "nabirds": {}},
        "pretraining": {
            "checksum": checksum,
            "url": "http://127.0.0.1:1/unused.tar",
            "training": training | {"weights": "start.safetensors", "crop_size": 32},
        },
    }


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project, served = Project(tmp_path_factory.mktemp("project")), tmp_path_factory.mktemp("served")
    write_table(project.folder / "pets")
    write_weights(project.folder / "start.safetensors")
    species = ["Aves/1", "Aves/2", "Fungi/3"]
    write_awkward_images([served / "train_val2018" / name / f"{number}.jpg" for name in species for number in range(2)])
    with tarfile.open(served / "inat.tar", "w") as archive:
        archive.add(served / "train_val2018", "train_val2018")
    project.study = partial(study, checksum="md5:" + hashlib.md5((served / "inat.tar").read_bytes()).hexdigest())
    project.write_study("tiny", **project.study(8))

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        link = f"http://127.0.0.1:{server.server_port}/inat.tar?token=my-secret"
        project.output = project.snakemake("fetch", *RUN, env={"EVERYLABEL_INAT2018_URL": link})
        server.shutdown()
    project.output += project.snakemake(*RUN)
    return project


def test_after_fetch_the_study_runs_as_far_as_its_data_goes(project):
    runs = pd.read_csv(project.folder / "results" / "tiny" / "runs.csv")
    assert (runs.dataset.tolist(), runs.samples.tolist()) == (["pets"], [18])
    assert "from iNaturalist 2018 weights" in (project.folder / "results/tiny/tables/table2.md").read_text()
    assert "Not run: NABirds was not found" in project.output


def test_a_personal_link_is_kept_nowhere(project):
    assert "my-secret" not in project.output
    assert [path for path in project.folder.rglob("*") if path.is_file() and b"my-secret" in path.read_bytes()] == []


def test_a_finished_run_keeps_its_result_and_only_a_change_trains_it_again(project):
    store = project.folder / "results" / "_runs"
    assert sorted(path.suffix for path in store.iterdir()) == [".npz", ".safetensors", ".safetensors"]
    shutil.rmtree(project.folder / "results" / "tiny" / "predictions")
    output = project.snakemake(*RUN, "--forcerun", "pretrain")
    assert "finished already" in output
    assert "Epoch" not in output
    project.write_study("tiny", **project.study(2))
    assert "Epoch 2 of 2" in project.snakemake(*RUN)
