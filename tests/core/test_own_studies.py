"""Sweeps, a user's own noise, and tables under a study's own titles."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.studies import read_study

from everylabel import InputError
from everylabel.noise import apply_noise
from everylabel.noise.models import apply_own_noise
from everylabel.noise.setting import NoiseSetting
from everylabel.studies.imprecise.dataset_runs import by_dataset
from everylabel.studies.imprecise.runs import FURTHER_METRICS
from everylabel.studies.imprecise.settings import Experiment
from everylabel.studies.imprecise.tables import table_of_runs
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import as_markdown

OWN_CODE = """
class Mine(Hxe):
    def __init__(self, tree, smoothing=0.1, ranks=(1, 2)): ...

class Heir(Mine): ...

class Milder(Hxe): ...
"""
OWN_NOISE = """
def to_root(tree, labels, level, rng):
    labels[rng.random(len(labels)) < level] = 0
    return labels

def names(tree, labels, level, rng):
    return [tree.nodes[label] for label in labels]

def forgetful(tree, labels, level, rng):
    labels[:] = 0

def short(labels, level): ...
"""


@pytest.fixture
def digits(tmp_path, monkeypatch):
    """Gives the runs on the digits that a study with these lines has, in a folder with a user's modules."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "my_losses.py").write_text(OWN_CODE)
    (tmp_path / "my_noise.py").write_text(OWN_NOISE)

    def read(text):
        (tmp_path / "mine.yaml").write_text(f"datasets: [digits]\n{text}")
        return read_study(tmp_path / "mine.yaml").datasets["digits"]

    return read


def test_each_entry_of_a_sweep_gets_a_name_a_title_and_its_settings(digits):
    own = digits(
        "method_settings: {hxe: {penalty: 0.3}}\nmethods:\n- hxe\n- {use: hxe, title: mild, options: {alpha: 1e-1}}\n"
        "- {use: hxe, options: {alpha: 0.6}}\n- {use: marginal, decision: crm}\n- {use: chillax, title: Theirs}\n"
        "- {use: 'my_losses:Mine', options: {ranks: [1, 3]}}"
    )
    assert {name: (own.method_used(name), own.settings_of(name).title) for name in own.methods} == {
        "hxe": ("hxe", None),
        "mild": ("hxe", "mild"),
        "hxe_alpha_0.6": ("hxe", "HXE, alpha = 0.6"),
        "marginal_CRM": ("marginal", "Marginal, CRM"),
        "chillax": ("chillax", "Theirs"),
        "Mine_ranks_1_3": ("my_losses:Mine", "Mine, ranks = [1, 3]"),
    }
    assert (own.settings_of("mild").options, own.settings_of("mild").penalty) == ({"alpha": 0.1}, 0.3)
    assert Experiment.model_validate_json(own.model_dump_json()) == own  # as a job gets it


def test_a_sweep_may_be_a_map_as_strategies_are(digits):
    own = digits("methods: {chillax: , mild: {use: hxe, options: {alpha: 0.1}}, mine: 'my_losses:Mine'}")
    assert [*map(own.method_used, own.methods)] == ["chillax", "hxe", "my_losses:Mine"]
    assert own.methods == ["chillax", "mild", "mine"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "methods:\n- hex\n- {use: hxe, options: {alpha: [0.1, 0.5]}}",
            r"line 4, methods: .*one number.*`sweep`",
        ),
        ("method_settings: {hxe: {options: {alpha: [0.1]}}}", "alpha is one number"),
        ("method_settings: {'my_losses:Heir': {options: {smoothing: [0.1, 0.2]}}}", "smoothing is one number"),
        ("methods: [{use: 'my_losses:Milder', options: {alpha: [1]}}]", "alpha is one number"),
        ("methods: [{use: 'my_losses:Mine', options: {smothing: 1}}]", 'Did you mean "smoothing"'),
        ("methods: [{use: hxe, options: {alpha: -1}}]", "from 0 to 10"),
        ("methods: [{use: hxe, sweep: {alpha: [0.1, -1]}}]", "from 0 to 10"),
        ("methods: [{use: hxe, sweep: {penalty: [0.1, 0]}}]", "above 0"),
        ("methods: [{use: hxe, sweep: {penalty: [1]}}]\ntraining: {regime: finetune}", "none to sweep"),
        ("methods: [{use: hxee}]", r'line 2, methods.use: unknown method "hxee"'),
        ("methods: [{use: hxe, alpha: 0.1}]", 'unknown key "alpha"'),
        ("methods: [{use: hxe, title: a, penalty: 1}, {use: hex, title: a, penalty: 1}]", 'both called "a"'),
        ("methods: [{use: hxe, name: chillax}]", "cannot name a variant of hxe"),
        ("methods: [{use: fixmatch, options: {threshold: 0.9}}]", "regime: finetune"),
        ("noise: {'my noise:to_root': [0.5]}", "module:function"),
        ("titles: {tabel2: Mine}", 'Did you mean "table2"'),
    ],
)
def test_a_fault_is_found_before_any_job(digits, text, message):
    with pytest.raises(InputError, match=message):
        digits(text)


def test_own_noise_joins_the_grid_and_survives_as_a_file_name(digits):
    settings = digits("noise: {'my_noise:to_root': [0.5, 1e-5]}").settings()
    assert [own[:2] for own in settings] == [("my_noise:to_root", 0.5), ("my_noise:to_root", 1e-5), ("none", 0)]
    assert [NoiseSetting.parse(own.name) for own in settings] == settings
    assert ":" not in settings[0].name


def test_own_noise_follows_the_inaccuracy_and_leaves_the_true_labels_alone(digits, pets):
    truth = pets.index(["cat"] * 2000)
    noisy = apply_own_noise(pets, truth, "my_noise:to_root", 0.25, inaccuracy=0.5, seed=3)
    assert np.mean(noisy == 0) == pytest.approx(0.25, abs=0.03)
    assert (noisy == apply_noise(pets, truth, "none", inaccuracy=0.5, seed=3))[noisy > 0].all()
    assert set(truth) == set(pets.index(["cat"]))


@pytest.mark.parametrize(
    ("function", "message"),
    [("names", "node indices"), ("forgetful", "returned nothing"), ("short", r"\(tree, labels, level, rng\)")],
)
def test_own_noise_that_breaks_its_contract_is_named(digits, pets, function, message):
    with pytest.raises(InputError, match=f"my_noise:{function} .*{message}"):
        apply_own_noise(pets, pets.leaf_nodes, f"my_noise:{function}", 0.5)


def test_only_a_study_with_something_of_its_own_stands_apart_from_the_paper(digits):
    assert not digits("methods: [chillax, hxe]").stands_alone()
    assert digits("methods: [{use: hxe, penalty: 1}]").stands_alone()
    assert not digits("methods: [{use: hxe, penalty: 1}]\npublished: true").stands_alone()
    assert digits("titles: {table2: Mine}").stands_alone()


ABOUT = About("pets", "", "Invented runs", "", "frozen", "a backbone", "no images", [], False, ["table2"])


def table_of(name, rows, abouts):
    return table_of_runs(name, by_dataset(rows, abouts))


def invented_runs(given_share):
    rows = [
        {"method": method, "method_title": title, "noise": noise, "level": level, "precise_share": share, "top1": top1}
        | dict.fromkeys(FURTHER_METRICS, top1 / 100)
        | {"method_order": 1 if method == "beta_5" else 2}
        for method, title, top1 in [("beta_15", "Soft & hard", 50), ("beta_5", None, 60)]
        for noise, level, share in [("none", 0, given_share), ("my_noise:to_root", 0.5, 30)]
    ]
    return pd.DataFrame(rows).assign(dataset="pets", inaccuracy=0.0, seed=0, top5=90, lca_depth=2.0, samples=9)


def test_a_table_of_ones_own_does_not_speak_of_the_paper():
    text = as_markdown(table_of("table2", invented_runs(100), [replace(ABOUT, tables={"table2": "Our accuracy."})]))
    assert text.startswith("## Our accuracy\n")
    assert "| Method | To root, 0.5 | All precise |" in text
    assert "| beta_5 | **60.0** | **60.0** |\n| Soft \\& hard | 50.0 | 50.0 |" in text
    assert not any(words in text for words in ("Table II", "‡", "paper"))


def test_labels_that_are_coarse_already_are_not_headed_all_precise():
    text = as_markdown(table_of("table2", invented_runs(60), [ABOUT]))
    assert "| No added noise | labels as given |" in text
    assert "60.0% of the training labels name a leaf" in text
    assert "all precise" not in text.lower()


def test_the_table_of_metrics_knows_where_lower_is_better():
    accuracy, mistakes = (own.panels[0] for own in table_of("metrics", invented_runs(100), [ABOUT]).sections)
    assert (accuracy.header[1], mistakes.header[1]) == ("Top-1", "Mistake height")
    higher, lower = 0, 1  # the rows of beta_5 and beta_15, whose every metric is the lower one
    assert all(cell.is_best for cell in [*accuracy.rows[higher][1:], *mistakes.rows[lower][1:]])
    assert not any(cell.is_best for cell in [*accuracy.rows[lower], *mistakes.rows[higher]])
