"""A study's fine-tuning run: what it holds out, what it keeps, and how a sweep chooses."""

import numpy as np
import pytest
import torch
from support.generated import TINY_BACKBONE, write_table, write_weights

from everylabel import InputError
from everylabel.features.backbones import Backbone
from everylabel.methods import create_method
from everylabel.studies.datasets.formats import table
from everylabel.training.finetune import Finetuner
from everylabel.training.networks import TrainingData, TunedRun, load_network, network_facts
from everylabel.training.settings import Finetune, MethodSettings, Training

pytestmark = pytest.mark.xdist_group("timm")

OWN_METHOD = """
from everylabel.methods.leaves_only import LeavesOnly

class Shifted(LeavesOnly):
    def __init__(self, tree, shift=0):
        super().__init__(tree)
        self.shift = shift

    def loss(self, logits, targets):
        return super().loss(logits, (targets + self.shift) % 3)
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Gives a run on 36 training images in bursts of two, the tree and the test samples."""
    folder = write_table(tmp_path / "pets", count=48)
    tree = table.read_hierarchy(folder)
    train, test = table.read_samples(folder, tree)
    data = TrainingData(*(tmp_path / name for name in ("tree.json", "images.json", "labels.npy", "bursts.npy")))
    tree.write(data.hierarchy)
    train.images.checked().write(data.images)
    np.save(data.labels, train.labels)
    np.save(data.bursts, np.arange(36) // 2)
    weights = write_weights(tmp_path / "start.safetensors")
    (tmp_path / "shifted_method.py").write_text(OWN_METHOD)
    monkeypatch.syspath_prepend(tmp_path)

    def run(settings, **changes):
        finetune = Finetune(**{"epochs": 6, "batch_size": 9} | changes)
        training = Training(regime="finetune", backbone=TINY_BACKBONE, image_size=32, finetune=finetune)
        return TunedRun(data, settings, training, weights, 0, "", tmp_path / "store", 1, tmp_path / "out").network()

    return run, tree, test


def test_a_kept_network_predicts_serves_as_weights_and_knows_its_method(study):
    run, tree, test = study
    path = run(MethodSettings(use="chillax"))
    network = load_network(path, create_method("chillax", tree))
    best = torch.cat([*network.leaf_log_probabilities(test.images.paths())]).argmax(dim=1)
    assert tree.leaf_nodes[best].tolist() == test.labels.tolist()
    assert torch.equal(Backbone(TINY_BACKBONE, path, 32).network.bn1.bias, network.network.backbone.network.bn1.bias)
    with pytest.raises(InputError, match="not trained with Marginal"):
        load_network(path, create_method("marginal", tree))


def test_each_epoch_is_scored_on_whole_bursts_that_are_not_trained_on(study, monkeypatch, caplog):
    seen, train = {}, Finetuner.train

    def note_and_train(self, paths, prepared, checkpoint, held_out):
        seen.update(trained=set(paths), held=held_out.paths)
        train(self, paths, prepared, checkpoint, held_out)

    monkeypatch.setattr(Finetuner, "train", note_and_train)
    caplog.set_level("INFO")
    facts = network_facts(study[0](MethodSettings(use="chillax"), held_out=0.21))
    assert (len(seen["trained"]), len(seen["held"]), facts["samples"]) == (28, 8, 28)
    assert not seen["trained"] & set(seen["held"])
    assert [own["epoch"] for own in facts["epochs"]] == [1, 2, 3, 4, 5, 6]
    assert facts["epochs"][-1]["held_out_accuracy"] == 100
    assert "accuracy 100.0% on 8 held-out training images" in caplog.text and "images a second" in caplog.text


def test_a_sweep_trains_its_winner_again_on_all_images(study):
    facts = network_facts(study[0](MethodSettings(use="shifted_method:Shifted", sweep={"shift": [1, 0]})))
    assert (facts["choice"], facts["samples"]) == ({"shift": 0}, 36)
