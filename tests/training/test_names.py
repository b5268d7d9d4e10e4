"""Scores from class names, with a tiny open_clip model of random weights in a folder."""

import shutil

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image
from support.generated import EDGES, write_name_model, write_table

from everylabel import Hierarchy, InputError
from everylabel.features.images import inspect_images
from everylabel.features.name_model import NameModel
from everylabel.features.names import NameScorer, leaf_captions


def name_scores(paths, *arguments):
    return NameScorer(paths, *arguments).scores(range(len(paths)))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_name_model(tmp_path_factory.mktemp("clip"))


@pytest.fixture
def photographs(tmp_path):
    paths = sorted((write_table(tmp_path / "data", count=6) / "images").iterdir())
    return paths, inspect_images(paths)[0]


def test_scores_are_those_of_open_clips_own_recipe(model, photographs, pets, tmp_path):
    clip, preprocess = open_clip.create_model_from_pretrained(f"local-dir:{model}")
    tokens = open_clip.get_tokenizer(f"local-dir:{model}")([f"a photo of a {leaf}." for leaf in pets.leaves])
    images = torch.stack([preprocess(Image.open(path)) for path in photographs[0]])
    with torch.no_grad():
        expected = clip.eval().get_logits(images, tokens)[0].log_softmax(dim=1).numpy()
    assert np.ptp(expected, axis=0).min() > 0.3  # so the tolerance tells the images apart
    assert name_scores(*photographs, pets, str(model), tmp_path) == pytest.approx(expected, abs=0.1)


def test_a_changed_list_costs_only_its_new_names(model, photographs, pets, tmp_path, monkeypatch):
    name_scores(*photographs, pets, str(model), tmp_path)
    embed, embedded = NameModel.embed_texts, []
    monkeypatch.setattr(NameModel, "embed_texts", lambda model, texts: embedded.extend(texts) or embed(model, texts))
    shutil.rmtree(tmp_path / "data")
    longer = Hierarchy.from_edges([*EDGES, ("red_fox", "animal")])
    assert name_scores(*photographs, longer, str(model), tmp_path).shape == (6, 4)
    assert embedded == ["a photo of a red fox."]


def test_a_leaf_is_described_by_its_common_names_too():
    tree = Hierarchy.from_edges(
        [("Anas acuta", "Anas"), ("Anas crecca", "Anas")], other_names=[("Teal", "Anas crecca")]
    )
    assert leaf_captions(tree) == [["a photo of a Anas acuta."], ["a photo of a Anas crecca.", "a photo of a Teal."]]


def test_a_ranked_list_adds_the_lineage_and_names_the_genus_once():
    edges = [("Anatidae", "birds"), ("Anas", "Anatidae"), ("Anas acuta", "Anas"), ("Anas crecca", "Anas")]
    tree = Hierarchy.from_edges(edges, ranks={"Anatidae": "family", "Anas": "genus"})
    assert leaf_captions(tree)[0] == ["a photo of a Anas acuta.", "a photo of Anatidae Anas acuta."]


def test_pickled_weights_are_refused(model, pets, tmp_path):
    shutil.copy(model / "open_clip_config.json", tmp_path)
    (tmp_path / "open_clip_pytorch_model.bin").write_text("never read")
    with pytest.raises(InputError, match=r"no open_clip_model\.safetensors.*Pickles are never loaded"):
        name_scores([], [], pets, str(tmp_path), tmp_path)
