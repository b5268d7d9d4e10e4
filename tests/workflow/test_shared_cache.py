"""An archive in the cache is never fetched again. Snakemake would delete it first, and its link may have expired."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.generated import write_table
from support.project import Project

pytestmark = pytest.mark.slow


def test_neither_another_study_nor_forceall_fetches_an_archive_again(tmp_path):
    project = Project(tmp_path / "project")
    shutil.make_archive(tmp_path / "served" / "pets", "zip", write_table(tmp_path / "pets", count=3))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    training = {"regime": "finetune", "weights": "scratch"}  # so that `fetch` needs no backbone
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        source = {"url": f"http://127.0.0.1:{server.server_port}/pets.zip", "training": training}
        first, second = (project.write_study(name, datasets={name: source}) for name in ("pets", "renamed"))
        project.snakemake("fetch", "--configfile", first)
        server.shutdown()
    assert len(list(project.folder.glob("cache/downloads/*/pets.zip"))) == 1
    for arguments in ([second], [first, "--forceall"]):
        jobs = project.planned_jobs("table2", "--configfile", *arguments)
        assert "unpack" in jobs
        assert "download" not in jobs, arguments
