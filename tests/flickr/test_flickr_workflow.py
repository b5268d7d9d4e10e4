import json
import subprocess
import sys
from datetime import timedelta

import pandas as pd
import pytest
from support.project import REPOSITORY, Project

from everylabel.studies.flickr.part import FlickrPart
from everylabel.studies.records.part import Verification

ONE_CORE = ("--cores", "1")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def test_a_killed_crawl_goes_on_and_repeats_only_the_request_in_flight(flickr, tmp_path):
    flickr.add_photos(520, "2019-01-01", timedelta(days=365))
    out, script = tmp_path / "crawl.jsonl.gz", REPOSITORY / "scripts" / "flickr_crawl.py"
    command = [sys.executable, script, "--api", flickr.api(records=520).model_dump_json(), "--out", out]
    environment = {"FLICKR_API_KEY": flickr.key, "PYTHONPATH": str(REPOSITORY / "src")}
    flickr.faults[30] = lambda: first.kill()
    first = subprocess.Popen(command, env=environment)
    assert first.wait() == -9 and not out.exists()
    second = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "Going on from 290 photos" in second.stderr and "Collected 520 photos" in second.stderr
    assert len(flickr.requests) == 52 + 1


@pytest.mark.slow
def test_from_the_api_to_figure4_with_the_key_nowhere(project, flickr):
    flickr.add_photos(600, "2019-01-01", timedelta(days=365))
    flickr.faults = {3: lambda: None}
    study = project.write_study(
        "crawl", cache="my cache", flickr={"source": "api", "api": {"url": flickr.url, "records": 520}}
    )
    said = project.snakemake("fetch", "--configfile", study, *ONE_CORE, env={"FLICKR_API_KEY": flickr.key})
    requests = len(flickr.requests)
    said += project.snakemake("figure4", "--configfile", study, *ONE_CORE)  # the crawl is there, so no key is needed
    results = project.folder / "results" / "crawl"
    assert len(flickr.requests) == requests and (results / "figures" / "figure4.pdf").exists()
    assert json.loads((results / "flickr" / "source.json").read_text())["records"] == 520
    part, result = FlickrPart(folder=results, study={"flickr": {"resamples": 1000, "seed": 0}}), Verification()
    for check in part.checks():
        check(result)
    assert result.differences == [] and part.depths.origin.data == "proxy"
    written = [path for name in ("results", "my cache", ".snakemake") for path in (project.folder / name).rglob("*")]
    assert flickr.key not in said
    assert not [path for path in written if path.is_file() and flickr.key.encode() in path.read_bytes()]


@pytest.mark.slow
def test_a_study_trains_on_the_measured_depths(project):
    (project.folder / "mine.csv").write_text("title\n" + "entity\n" * 3 + "beagle\n" * 7)  # depths 0 and 11
    noise = {"empirical": {"field": "title"}, "none": False}
    flickr = {"source": "files", "files": "mine.csv"}
    study = project.write_study("measured", datasets=["digits"], methods=["chillax"], noise=noise, flickr=flickr)
    project.snakemake("--configfile", study, *ONE_CORE)
    results = project.folder / "results" / "measured"
    stored = json.loads((results / "data" / "digits" / "empirical_depths.json").read_text())
    assert stored["weights"] == [0.3, *[0] * (len(stored["weights"]) - 2), 0.7]
    assert "title, cleaned variant" in stored["mapping"]
    run = pd.read_csv(results / "runs.csv").squeeze()
    assert run.noise == "empirical" and run.top1 > 80
    assert pd.read_csv(results / "data" / "digits" / "depths.csv").drawn[0] == pytest.approx(30, abs=4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("section", "message"),
    [(None, "has no `flickr` section"), ({"source": "yfcc100m"}, "allow a download of 65.6 GB")],
)
def test_figure4_without_its_text_is_refused(project, section, message):
    study = project.write_study("bare", datasets=["digits"], flickr=section)
    said = project.snakemake("figure4", "--configfile", study, *ONE_CORE, succeeds=False)
    assert message in said and "Traceback" not in said and not (project.folder / "cache").exists()


@pytest.mark.slow
def test_the_download_is_planned_when_it_is_asked_for(project):
    study = project.write_study("yfcc", flickr={"source": "yfcc100m", "download": True})
    assert project.planned_jobs("fetch", "figure4", "--configfile", study, *ONE_CORE)["download"] == 1
