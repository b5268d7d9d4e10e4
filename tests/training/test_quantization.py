"""A transformer in 8-bit integers, and which models get them."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from support.generated import write_table

import everylabel
from everylabel.features import photographs
from everylabel.features.backbones import Backbone
from everylabel.features.quantization import quantize
from everylabel.features.settings import PHOTOGRAPH_RECIPE

pytestmark = pytest.mark.xdist_group("timm")


@pytest.fixture
def transformer():
    """With no parameter left at its neutral first value."""
    torch.manual_seed(0)
    network = timm.create_model("test_vit", depth=2, init_values=1).eval().requires_grad_(False)
    for parameter in network.parameters():
        parameter.add_(torch.randn_like(parameter) * (0.3 if parameter.ndim == 1 else 0.1))
    return network


def errors_by_token(transformer, tokens):
    """As shares of what the blocks add to each token."""
    exact = transformer.blocks(tokens)
    quantize(transformer)
    return (transformer.blocks(tokens) - exact).norm(dim=-1) / (exact - tokens).norm(dim=-1)


def test_blocks_compute_the_same_to_a_few_percent(transformer):
    assert errors_by_token(transformer, torch.randn(1, 20, 64)).max() < 0.06


def test_one_huge_activation_does_not_blur_the_other_tokens(transformer):
    tokens, last = torch.randn(1, 20, 64), transformer.blocks[-1]
    tokens[0, 0, 0] = 1000
    last.mlp.fc1.weight[0], last.mlp.fc1.bias[0] = 100 * torch.eye(64)[0], -500  # only the first token gets past that
    assert errors_by_token(transformer, tokens)[0, 1:].max() < 0.06


def test_the_class_token_alone_is_the_same_as_among_all(transformer):
    tokens = torch.randn(1, 20, 64)
    exact = transformer.blocks(tokens)[:, :1]
    quantize(transformer, class_token_block=2)
    torch.testing.assert_close(transformer.blocks(tokens), exact, atol=0.05 * exact.abs().max().item(), rtol=0)


@pytest.fixture
def fit(tmp_path, monkeypatch):
    """Fits on photographs, with a tiny transformer in the default backbone's place."""
    monkeypatch.setattr(photographs, "PHOTOGRAPH_BACKBONE", "test_vit")
    monkeypatch.setattr(photographs, "PHOTOGRAPH_RECIPE", replace(PHOTOGRAPH_RECIPE, blocks=(5, 6)))
    torch.manual_seed(0)
    Backbone("test_vit", None, 64).save(weights := tmp_path / "weights.safetensors")
    options = {"backbone": "test_vit", "weights": weights, "image_size": 64, "cache": tmp_path / "cache"}
    data = write_table(tmp_path / "data")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)
    return lambda: everylabel.fit(data, tmp_path / "model", **options)


def formats_in(cache):
    return {folder.name for folder in cache.glob("photographs/*/*")}


def test_a_model_that_learned_from_integers_gets_them_even_beside_a_gpu(fit, tmp_path, monkeypatch):
    fit()
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    predicted = everylabel.predict(tmp_path / "model", tmp_path / "data/images", cache=tmp_path / "other")
    assert formats_in(tmp_path / "other") == formats_in(tmp_path / "cache") == {"onnx-int8"}
    assert predicted.leaf_1.value_counts().to_dict() == {"cat": 8, "dog": 8, "car": 8}


def test_a_model_from_before_the_integers_never_gets_them(fit, tmp_path):
    fit()
    card = json.loads((path := tmp_path / "model/model.json").read_text())
    del card["backbone"]["recipe"]["in_integers"]
    path.write_text(json.dumps(card))
    everylabel.predict(tmp_path / "model", tmp_path / "data/images", cache=tmp_path / "cache")
    assert len(formats_in(tmp_path / "cache") & {"float32", "bfloat16"}) == 1


def test_an_image_gets_the_same_features_in_any_company(fit, tmp_path):
    fit()
    backbone = {"backbone": "test_vit", "weights": tmp_path / "weights.safetensors", "image_size": 64}
    options = photographs.ImageOptions(**backbone, cache=tmp_path / "other")
    paths, digests = sorted((tmp_path / "data/images").iterdir())[:3], [bytes([number]) * 32 for number in range(4)]
    together, _ = photographs.photograph_features(paths, digests[:3], options)
    alone, _ = photographs.photograph_features(paths[1:2], digests[3:], options)
    assert np.array_equal(alone[0], together[1])


def test_a_refit_on_cached_features_imports_no_network(fit, tmp_path):
    fit()
    code = (
        "import sys, dataclasses, everylabel, everylabel.features.photographs as p; p.PHOTOGRAPH_BACKBONE = 'test_vit';"
        "p.PHOTOGRAPH_RECIPE = dataclasses.replace(p.PHOTOGRAPH_RECIPE, blocks=(5, 6));"
        "everylabel.fit('data', 'model'); print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert {"torch", "onnxruntime", "pandas"} & set(done.stdout.split()) == {"pandas"}
