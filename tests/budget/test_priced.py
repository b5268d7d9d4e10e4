"""Priced questions: the rules, the strategies, the table, and a study with them and the simulated annotators."""

import json

import numpy as np
import pandas as pd
import pytest
from support.project import Project

from everylabel import Hierarchy, InputError
from everylabel.budget.harness import PricedHarness
from everylabel.budget.strategies import PRICED_STRATEGIES, priced
from everylabel.common.files import file_digest
from everylabel.studies.budget.priced import PricedPart, costs_to_reach
from everylabel.studies.budget.settings import PricedGrid
from everylabel.studies.loading import load_study
from everylabel.studies.records.part import Verification
from everylabel.studies.records.verify import verify_record

FAMILY = dict(zip("abcdef", "XXXYYZ", strict=True))
TREE = Hierarchy.from_edges([*FAMILY.items(), *((family, "bird") for family in "XYZ")])
SPECIES, RNG = np.arange(120) % 6, np.random.default_rng(0)
FEATURES = (RNG.standard_normal((6, 16))[SPECIES] + 0.4 * RNG.standard_normal((120, 16))).astype(np.float32) / 4
TRUTH = TREE.index(FAMILY)[SPECIES]


def run(strategy, costs=(6,), price=0.25):
    return list(PricedHarness(TREE, FEATURES, TRUTH, FEATURES, 1).run("mine", strategy, costs, price, 0))


def test_the_oracle_answers_at_the_rank_and_price_asked_and_the_rest_carries_on():
    def strategy(pool):
        species = [SPECIES[(row == FEATURES).all(axis=1)].item() for row in pool.features[:2]]
        if not pool.labels.any():
            assert list(pool.ask([0, 1], coarse=True)) == list(TREE.index(FAMILY.values())[species])
            assert (pool.affordable(), pool.affordable(coarse=True)) == (1, 6)
        else:
            assert pool.affordable() == 2
            assert list(pool.ask([0, 1])) == list(TREE.index(FAMILY)[species])

    assert [facts["spent"] for facts, _ in run(strategy, (2, 3))] == [0.5, 2.5]


def test_overspending_stops_a_strategy_even_if_it_hides_that():
    def greedy(pool):
        with pytest.raises(Exception, match="overspent"):
            pool.ask(np.arange(25), coarse=True)

    with pytest.raises(InputError, match=r'"mine" was stopped at budget 6\. It overspent'):
        run(greedy)


def test_the_learner_gets_only_what_was_bought():
    def scribbler(pool):
        pool.ask([0])
        pool.labels[:] = [TRUTH[(row == FEATURES).all(axis=1)].item() for row in pool.features]

    assert np.array_equal(run(scribbler)[0][1], run(lambda pool: pool.ask([0]))[0][1])


@pytest.mark.parametrize("name", PRICED_STRATEGIES)
def test_a_strategy_spends_its_budget_and_stops_when_all_is_known(name):
    (early, _), (late, _) = run(getattr(priced, name), (12, 1000))
    assert 11 < early["spent"] <= 12
    assert late["spent"] <= 150
    assert PRICED_STRATEGIES[name].asks_coarsely or not late["coarse"]


def test_ours_names_six_species_with_six_questions():
    ((_, ranking),) = run(priced.coverage, price=1)
    assert np.mean(TREE.leaf_nodes[ranking[:, 0]] == TRUTH) > 0.95


def test_the_cost_of_a_target_is_where_a_curve_first_meets_it():
    curves = {0: [80, 100, 85], 1: [95, 96, 97], 2: [10, 20, 89]}
    rows = [(seed, cost, top1) for seed, own in curves.items() for cost, top1 in zip((10, 20, 40), own, strict=True)]
    runs = pd.DataFrame(rows, columns=["seed", "cost", "top1"]).assign(strategy="mine")
    assert list(costs_to_reach(runs, 90).mine) == [15, 10, np.inf]


def test_a_run_that_is_lacking_or_overspent_is_found(tmp_path):
    grid = PricedGrid(strategies=["all_coarse"], costs=[10, 20], coarse_prices=[0.5], seeds=[0])
    run = {"dataset": "d", "strategy": "all_coarse", "coarse_price": 0.5, "seed": 0, "cost": 10.0}
    pd.DataFrame([run | {"coarse": 20, "precise": 1, "spent": 11}]).to_csv(tmp_path / "priced_runs.csv")
    part, result = PricedPart(folder=tmp_path, study={"priced": grid}, priced_datasets=["d"]), Verification()
    part.check_rows(result)
    part.check_spending(result)
    lacking, overspent = result.differences
    assert lacking.endswith("cost 20 is lacking.")
    assert overspent.endswith("cost 10 bought more than it paid for.")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"strategies": ["uncertanty"]}, '"uncertainty"'),
        ({"strategies": [{"use": "uncertainty", "options": {"measure": "margn"}}]}, 'Did you mean "margin"'),
        ({"strategies": [{"use": "coverage", "options": {"gain": 2}}]}, 'coverage has no option "gain"'),
        ({"strategies": [{"use": "coverage", "title": "All coarse"}, "all_coarse"]}, 'have the title "All coarse"'),
        ({"coarse_prices": [25]}, "coarse_prices"),
        ({"training": {"regime": "finetune"}}, "must be `frozen`"),
    ],
)
def test_a_wrong_study_is_explained(change, message):
    with pytest.raises(InputError, match=message):
        load_study({"priced": {"datasets": {"other": {"source": "digits"}}, **change}})


def test_entries_whose_options_differ_only_in_sign_are_two_strategies():
    grid = PricedGrid(strategies=[{"use": "mine:near", "options": {"shift": shift}} for shift in (1, -1)])
    assert list(grid.competitors()) == ["near_shift_1", "near_shift_minus_1"]


@pytest.mark.slow
def test_a_study_with_priced_questions_and_simulated_annotators_verifies_until_it_is_changed(tmp_path):
    project = Project(tmp_path)
    (tmp_path / "mine.py").write_text(
        "def first(pool):\n    pool.ask(range(pool.affordable(coarse=True)), coarse=True)\n"
    )
    entry = {"use": "uncertainty", "title": "By entropy", "options": {"measure": "entropy"}}
    grid = {"strategies": ["coverage", "mine:first", entry], "costs": [15, 30], "coarse_prices": [0.5], "seeds": [0]}
    study = project.write_study(
        "both",
        datasets={"digits": {"images_per_class": {"train": 20}}},
        methods=["refine"],
        noise={"none": False, "easy": [2], "crowd": [2]},
        priced=grid | {"datasets": {"asked": {"source": "digits"}}, "target": 60},
    )
    project.snakemake("record", "--configfile", study)
    record = tmp_path / "results" / "both" / "record"
    assert verify_record(record).differences == []
    assert "| Simulated annotators | easy images, λ = 2 | crowd, 2 votes |" in (record / "tables/table2.md").read_text()
    assert 'data-figure="simulated"' in (record / "report.html").read_text()
    runs = pd.read_csv(record / "priced_runs.csv").set_index(["strategy", "cost"])
    assert runs.top1["coverage", 30] > 60
    assert runs.coarse["mine:first", 30] == 60
    assert runs.precise["uncertainty_measure_entropy", 30] == 30
    assert "| By entropy |" in (record / "tables/priced_asked.md").read_text()

    sheet, manifest = record / "priced_runs.csv", json.loads((record / "manifest.json").read_text())
    sheet.write_text(sheet.read_text().replace(str(runs.lca_depth["coverage", 30]), "9.9"))
    manifest["outputs"][sheet.name] = file_digest(sheet)
    (record / "manifest.json").write_text(json.dumps(manifest))
    assert "but the predictions give" in verify_record(record).differences[0]
