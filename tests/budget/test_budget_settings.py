from pathlib import Path

import pytest
from support.studies import read_study

from everylabel.budget import strategies
from everylabel.common.messages import InputError


def budget(folder, text, datasets="[cifar10h]"):
    (folder / "study.yaml").write_text(f"budget:\n  datasets: {datasets}\n  {text}\n")
    return read_study(folder / "study.yaml").budget


def test_smoothing_and_the_ceiling_always_run(tmp_path):
    settings = budget(tmp_path, "strategies: [active, my.module:clever]")
    uses = {name: own.use for name, own in settings.competitors().items()}
    assert uses == {
        "smoothing": "smoothing",
        "all_votes": "all_votes",
        "active": "active",
        "clever": "my.module:clever",
    }
    assert settings.runs_on("cifar10h") == (3 * 7 + 1) * 3 * 2


def test_conditions_are_handed_down_and_a_dataset_may_change_them(tmp_path):
    datasets = "{turkey: , mine: {path: here, training: {image_size: 64}, proposals: {acceptance: 0}}}"
    turkey, mine = budget(tmp_path, "training: {backbone: resnet18}", datasets).datasets.values()
    assert (mine.training.backbone, mine.training.image_size, turkey.training.image_size) == ("resnet18", 64, 224)
    assert (turkey.proposals_on("turkey").acceptance, mine.proposals_on("mine").acceptance) == (0.14, 0)
    assert mine.entry("mine").format == "votes"
    assert turkey.entry("turkey").archives[0].url == "https://zenodo.org/records/8115942/files/Turkey.zip"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("strategies: [activ]", 'line 3, budget.strategies: unknown strategy "activ". Did you mean "active"'),
        ("strategies: {active: {options: {round: 3}}}", 'no option "round". Did you mean "rounds"'),
        ("strategies: {active: {options: {rounds: 0.5}}}", "rounds of active must be a whole number"),
        ("strategies: [mine:active]", "is the name of a shipped strategy"),
        ("strategies: [one:label, two:label]", 'two strategies are named "label"'),
        ("budgets: [1, 0]", "greater than 0"),
        ("slices: [0, 1]", "slice 0 is for development"),
        ("training: {regime: finetune, weights: scratch}", "cannot be `scratch`"),
    ],
)
def test_a_bad_section_gets_a_message(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        budget(tmp_path, text)


def test_a_dataset_without_votes_is_refused(tmp_path):
    with pytest.raises(InputError, match="nabirds has no votes"):
        budget(tmp_path, "", "[nabirds]")


def test_a_missing_peer_is_named_with_its_remedy(monkeypatch):
    monkeypatch.setattr(strategies, "find_spec", lambda name: None)
    assert '".[peers]"' in strategies.why_unavailable("activelab", "activelab")
    assert strategies.why_unavailable("active", "active") == ""


def test_an_own_strategy_is_found_in_the_working_folder_and_its_options_are_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # restores sys.path afterwards
    Path("entries").mkdir()
    Path("entries/first.py").write_text("def clever(pool, *, depth=1):\n    return depth\n")

    def load(use, **options):
        return strategies.load_strategy("mine", use, options)

    assert load("entries.first:clever", depth=3)(None) == 3
    with pytest.raises(InputError, match="unexpected keyword argument 'deep'"):
        load("entries.first:clever", deep=3)
    with pytest.raises(InputError, match=r'no function "clevr"\. Did you mean "clever"'):
        load("entries.first:clevr")
    with pytest.raises(InputError, match=r"needs the module entries\.second"):
        load("entries.second:clever")
