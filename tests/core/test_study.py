import json

import pytest
from support.project import REPOSITORY
from support.studies import read_study

from everylabel import InputError
from everylabel.noise.setting import NoiseSetting
from everylabel.studies.loading import as_imported, load_study
from everylabel.studies.plan import Plan
from everylabel.studies.settings import study_schema
from everylabel.studies.variants import with_one_percent_wrong
from everylabel.studies.workload import Workload

CONFIG = REPOSITORY / "config"


@pytest.fixture
def study(tmp_path):
    def read(text, name="mine.yaml"):
        (tmp_path / name).write_text(text)
        return read_study(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("datasets: [digits]\nseds: [0]", r'mine.yaml, line 2: unknown key "seds". Did you mean "seeds"\?'),
        ("datasets: [digits]\nmethods:\n- hex\n- chilax", r'line 4, methods: unknown method "chilax".*"chillax"'),
        ("datasets:\n  birds10:", r'datasets: unknown dataset "birds10". Did you mean "birds100"'),
        ("datasets:\n  digits:\n    training:\n      regim: frozen", r'line 4, datasets.digits.training: .*"regime"'),
        ("datasets: [digits]\ntraining: {regime: fine-tune}", r'training.regime: .*Did you mean "finetune"'),
        ("datasets: [digits]\nnoise: {relabel: [99]}", r"line 2, noise.relabel: .*between 0 and 1"),
        ("datasets: [digits]\nnoise: {none: false}", "0 runs"),
        ("datasets: [digits]\nmethod_settings: {chillax: {options: {mask: old}}}", "chillax has no mask"),
        ("datasets: [digits]\ntraining: {weights: mine.pth}", "Pickled weights are never loaded"),
        ("datasets: [digits]\ntraining: {image_size: 64, crop_size: 96}", "cannot exceed"),
        ("datasets: [digits]\nname: ../elsewhere", "line 2, name:"),
        ("datasets: {digits: {tables: [table4]}}", "no run belongs in table4"),
        ("extends: papr", 'no study "papr". Did you mean "paper"'),
        ("extends: mine", "leads back to itself"),
        ("datasets: [digits]\ncompare: {chillax: [hex]}", 'names "hex", which `methods` lacks'),
        ("seeds: [0]", "nothing to run"),
    ],
)
def test_a_fault_gets_its_place_and_a_remedy(study, text, message):
    with pytest.raises(InputError, match=message):
        study(text)


def test_nothing_of_the_demo_leaks_into_another_study(study):
    mine = study("datasets: [birds100]\nnoise: {poisson: 1, none: false}")
    assert (mine.name, list(mine.datasets), mine.flickr, mine.budget) == ("mine", ["birds100"], None, None)
    assert mine.datasets["birds100"].settings() == [NoiseSetting("poisson", 1, 0)]


def test_a_key_that_is_left_empty_keeps_its_default(study):
    assert study("description:\nseeds:\ndatasets: [digits]").datasets["digits"].seeds == [0]


def test_without_a_file_the_command_line_changes_the_demo():
    demo = load_study({"seeds": [7]})
    assert (demo.name, demo.datasets["birds100"].seeds) == ("demo", [7])


def test_extending_merges_maps_replaces_lists_and_removes_nulls(study):
    mine = study("extends: paper\ndatasets:\n  ilsvrc2012:\n  nabirds: {seeds: [9], training: {finetune: {epochs: 2}}}")
    assert (mine.name, list(mine.datasets), mine.datasets["nabirds"].seeds) == ("mine", ["nabirds"], [9])
    settings = mine.datasets["nabirds"].training.finetune
    assert (settings.epochs, settings.max_lr) == (2, 0.003)


@pytest.mark.parametrize(
    "path", sorted(set(CONFIG.glob("*.yaml")) - {CONFIG / "config.yaml"}), ids=lambda path: path.stem
)
def test_every_bundled_study_is_valid(path):
    assert read_study(path).name == path.stem


def test_the_estimate_of_gpu_hours_follows_its_assumption():
    workload = Workload(Plan(read_study(REPOSITORY / "config" / "paper.yaml")))
    assert workload.runs("nabirds") == 13 * 2 * 3 * 6
    assert workload.trainings("nabirds") == workload.runs("nabirds") - 2 * 6  # on precise labels, the baselines are one
    assert workload.hours_of_one_training("nabirds") == pytest.approx(80 * 23_929 / 250 / 3600)


def test_a_job_asks_for_more_time_than_its_estimate():
    workload = Workload(Plan(read_study(REPOSITORY / "config" / "paper.yaml")))
    for name in ("nabirds", "ilsvrc2012", "inat2018"):
        assert 1.5 <= workload.hours_to_request(name) / workload.hours_of_one_training(name) < 2


def test_the_committed_schema_is_current():
    committed = json.loads((REPOSITORY / "workflow" / "schemas" / "study.schema.json").read_text())
    assert committed == json.loads(study_schema()), "run `make schema`"


def test_an_importers_config_is_a_study_or_changes_the_demo():
    own = load_study(as_imported({"datasets": ["birds100"]}, []))
    assert (own.name, list(own.datasets), own.flickr) == ("study", ["birds100"], None)
    deployed = [CONFIG / "config.yaml"]
    assert load_study(as_imported({"cache": "cache"}, deployed), deployed) == load_study({})
    with pytest.raises(InputError, match='config: unknown key "seds"'):
        load_study(as_imported({"datasets": ["digits"], "seds": [0]}, []))


def test_the_run_with_one_percent_wrong_is_table4_again_in_its_own_folder():
    study = with_one_percent_wrong(read_study(CONFIG / "paper.yaml"))
    assert (study.name, list(study.sources()), study.flickr) == ("paper-one-percent", ["nabirds", "inat2018"], None)
    settings = study.datasets["nabirds"].settings("table4")
    assert (len(settings), {own.inaccuracy for own in settings}) == (13, {0.01})
