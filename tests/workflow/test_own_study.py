"""A new project runs a sweep under its own noise, from the examples in config/README.md."""

import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
import yaml
from support.generated import write_table
from support.project import REPOSITORY, SNAKEMAKE

from everylabel.studies.project import init
from everylabel.training.predictions import read_runs

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("own study")]


def example(language, containing):
    blocks = re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / "config" / "README.md").read_text(), re.DOTALL)
    return next(block for block in blocks if containing in block)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    init(folder := tmp_path_factory.mktemp("project"))
    write_table(folder / "pets", features=True)
    (folder / "my_noise.py").write_text(example("python", "def swap_siblings"))
    study = yaml.safe_load(example("yaml", "use: hxe")) | yaml.safe_load(example("yaml", "my_noise:"))
    study |= {"datasets": {"pets": {"path": "pets"}}, "methods": study["methods"][1:3], "keep_probabilities": True}
    (folder / "mine.yaml").write_text(yaml.safe_dump(study))
    command = [SNAKEMAKE, "table2", "specificity", "--cores", "1", "--configfile", "mine.yaml"]
    library = {"PYTHONPATH": str(REPOSITORY / "src")}
    done = subprocess.run(command, cwd=folder, env=os.environ | library, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-6000:]
    return folder / "results" / "mine"


def test_each_entry_trains_with_its_own_options_and_keeps_its_probabilities(results):
    runs = pd.read_csv(results / "runs.csv")
    assert set(runs.method) == {"HXE_mild", "HXE_strong"}
    assert set(runs.noise) == {"poisson", "my_noise:swap_siblings", "none"}
    mild, strong = (read_runs(path)[-1] for path in sorted(results.glob("probabilities/pets/*/seed0/frozen.npz")))
    assert mild.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert mild.confidence.mean() > strong.confidence.mean()  # a larger alpha asks less of the leaves

    curves = pd.read_csv(results / "figures" / "specificity.csv").query("threshold == 0")
    top1 = runs.groupby(["method", "noise", "level"]).top1.mean()
    assert curves.correctness.tolist() == pytest.approx(top1.tolist(), abs=1e-3)


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_its_latex_table_needs_no_editing(results):
    paper = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{tables/table2}\end{document}"
    (results / "paper.tex").write_text(paper)
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=results, check=True, stdin=subprocess.DEVNULL)
    shown = subprocess.run(["pdftotext", "paper.pdf", "-"], cwd=results, capture_output=True, text=True).stdout
    assert all(text in shown for text in ["Table 1: Top-1 accuracy (%) under", "HXE (mild)", "Sibling swaps"])
    assert not any(text in shown for text in ["Table II", "paper", "‡", "my_noise"])
