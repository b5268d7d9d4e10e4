"""`predict` on a folder of photographs: the cache, files that go wrong during a run, and bursts."""

import shutil
from dataclasses import replace
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support.generated import COLOURS, TINY_BACKBONE, write_table, write_weights

import everylabel
from everylabel.features import pipeline
from everylabel.features.settings import PHOTOGRAPH_RECIPE, PLAIN
from everylabel.hierarchy import Hierarchy
from everylabel.model import predict as task
from everylabel.model.fitted import Model
from everylabel.model.folder import replacing


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    backbone = {"backbone": TINY_BACKBONE, "weights": write_weights(folder / "w.safetensors"), "image_size": 224}
    everylabel.fit(write_table(folder / "data"), folder / "model", method="marginal", cache=folder / "c", **backbone)
    return folder


@pytest.fixture
def new(fitted, tmp_path):
    return shutil.copytree(fitted / "data/images", tmp_path / "new")


@pytest.fixture
def predict(fitted, new, tmp_path):
    return lambda model=fitted / "model": everylabel.predict(model, new, top=1, cache=tmp_path / "cache")


def write(model, folder, **card):
    with replacing(folder, model.card | card) as stage:
        model.write(stage)


def before_each_decoding(monkeypatch, action):
    decode = pipeline.open_image
    monkeypatch.setattr(pipeline, "open_image", lambda path, **size: action(path) or decode(path, **size))


def test_an_interrupted_run_goes_on_and_a_finished_one_is_not_repeated(predict, new, monkeypatch):
    decoded = []

    def interrupt_the_tenth(path):
        if path == sorted(new.iterdir())[9]:
            raise KeyboardInterrupt

    before_each_decoding(monkeypatch, interrupt_the_tenth)
    with pytest.raises(KeyboardInterrupt):
        predict()
    monkeypatch.undo()
    before_each_decoding(monkeypatch, decoded.append)
    resumed = predict()
    assert len(decoded) == 24 - 8  # two batches of four were finished
    assert predict().equals(resumed)
    assert len(decoded) == 24 - 8


def test_files_that_vanish_during_the_run_cost_only_their_rows(predict, new, monkeypatch):
    whole_batch_and_one = sorted(new.iterdir())[4:9]
    before_each_decoding(monkeypatch, lambda path: path.unlink() if path in whole_batch_and_one else None)
    predicted = predict()
    assert predicted.error.dropna().to_dict() == dict.fromkeys(range(4, 9), "The file is missing.")
    for image, leaf in predicted.dropna(subset="leaf_1")[["image", "leaf_1"]].to_numpy():
        assert leaf == list(COLOURS)[int(image.rpartition("/")[2].removesuffix(".jpg")) % 3]


def test_a_model_keeps_its_recipe_and_one_that_names_none_gets_the_plain_one(fitted, tmp_path):
    model = Model.read(fitted / "model")
    model = replace(model, extractor=replace(model.extractor, recipe=PHOTOGRAPH_RECIPE))
    write(model, tmp_path / "new")
    assert Model.read(tmp_path / "new").extractor.recipe == PHOTOGRAPH_RECIPE
    write(model, tmp_path / "old", backbone={"name": TINY_BACKBONE, "image_size": 224})
    assert Model.read(tmp_path / "old").extractor.recipe == PLAIN


def test_a_doubtful_frame_follows_its_burst_across_chunks(predict, fitted, new, tmp_path, monkeypatch):
    model = Model.read(fitted / "model")
    model = replace(model, classifier=replace(model.classifier, burst_cohesion=1.0, temperature=1.0))
    write(model, tmp_path / "cohesive")
    pixels = np.array(Image.open(new / "0.jpg"))
    pixels[:, 24:] = COLOURS["car"]  # half a cat, half a car
    Image.fromarray(pixels).save(new / "doubtful.jpg")
    alone = predict(tmp_path / "cohesive")
    assert alone.leaf_1.iloc[-1] != "dog"

    (new / "images.csv").write_text("image,sequence\ndoubtful.jpg,s\n1.jpg,s\n4.jpg,s\n7.jpg,s\n")  # with three dogs
    together = predict(tmp_path / "cohesive")
    in_burst = together.image.str.contains(r"/(?:doubtful|1|4|7)\.jpg")
    assert together.leaf_1[in_burst].tolist() == ["dog"] * 4
    assert together[~in_burst].equals(alone[~in_burst])

    frame = alone[["image"]].assign(sequence=np.where(in_burst, "s", None))
    assert everylabel.predict(tmp_path / "cohesive", frame, top=1, cache=tmp_path / "cache").equals(together)

    monkeypatch.setattr(task, "_IMAGES_AT_ONCE", 5)
    pd.testing.assert_frame_equal(predict(tmp_path / "cohesive"), together, atol=2e-4)


def test_a_refit_waits_until_the_model_is_read(fitted, tmp_path, monkeypatch):
    folder = shutil.copytree(fitted / "model", tmp_path / "model")
    earlier = Model.read(folder)
    later = replace(earlier, label_counts=earlier.label_counts + 1)
    refit = Thread(target=write, args=(later, folder))
    read_hierarchy = Hierarchy.read

    def read_while_a_refit_ends(path):
        refit.start()
        refit.join(timeout=2)  # enough to replace the head, if nothing holds the refit back
        return read_hierarchy(path)

    with monkeypatch.context() as patch:
        patch.setattr(Hierarchy, "read", read_while_a_refit_ends)
        read_meanwhile = Model.read(folder)
    refit.join()
    assert np.array_equal(read_meanwhile.label_counts, earlier.label_counts)
    assert np.array_equal(Model.read(folder).label_counts, later.label_counts)
