import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from support.generated import TINY_BACKBONE, write_awkward_images, write_table, write_weights
from torchvision import transforms

from everylabel import InputError
from everylabel.features.backbones import Backbone
from everylabel.features.photographs import Extractor
from everylabel.features.pipeline import ImageBatches, InOrder, Shuffled, to_square
from everylabel.training.settings import Training

pytestmark = pytest.mark.xdist_group("timm")
CPU = torch.device("cpu")


@pytest.fixture
def paths(tmp_path):
    write_awkward_images(awkward := [tmp_path / f"{number}.JPEG" for number in range(3)])
    return [*sorted((write_table(tmp_path, count=3) / "images").iterdir()), *awkward]


def test_each_pass_shows_every_image_once_with_any_crop_and_flip():
    views = [view for step in range(250) for view in Shuffled(10, 4, 250, seed=0).views(step, slack=2)]
    passes = np.reshape([view.row for view in views], (100, 10))
    assert (np.sort(passes) == np.arange(10)).all()
    assert len(np.unique(passes, axis=0)) == 100
    assert len({view[1:] for view in views}) == 3 * 3 * 2


def test_a_batch_equals_torchvisions_resize_crop_and_flip(paths):
    order = Shuffled(len(paths), 12, 1, seed=0)
    [(_, images)] = ImageBatches(paths, order, (32, 24)).stream(CPU)
    for image, view in zip(images, order.views(0, slack=8), strict=True):
        square = transforms.Resize((32, 32))(Image.open(paths[view.row]).convert("RGB"))
        crop = np.array(transforms.functional.crop(square, view.top, view.left, 24, 24), dtype=int)
        assert np.abs(image.numpy() - (crop[:, ::-1] if view.is_flipped else crop)).max() <= 2


@pytest.mark.parametrize("workers", [0, 2])
def test_cached_images_are_the_same_and_need_their_files_only_once(paths, workers):
    plain, cached = (ImageBatches(paths, Shuffled(6, 4, 6, seed=0), (32, 24), cache=own) for own in (False, True))
    expected = list(plain.stream(CPU))
    torch.testing.assert_close(list(cached.stream(CPU, workers)), expected)
    for path in paths:
        path.unlink()
    torch.testing.assert_close(list(cached.stream(CPU, workers)), expected)


def test_an_image_that_breaks_later_is_named_without_a_workers_traceback(paths):
    paths[1].write_text("no image")
    with pytest.raises(InputError, match=rf"^{paths[1]} is not a readable image"):
        list(ImageBatches(paths, InOrder(len(paths), 2), (32, 32)).stream(CPU, workers=1))


@pytest.mark.parametrize("threads", [1, 3])
def test_features_equal_a_plain_timm_loop(paths, tmp_path, threads):
    weights = write_weights(tmp_path / "weights.safetensors")
    model = timm.create_model(TINY_BACKBONE, num_classes=0).eval()
    model.load_state_dict(load_file(weights))
    steps = [transforms.Resize((36, 36), transforms.InterpolationMode.BICUBIC), transforms.CenterCrop(32)]
    steps += [transforms.ToTensor(), transforms.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])]
    expected = model(torch.stack([transforms.Compose(steps)(Image.open(path).convert("RGB")) for path in paths]))
    settings = Training(backbone=TINY_BACKBONE, image_size=36, crop_size=32)
    found = Extractor(settings, weights).features(paths, tmp_path / "cache", threads)
    assert found == pytest.approx(expected.detach().numpy(), abs=0.01 * expected.abs().max().item())


def test_weights_of_another_network_and_unknown_backbones_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not hold weights of test_efficientnet"):
        Backbone("test_efficientnet", write_weights(tmp_path / "weights.safetensors"), 32)
    with pytest.raises(InputError, match=r'Did you mean "resnet50\.a1_in1k"'):
        Backbone("resnet50.a1_in1", None, 32)


def test_padding_keeps_a_specimens_shape_and_continues_its_ground():
    pixels = torch.full((20, 80, 3), 200, dtype=torch.uint8)
    pixels[4:16, 34:46] = 0  # a black square
    pixels[0, :6] = 0  # and a speck on the edge
    square = to_square(pixels, 40, "pad", "bicubic")[..., 0]
    assert (square[17:23, 17:23] < 100).all()
    assert (square[:, 5:] < 100).sum() == 6 * 6
    assert square[:15].unique().tolist() == square[25:].unique().tolist() == [200]


def test_extracting_leaves_torch_its_threads(paths, tmp_path):
    extractor = Extractor(Training(backbone=TINY_BACKBONE, image_size=32), write_weights(tmp_path / "w.safetensors"))
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    extractor.features(paths, tmp_path / "cache")
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 4


def test_no_process_is_started_where_it_would_run_the_users_script_again(paths, monkeypatch):
    batches = ImageBatches(paths, InOrder(len(paths), 1), (32, 32))
    expected = list(batches.stream(CPU))
    monkeypatch.setattr("multiprocessing.get_start_method", lambda allow_none: "spawn")
    monkeypatch.delattr("multiprocessing.process.BaseProcess.start")
    torch.testing.assert_close(list(batches.stream(CPU, workers=2)), expected)
