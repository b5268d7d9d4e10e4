"""Run on a GPU with `pytest -m gpu tests/training/test_gpu.py`. They need neither Snakemake nor a network."""

import numpy as np
import pytest
import torch
from support.generated import TINY_BACKBONE, write_table, write_weights

from everylabel.features.photographs import Extractor
from everylabel.methods import LABEL_METHODS, create_method
from everylabel.studies.datasets.formats import table
from everylabel.training.checkpoints import Checkpoint
from everylabel.training.finetune import Finetuner
from everylabel.training.predictions import rank_leaves
from everylabel.training.settings import Finetune, Training

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]
CPU, GPU = torch.device("cpu"), torch.device("cuda")


@pytest.fixture
def data(tmp_path):
    tree = table.read_hierarchy(write_table(tmp_path))
    return tree, *table.read_samples(tmp_path, tree), write_weights(tmp_path / "weights.safetensors")


def tuner_for(tree, weights, **options):
    settings = Finetune(epochs=8, batch_size=6, **options)
    training = Training(regime="finetune", backbone=TINY_BACKBONE, image_size=40, crop_size=32, finetune=settings)
    return Finetuner(create_method("chillax", tree), training, weights, threads=3, device=GPU)


@pytest.mark.parametrize("name", LABEL_METHODS)
def test_loss_gradient_and_probabilities_equal_the_cpus(pets, name):
    method, rng = create_method(name, pets), np.random.default_rng(0)
    rows, targets = method.prepare(np.arange(50) % 5, features=rng.normal(size=(50, 4)))
    values = torch.tensor(rng.normal(size=(len(rows), method.num_outputs)), dtype=torch.float32)
    results = []
    for device in (CPU, GPU):
        logits = values.to(device).requires_grad_()
        loss = method.to(device).loss(logits, torch.as_tensor(targets).to(device))
        results.append([loss, *torch.autograd.grad(loss, logits), method.leaf_probabilities(logits)])
    torch.testing.assert_close(*results, check_device=False, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("precision", ["auto", "reduced"])
def test_features_equal_the_cpus(data, precision, tmp_path, monkeypatch):
    _, train, _, weights = data
    plain = Training(backbone=TINY_BACKBONE, image_size=32)
    found = Extractor(plain.model_copy(update={"precision": precision}), weights).features(
        train.images.paths(), tmp_path / "gpu"
    )
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    expected = Extractor(plain, weights).features(train.images.paths(), tmp_path / "cpu")
    assert found == pytest.approx(expected, abs=0.05 * np.abs(expected).max())


@pytest.mark.parametrize("options", [{}, {"start_from_probe": True}, {"compile": True}], ids=str)
def test_mixed_precision_training_learns(data, options):
    tree, train, test, weights = data
    tuner = tuner_for(tree, weights, **options)
    tuner.train(train.images.paths(), tuner.method.prepare(train.labels))
    best = rank_leaves(tuner.leaf_log_probabilities(test.images.paths()))[:, 0]
    assert tuner.network.is_mixed
    assert tree.leaf_nodes[best].tolist() == test.labels.tolist()


def test_a_checkpoint_restores_weights_and_momentum(data, tmp_path):
    tree, train, _, weights = data
    first, second = tuner_for(tree, weights), tuner_for(tree, weights)
    checkpoint = Checkpoint(tmp_path / "saved", "run", 10)
    first.train(train.images.paths(), first.method.prepare(train.labels), checkpoint)
    checkpoint.restore(second.state)
    torch.testing.assert_close(first.network.state_dict(), second.network.state_dict())
    torch.testing.assert_close(*(tuner.state.optimiser.state_dict()["state"] for tuner in (first, second)))
