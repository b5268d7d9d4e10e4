import os
import signal
from math import cos, pi

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from support.generated import TINY_BACKBONE, write_table, write_weights
from support.project import REPOSITORY
from support.studies import read_study

from everylabel import InputError
from everylabel.methods import LABEL_METHODS, create_method
from everylabel.methods.proden import Proden
from everylabel.studies.datasets.formats import table
from everylabel.training.checkpoints import Checkpoint
from everylabel.training.finetune import DivergedError, Finetuner, learning_rate
from everylabel.training.predictions import rank_leaves
from everylabel.training.settings import Finetune, Training

pytestmark = pytest.mark.xdist_group("timm")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = write_table(tmp_path_factory.mktemp("generated"))
    tree = table.read_hierarchy(folder)
    return tree, *table.read_samples(folder, tree), write_weights(folder / "weights.safetensors")


@pytest.fixture
def train(data):
    tree, samples, _, weights = data

    def run(name="chillax", checkpoint=None, signals=None, labels=samples.labels, workers=0, **changes):
        """`signals` says which to send to this process after which step."""
        settings = Finetune(**{"epochs": 2, "batch_size": 4, "warmup_epochs": 0.5, "warmup_lr": 0.002} | changes)
        training = Training(regime="finetune", backbone=TINY_BACKBONE, image_size=40, crop_size=32, finetune=settings)
        method = create_method(name, tree) if isinstance(name, str) else name(tree)
        tuner = Finetuner(method, training, weights, device=torch.device("cpu"))
        tuner.network.backbone.network.drop_rate = 0.1  # so that the random state matters
        tuner.workers, tuner.rates, step = workers, [], tuner.step

        def step_and_signal(*arguments):
            loss = step(*arguments)
            tuner.rates.append(tuner.state.optimiser.param_groups[0]["lr"])
            if number := (signals or {}).get(tuner.state.step + 1):
                os.kill(os.getpid(), number)
            return loss

        tuner.step = step_and_signal
        features = np.eye(len(tree))[samples.labels] + np.random.default_rng(0).normal(0, 0.1, (len(labels), len(tree)))
        tuner.train(samples.images.paths(), method.prepare(labels, features=features), checkpoint)
        return tuner

    return run


def assert_same_weights(one, other):
    torch.testing.assert_close(one.network.state_dict(), other.network.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("dataset", "epoch", "rate"),
    [
        ("nabirds", 0, 0.01),
        ("nabirds", 0.99, 0.01),
        ("nabirds", 1, 1e-6 + (0.003 - 1e-6) * cos(pi / 160) ** 2),
        ("nabirds", 40, (0.003 + 1e-6) / 2),
        ("nabirds", 79.9999, 1e-6),
        ("ilsvrc2012", 4.99, 0.05),
        ("ilsvrc2012", 5, (0.2 + 1e-5) / 2),  # the cosine clock has run during warm-up
        ("ilsvrc2012", 9.99999, 1e-5),
        ("ilsvrc2012", 10, 0.2),
        ("ilsvrc2012", 19.99999, 1e-5),
    ],
)
def test_the_paper_study_follows_table_1(dataset, epoch, rate):
    settings = read_study(REPOSITORY / "config" / "paper.yaml").datasets[dataset].training.finetune
    assert learning_rate(settings, epoch) == pytest.approx(rate, rel=1e-4)


def test_the_optimiser_gets_the_schedule_per_batch_and_decays_only_weights(train):
    tuner = train()  # 18 images make 5 steps an epoch
    cosine = [1e-6 + (0.01 - 1e-6) * cos(pi * step / 20) ** 2 for step in range(3, 10)]
    assert tuner.rates == pytest.approx([0.002] * 3 + cosine)
    decay = {own: group["weight_decay"] for group in tuner.state.optimiser.param_groups for own in group["params"]}
    backbone, head = tuner.network.backbone.network, tuner.network.head
    assert [decay[own] for own in (head.weight, head.bias, backbone.bn1.weight, backbone.bn1.bias)] == [1e-4, 0, 0, 0]


@pytest.mark.parametrize("name", LABEL_METHODS)
def test_every_method_learns_to_tell_colours_apart(train, data, name):
    tree, _, test, _ = data
    best = rank_leaves(train(name, epochs=15, batch_size=9).leaf_log_probabilities(test.images.paths()))[:, 0]
    assert tree.leaf_nodes[best].tolist() == test.labels.tolist()


@pytest.mark.parametrize("is_frozen", [False, True])
def test_batch_norm_statistics_move_unless_they_are_frozen(train, data, is_frozen):
    after = train(freeze_batch_norm=is_frozen).network.backbone.network.bn1.running_mean
    assert torch.equal(after, load_file(data[3])["bn1.running_mean"]) == is_frozen


def test_the_backbone_can_learn_more_slowly_than_the_output_layer(train):
    tuner = train(backbone_lr_share=0.1)
    rate = {own: group["lr"] for group in tuner.state.optimiser.param_groups for own in group["params"]}
    assert rate[tuner.network.backbone.network.bn1.bias] == pytest.approx(0.1 * rate[tuner.network.head.weight])


def test_hex_trains_its_output_layer_at_a_tenth_of_the_rate(train):
    tuner = train("hex")
    rate = {own: group["lr"] for group in tuner.state.optimiser.param_groups for own in group["params"]}
    assert rate[tuner.network.head.weight] == pytest.approx(0.1 * rate[tuner.network.backbone.network.bn1.bias])


def test_the_paper_study_starts_from_weights_that_were_trained_with_sgd():
    study = read_study(REPOSITORY / "config" / "paper.yaml")
    assert {own.training.backbone for own in (study.pretraining, *study.datasets.values())} == {"resnet50.tv_in1k"}


@pytest.mark.parametrize("scale", [1, 10])
def test_starting_weights_with_long_filters_get_a_warning(data, tmp_path, caplog, scale):
    scaled = {name: own * scale if own.ndim == 4 else own for name, own in load_file(data[3]).items()}
    save_file(scaled, tmp_path / "long.safetensors")
    training = Training(regime="finetune", backbone=TINY_BACKBONE)
    Finetuner(create_method("chillax", data[0]), training, tmp_path / "long.safetensors")
    assert ("barely move" in caplog.text) == (scale == 10)


def test_layers_before_the_first_trained_one_keep_their_weights(train, data):
    before, network = load_file(data[3]), train(first_trained_layer="layer3").network.backbone.network
    moved = {name.split(".")[0] for name, own in network.named_parameters() if not torch.equal(own, before[name])}
    assert moved == {"layer3", "layer4"}
    with pytest.raises(InputError, match=r'no layer "layer9"\. Did you mean'):
        train(first_trained_layer="layer9")


@pytest.mark.parametrize("name", ["chillax", "refine"])
def test_a_probe_knows_the_classes_before_training_has_moved_anything(train, data, name):
    tree, _, test, _ = data
    tuner = train(name, start_from_probe=True, freeze_batch_norm=True, max_steps=1, warmup_lr=1e-12)
    best = rank_leaves(tuner.leaf_log_probabilities(test.images.paths()))[:, 0]
    assert (tuner.state.step, tree.leaf_nodes[best].tolist()) == (1, test.labels.tolist())


def test_a_network_with_dead_features_is_said_to_stay_at_chance(train, data, caplog):
    tree, samples, _, _ = data
    tuner, checked = train(epochs=8, batch_size=6), (samples.images.paths(), tree.leaves_under[samples.labels])
    assert tuner.check_learning(*checked) == {}
    assert "at chance" not in caplog.text
    tuner.network.backbone.network.bn1.bias.data.fill_(-1e3)
    assert tuner.check_learning(*checked) == {"failure": "at_chance"}
    assert "stays at chance" in caplog.text


def test_leaves_only_takes_as_many_steps_as_the_others(train, data):
    assert train("leaves_only", labels=np.where(np.arange(18) < 3, data[1].labels, 0)).state.step == 10


def test_its_epochs_can_instead_pass_over_only_the_images_that_it_uses(train, data):
    labels = np.where(np.arange(18) < 3, data[1].labels, 0)
    assert train("leaves_only", labels=labels, epoch_images="used").state.step == 2


def test_a_trial_passes_through_the_whole_schedule(train):
    table1 = {"epochs": 20, "max_lr": 0.02, "period_epochs": 10, "warmup_epochs": 5, "warmup_lr": 0.005, "min_lr": 0}
    assert train(**table1, max_steps=4).rates == pytest.approx([0.005, 0.01, 0.02, 0.01])


@pytest.mark.parametrize("workers", [0, 1])
def test_a_run_that_is_stopped_twice_ends_with_the_same_weights(train, tmp_path, workers):
    for step in (3, 7):
        with pytest.raises(InputError, match=f"at step {step}"):
            train(checkpoint=Checkpoint(tmp_path / "saved", "run", 10), signals={step: signal.SIGTERM}, workers=workers)
    resumed = train(checkpoint=Checkpoint(tmp_path / "saved", "run", 10))
    assert len(resumed.rates) == 3
    assert_same_weights(resumed, train())


class WithEverything(Proden):
    """State per image, two views, and a parameter."""

    sees_two_views = True

    def __init__(self, tree):
        super().__init__(tree)
        self.scale, self.views_differ = torch.nn.Parameter(torch.ones(())), []

    def loss_of_views(self, weak, strong, targets):
        self.views_differ.append(not torch.allclose(weak, strong))
        return self.loss(self.scale * strong, targets)


def test_revised_targets_a_losss_parameter_and_the_strong_view_survive_a_stop(train, data, tmp_path):
    coarse = np.where(np.arange(18) % 2, data[1].labels, 0)
    whole = train(WithEverything, labels=coarse)
    assert whole.method.views_differ == [True] * 10
    assert whole.method.scale.item() != 1
    assert (whole.state.targets[::2].std(dim=1) > 0).all()  # they were uniform

    with pytest.raises(InputError, match="at step 6"):
        train(WithEverything, Checkpoint(tmp_path / "saved", "run", 10), {6: signal.SIGTERM}, coarse)
    resumed = train(WithEverything, Checkpoint(tmp_path / "saved", "run", 10), labels=coarse)
    assert_same_weights(resumed, whole)
    assert resumed.method.scale.item() == whole.method.scale.item()


@pytest.mark.parametrize(("minutes", "signals", "saved_at"), [(10, {2: signal.SIGUSR1}, 2), (0, {}, 5), (10, {}, 0)])
def test_a_crash_resumes_from_the_warning_or_the_last_period(train, tmp_path, minutes, signals, saved_at):
    before = signal.signal(signal.SIGUSR2, signal.default_int_handler)  # stands in for a kill without notice
    with pytest.raises(KeyboardInterrupt):
        train(checkpoint=Checkpoint(tmp_path / "saved", "run", minutes), signals=signals | {6: signal.SIGUSR2})
    signal.signal(signal.SIGUSR2, before)
    assert len(train(checkpoint=Checkpoint(tmp_path / "saved", "run", 10)).rates) == 10 - saved_at


def test_a_stale_or_damaged_checkpoint_is_never_resumed(train, tmp_path):
    train(checkpoint=Checkpoint(tmp_path / "saved", "one run", 10), max_lr=0.02)
    assert_same_weights(train(checkpoint=Checkpoint(tmp_path / "saved", "another", 10)), train())
    (tmp_path / "saved").write_bytes((tmp_path / "saved").read_bytes()[:5000])
    assert len(train(checkpoint=Checkpoint(tmp_path / "saved", "another", 10)).rates) == 10


def with_a_buffer(tree):
    method = create_method("marginal", tree)
    method.register_buffer("shares", torch.ones(3))
    return method


@pytest.mark.parametrize(
    ("name", "replacement", "steps_left"),
    [
        ("network/backbone.network.bn1.weight", {}, 5),
        ("network/head.bias", {"network/head.bias": torch.zeros(1)}, 5),
        ("method/shares", {}, 0),  # as in the first releases
    ],
)
def test_a_checkpoint_is_resumed_only_with_the_whole_network(train, tmp_path, name, replacement, steps_left):
    path = tmp_path / "saved"
    train(with_a_buffer, Checkpoint(path, "run", 10), epochs=1)
    with safe_open(path, "pt") as stored:
        metadata, tensors = stored.metadata(), {key: own.clone() for key, own in load_file(path).items()}
    del tensors[name]
    save_file(tensors | replacement, path, metadata)
    assert len(train(with_a_buffer, Checkpoint(path, "run", 10), epochs=1).rates) == steps_left


def test_a_diverged_run_fails_and_saves_nothing(train, tmp_path):
    with pytest.raises(DivergedError, match="diverged"):
        train(checkpoint=Checkpoint(tmp_path / "saved", "run", 10), max_lr=1e20)
    assert not (tmp_path / "saved").exists()
