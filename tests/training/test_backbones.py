"""Backbones of a fixed input size, and those from a hub. The hub is a cache folder that the test fills."""

import json
import shutil
from unittest.mock import Mock

import pytest
import timm
import torch
from huggingface_hub import errors
from safetensors.torch import save_file

from everylabel import InputError
from everylabel.features.backbones import Backbone
from everylabel.features.photographs import photograph_features
from everylabel.features.settings import PHOTOGRAPH_RECIPE, PLAIN, BackboneSettings, ImageOptions, Recipe
from everylabel.features.weights import download_weights

IMAGES = torch.randint(256, (2, 64, 64, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
VIT = {"architecture": "test_vit", "model_args": {"depth": 1}, "pretrained_cfg": {"mean": [0.1] * 3, "std": [0.2] * 3}}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    answer_downloads_with(monkeypatch, errors.EntryNotFoundError)


def answer_downloads_with(monkeypatch, kind):
    def refuse(*_, **__):
        raise kind.__new__(kind)  # the constructors want an HTTP response

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)


def publish(cache, config, network=None):
    repository = cache / "models--lab--plankton"
    (files := repository / "snapshots" / "0").mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("0")
    (files / "config.json").write_text(json.dumps(config))
    (files / "pytorch_model.bin").write_text("never read")
    if network:
        save_file(network.state_dict(), files / "model.safetensors")
    return "hf-hub:lab/plankton"


def test_a_hub_model_keeps_its_arguments_and_colours_and_needs_only_its_weights_file(tmp_path):
    network = timm.create_model("test_vit", depth=1, img_size=64, num_classes=7).eval()
    name = publish(tmp_path / "cache", VIT, network)
    weights = shutil.copy(download_weights(name, tmp_path / "cache"), tmp_path / "copy.safetensors")
    shutil.rmtree(tmp_path / "cache")
    Backbone(name, weights, 64).save(tmp_path / "saved.safetensors")
    pixels = (IMAGES.permute(0, 3, 1, 2) / 255 - 0.1) / 0.2
    expected = network.forward_head(network.forward_features(pixels), pre_logits=True)
    assert torch.allclose(Backbone(name, tmp_path / "saved.safetensors", 64).eval()(IMAGES), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (VIT, "lab/plankton has no model.safetensors. Pickled weights are never loaded"),
        ({"architectures": ["Dinov2Model"]}, "no architecture of timm .* features.npy"),
        ({"architecture": "hf-hub:lab/other"}, "no architecture of timm"),
        ([], "no architecture of timm"),
    ],
)
def test_a_hub_model_that_cannot_be_used_is_explained(tmp_path, config, message):
    with pytest.raises(InputError, match=message):
        download_weights(publish(tmp_path, config), tmp_path)


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [
        (errors.GatedRepoError, "Accept its terms at https://huggingface.co/lab/plankton, .* log in"),
        (errors.RepositoryNotFoundError, "Check the name"),
        (errors.EntryNotFoundError, "--names-model hf-hub:imageomics/bioclip-2"),
        (errors.LocalEntryNotFoundError, "Run this once with a network"),
    ],
)
def test_each_failure_of_the_hub_gets_its_own_remedy(tmp_path, monkeypatch, failure, remedy):
    answer_downloads_with(monkeypatch, failure)
    with pytest.raises(InputError, match=remedy):
        download_weights("hf-hub:lab/plankton", tmp_path)


def test_a_hubs_arguments_cannot_name_a_pickle(tmp_path):
    config = VIT | {"model_args": {"checkpoint_path": "pytorch_model.bin"}}
    name = publish(tmp_path, config, timm.create_model("test_vit"))
    with pytest.raises(InputError, match="multiple values"):
        Backbone(name, download_weights(name, tmp_path), 64)


@pytest.mark.parametrize("name", ["test_vit", "eva02_tiny_patch14_224"])
def test_weights_follow_to_another_image_size(tmp_path, name):
    (native := Backbone(name, None, 112)).save(tmp_path / "weights.safetensors")
    smaller = Backbone(name, tmp_path / "weights.safetensors", 64)
    assert torch.equal(smaller.network.patch_embed.proj.weight, native.network.patch_embed.proj.weight)
    assert smaller(IMAGES).shape == (2, native.width)


def test_joined_blocks_are_the_class_tokens_of_the_network_cut_off_after_each(tmp_path):
    (plain := Backbone("test_vit", None, 64).eval()).save(tmp_path / "weights.safetensors")
    joined = Backbone("test_vit", tmp_path / "weights.safetensors", 64, Recipe(blocks=(2, 6))).eval()(IMAGES)
    whole = plain(IMAGES)
    plain.network.blocks = plain.network.blocks[:2]
    assert torch.allclose(joined, torch.cat([plain(IMAGES), whole], dim=1), atol=1e-5)


def test_a_size_that_cannot_work_names_one_that_does():
    with pytest.raises(InputError, match=r"cannot take RGB images of 8 px .* image size of 160"):
        Backbone("test_vit", None, 8)


@pytest.mark.parametrize(("own", "expected"), [(False, "vit_small_patch14_dinov2.lvd142m"), (True, "resnet50.a1_in1k")])
def test_photographs_get_dinov2_unless_weights_are_given_alone(tmp_path, monkeypatch, own, expected):
    (weights := tmp_path / "weights.safetensors").touch()
    monkeypatch.setattr("everylabel.features.photographs.download_weights", lambda *_: weights)
    monkeypatch.setattr("everylabel.features.photographs.Extractor.store", Mock())
    _, extractor = photograph_features([], [], ImageOptions(weights=weights if own else None, cache=tmp_path))
    assert (extractor.training.backbone, extractor.training.crop) == (expected, 224)
    assert extractor.recipe == (PLAIN if own else PHOTOGRAPH_RECIPE)
    assert BackboneSettings().backbone == "resnet50.a1_in1k"  # of a study file that names none
