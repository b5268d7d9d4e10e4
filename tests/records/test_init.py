import re
import subprocess
import sys

import pytest
from support.project import REPOSITORY, SNAKEMAKE

from everylabel import InputError
from everylabel.common.resources import VERSION
from everylabel.studies.project import SNAKEFILE, init, upgrade


def test_a_new_project_has_its_workflow_and_the_slurm_link(tmp_path):
    assert tmp_path / "new" / "profiles" / "default" / "config.yaml" in init(tmp_path / "new")
    assert "executor: slurm" in (tmp_path / "new" / "slurm" / "config.yaml").read_text()
    assert all((tmp_path / "new" / name).is_file() for name in ("Snakefile", "config/demo.yaml"))
    assert not (tmp_path / "new" / "scripts").exists()  # they are installed, with the library
    assert init(tmp_path / "new") == []  # nothing differs, so nothing is in the way


@pytest.mark.parametrize("name", ["Snakefile", "config", "slurm"])
def test_nothing_is_written_where_a_file_is_in_the_way(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} is in the way"):
        init(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_upgrade_sets_our_copies_aside_and_leaves_all_else(tmp_path):
    ours = {"Snakefile": 'include: "workflow/rules/common.smk"', "scripts/noise.py": "old", "docs/cluster.md": "old"}
    ours["scripts/simulated_figure.py"] = "which this release lacks"
    theirs = ["results/_runs/a.npz", "config/paper.yaml", "scripts/mine.py", "workflow/profiles/slurm/config.yaml"]
    for name, text in (ours | dict.fromkeys(theirs, "mine")).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    backup = upgrade(tmp_path)
    assert {name: (backup / name).read_text() for name in ours} == ours
    assert {(tmp_path / name).read_text() for name in theirs} == {"mine"}
    assert (tmp_path / "Snakefile").read_text() == SNAKEFILE
    assert not (tmp_path / "scripts" / "noise.py").exists()
    assert upgrade(tmp_path) is None


def test_an_upgrade_writes_into_no_earlier_backup(tmp_path):
    init(tmp_path)
    (tmp_path / "before-upgrade-2").mkdir()  # the user has deleted the first
    for expected in ("before-upgrade-1", "before-upgrade-3"):
        (tmp_path / "docs" / "cluster.md").write_text(expected)
        assert upgrade(tmp_path) == tmp_path / expected
        assert (tmp_path / expected / "docs" / "cluster.md").read_text() == expected


def test_a_project_that_is_not_upgraded_says_so_in_one_line(tmp_path):
    (rules := tmp_path / "workflow" / "rules" / "common.smk").parent.mkdir(parents=True)
    rules.write_text("import everylabel\nfrom everylabel.study.loading import load_study\n")
    (tmp_path / "Snakefile").write_text('include: "workflow/rules/common.smk"\n')
    done = subprocess.run([SNAKEMAKE, "--dry-run"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch(r"error: .*: everylabel init --upgrade \.\n", done.stderr)
    subprocess.run([sys.executable, "-m", "everylabel", "init", "--upgrade", "."], cwd=tmp_path, check=True)
    assert not rules.exists()


def test_someone_elses_workflow_is_not_upgraded(tmp_path):
    (tmp_path / "Snakefile").write_text("rule all:")
    with pytest.raises(InputError, match="no Snakefile that `everylabel init` wrote"):
        upgrade(tmp_path)


def test_all_that_names_the_version_agrees():
    shown = subprocess.run([sys.executable, "-m", "everylabel", "--version"], capture_output=True, text=True).stdout
    assert shown == f"everylabel {VERSION}\n"
    for name, start in [
        ("workflow/Snakefile", 'VERSION = "'),
        ("CITATION.cff", "\nversion: "),
        ("CHANGELOG.md", "## "),
    ]:
        assert re.search(rf"{start}([\d.]+)", (REPOSITORY / name).read_text())[1] == VERSION
