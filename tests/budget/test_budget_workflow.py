"""The benchmark through the rules, with the strategy from the manual, and its record."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from support.generated import TINY_BACKBONE, write_weights
from support.project import REPOSITORY, Project
from support.voting import CLASSES, anonymous_votes, blobs, write_patches, write_votes_folder

from everylabel.budget.delivery import read_runs
from everylabel.studies.budget.votes import BudgetPart
from everylabel.studies.presentation.table import table_files
from everylabel.studies.records.part import Verification

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("budget study")]
RUN = ("budget", "--configfile", "bugs.yaml")


def study(*strategies):
    datasets = {"bugs": {"path": "bugs"}, "plankton": {"path": "absent"}}
    return {"datasets": datasets, "strategies": list(strategies), "budgets": [0.001, 0.5], "slices": [1, 2]}


def part_in(folder):
    return BudgetPart(folder=folder, study={}, budget_datasets=["bugs"])


def check_budget(folder):
    part_in(folder).check_budget_runs(result := Verification())
    return result.differences, *result.done


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    features, truth = blobs(200)
    write_votes_folder(project.folder / "bugs", anonymous_votes(truth, 10, 0.1), features)
    example = re.search(r"```python\n(.*?)```", (REPOSITORY / "docs" / "budget.md").read_text(), re.DOTALL)[1]
    (project.folder / "my_strategies.py").write_text(example)
    project.write_study("bugs", budget=study("my_strategies:second_opinion"))
    project.output, project.results = project.snakemake(*RUN), project.folder / "results" / "bugs"
    return project


def test_every_run_has_its_row_and_missing_data_is_named(project):
    runs = pd.read_csv(project.results / "budget_runs.csv")
    assert runs.strategy.value_counts().to_dict() == {"second_opinion": 8, "smoothing": 8, "all_votes": 4}
    assert (runs.spent[runs.budget == 0.5] == 80).all()
    assert (runs.test_accuracy[runs.budget != 0.001] > 85).all()
    assert (runs.labelled_share[runs.budget == 0.001] == 0).all()
    assert "Not run: Plankton was not found" in project.output
    assert len(part_in(project.results).run_times()) == len(runs)


def test_kappa_compares_the_seeds_on_the_images_that_both_label(project):
    folder = project.results / "budget" / "bugs" / "labels" / "smoothing"
    repeats = [read_runs(folder / f"slice1_seed{seed}.npz")[1].arrays for seed in (0, 1)]
    both = np.all([own["weights"] > 0 for own in repeats], axis=0)
    expected = cohen_kappa_score(*(own["probabilities"][both].argmax(axis=1) for own in repeats))
    runs = pd.read_csv(project.results / "budget_runs.csv").query("strategy == 'smoothing' and budget == 0.5")
    assert runs.label_kappa[runs["slice"] == 1].tolist() == pytest.approx([expected] * 2, abs=1e-6)
    assert expected < 1


def test_a_record_rebuilds_the_tables_and_exposes_an_edited_figure(project, tmp_path):
    everything = "Recomputed the test metrics of 20 and the label metrics of 20 of 20 budget runs."
    assert check_budget(project.results) == ([], everything)
    for name in part_in(project.results).evidence_files():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(project.results / name, tmp_path / name)
    assert check_budget(tmp_path) == (
        [],
        "Recomputed the test metrics of 5 and the label metrics of 0 of 20 budget runs.",
    )
    rebuilt = {
        file: text for name, own in part_in(tmp_path).tables().items() for file, text in table_files(own, name).items()
    }
    assert rebuilt == {path.name: path.read_text() for path in (project.results / "tables").iterdir()}

    runs = pd.read_csv(tmp_path / "budget_runs.csv")
    runs.loc[0, "test_kl"] -= 0.001
    runs.to_csv(tmp_path / "budget_runs.csv", index=False)
    (difference,) = check_budget(tmp_path)[0]
    assert "test_kl" in difference


def test_editing_an_own_strategy_reruns_it_alone_and_a_cheat_stops_the_study(project):
    (project.folder / "my_strategies.py").write_text("def second_opinion(pool):\n    pool.ask([pool.size])\n")
    assert project.planned_jobs(*RUN)["budget_labels"] == 1 + 3  # a dry run also plans the absent dataset
    last_line = project.snakemake(*RUN, succeeds=False).split("error: ")[-1]
    assert re.match('The strategy "second_opinion" was stopped .* a test image', last_line)


def test_what_cannot_run_is_refused_before_any_job(project):
    project.write_study("other", budget=study("nowhere:mine"))
    output = project.snakemake("--configfile", "other.yaml", succeeds=False)
    assert 'error: The strategy "mine" needs the module nowhere' in output
    assert not (project.folder / "results" / "other" / "data").exists()
    project.write_study("other", datasets=["digits"])
    assert "has no `budget` section" in project.snakemake("budget", "--configfile", "other.yaml", succeeds=False)


BLENDING = """
import numpy as np
from everylabel.budget.pool import Derived, Labels

def blending(pool):
    ids = np.flatnonzero(~pool.is_validation)
    pool.ask(ids)
    sources = np.column_stack([ids, ids[::-1]])
    blends = Derived(sources, np.full(sources.shape, 0.5), pool.counts[sources].mean(axis=1))
    return Labels(pool.counts, pool.counts.any(axis=1), blends)
"""


def test_fine_tuning_on_a_dcic_folder(tmp_path):
    project, truth = Project(tmp_path), np.arange(45) % 3
    names = [f"Toy/fold{number % 5 + 1}/{number}.png" for number in range(45)]
    write_patches([tmp_path / name for name in names], truth)
    votes = [{"image_path": name, "class_label": CLASSES[own]} for name, own in zip(names, truth, strict=True)]
    (tmp_path / "Toy" / "annotations.json").write_text(json.dumps([{"annotations": votes}]))
    write_weights(tmp_path / "start.safetensors")
    (tmp_path / "mine.py").write_text(BLENDING)
    training = {"regime": "finetune", "backbone": TINY_BACKBONE, "weights": "start.safetensors", "image_size": 32}
    grid = {"strategies": ["mine:blending"], "budgets": 1, "slices": 1, "seeds": 0}
    datasets = {"toy": {"path": "Toy", "format": "dcic", "show_images": True}}
    training["finetune"] = {"epochs": 12, "batch_size": 9}
    project.snakemake(
        "budget",
        "--configfile",
        project.write_study("toy", budget={"datasets": datasets, "training": training, **grid}),
    )
    runs = pd.read_csv(tmp_path / "results" / "toy" / "budget_runs.csv")
    assert (len(runs), runs.test_accuracy.min()) == (3, 100)
    assert (tmp_path / "results" / "toy" / "figures" / "budget_examples_toy.png").exists()
