"""Generated inputs for the benchmarks of speed: photographs, a camera-trap survey, votes and a taxonomy."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

RANKS, FAN_OUT = ("species", "genus", "family"), (5, 4)  # species per genus, genera per family
SPECIES, WIDTH, ANNOTATORS = 100, 384, 100
FRAMES_PER_BURST, FRAMES_PER_CAMERA = 4, 500
LABEL_SHARES = (0.3, 0.2, 0.2, 0.3)  # of bursts that are labelled at each rank, and not at all
WRONG = 0.05
CAMERA_SIZE = (4000, 3000)  # pixels


def write_photographs(folder: Path, count: int, size: tuple[int, int]) -> list[Path]:
    """JPEGs that cost about as much to decode as photographs: smooth shapes under grain, a quarter byte per pixel.

    They lie in one class folder, as `ImageFolder` expects.
    """
    (folder / "class").mkdir(parents=True)
    rng, paths = np.random.default_rng(0), [folder / "class" / f"{number:05d}.jpg" for number in range(count)]
    grain = rng.integers(19, size=(size[1], size[0], 1), dtype=np.uint8)
    for path in paths:
        shapes = Image.fromarray(rng.integers(30, 200, size=(12, 16, 3), dtype=np.uint8))
        Image.fromarray(np.array(shapes.resize(size, Image.Resampling.BILINEAR)) + grain).save(path, quality=88)
    return paths


def write_photographed_survey(folder: Path, count: int) -> None:
    """Photographs of a camera's size, with labels that mean nothing."""
    paths, classes = write_photographs(folder, count, CAMERA_SIZE), ["fox", "badger", "roe deer", "hare"]
    (folder / "hierarchy.csv").write_text("\n".join(["species", *classes]))
    labels = pd.DataFrame({"image": [path.relative_to(folder) for path in paths], "label": np.resize(classes, count)})
    labels.to_csv(folder / "labels.csv", index=False)


def embeddings(count: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A checklist, each image's row in it, and features: Gaussian classes whose means drift apart down the ranks."""
    rng = np.random.default_rng(0)
    taxa = np.arange(SPECIES)[:, None] // np.cumprod([1, *FAN_OUT])
    checklist = pd.DataFrame({rank: [f"{rank}-{n}" for n in taxa[:, column]] for column, rank in enumerate(RANKS)})
    means = sum(rng.standard_normal((column.max() + 1, WIDTH), np.float32)[column] for column in taxa.T)
    truth = rng.integers(SPECIES, size=count)[np.arange(count) // FRAMES_PER_BURST]
    return checklist, truth, means[truth] + 4 * rng.standard_normal((count, WIDTH), np.float32)


def write_survey(folder: Path, count: int) -> None:
    """Cameras with bursts and deployments, features, a tiny JPEG per frame, and beside it a detector's output."""
    rng, (checklist, truth, features) = np.random.default_rng(1), embeddings(count)
    (cameras, frames), bursts = np.divmod(np.arange(count), FRAMES_PER_CAMERA), np.arange(count) // FRAMES_PER_BURST
    named = np.where(rng.random(count)[bursts] < WRONG, rng.integers(SPECIES, size=count)[bursts], truth)
    ranks = rng.choice(len(LABEL_SHARES), count, p=LABEL_SHARES)[bursts]
    seconds = 7200 * (frames // FRAMES_PER_BURST) + frames % FRAMES_PER_BURST
    labels = pd.DataFrame({"image": [f"camera-{own}/{frame}.jpg" for own, frame in zip(cameras, frames, strict=True)]})
    labels["label"] = checklist.assign(none="").to_numpy()[named, ranks]
    labels["time"] = pd.Timestamp("2025-05-01") + pd.to_timedelta(seconds, "s")
    deployments = pd.DataFrame({"camera": [f"camera-{own}" for own in np.unique(cameras)]})
    deployments = deployments.assign(start="2025-04-30", end="2025-06-01", latitude=51.5, longitude=4.8, utc_offset=2)
    for camera in deployments.camera:
        (folder / camera).mkdir(parents=True)
    tiny = write_photographs(folder.parent / "tiny", 1, (16, 12))[0].read_bytes()
    for image in labels.image:
        (folder / image).write_bytes(tiny + image.encode())  # so that no two are copies
    for name, sheet in {"hierarchy": checklist, "labels": labels, "deployments": deployments}.items():
        sheet.to_csv(folder / f"{name}.csv", index=False)
    np.save(folder / "features.npy", features)

    box = {"category": "1", "conf": 0.9, "bbox": [0.2, 0.2, 0.4, 0.4]}
    images = [
        {"file": image, "detections": [box | {"classifications": [[str(leaf), 0.7]]}]}
        for image, leaf in zip(labels.image, truth, strict=True)
    ]
    categories = {"detection_categories": {"1": "animal"}, "classification_categories": checklist.species.to_dict()}
    (folder.parent / "detector.json").write_text(json.dumps({"info": {}, "images": images, **categories}))


def write_votes(folder: Path, count: int) -> None:
    """Two votes an image, by people of whom the worst guesses four times in ten."""
    rng, (checklist, truth, features) = np.random.default_rng(1), embeddings(count)
    image = np.arange(count).repeat(2)
    annotator = 2 * rng.integers(ANNOTATORS // 2, size=2 * count) + np.arange(2 * count) % 2
    is_guess = rng.random(2 * count) < 0.4 * annotator / ANNOTATORS
    label = checklist.species.to_numpy()[np.where(is_guess, rng.integers(SPECIES, size=2 * count), truth[image])]
    folder.mkdir(parents=True)
    pd.DataFrame({"image": image, "label": label, "annotator": annotator}).to_csv(folder / "votes.csv", index=False)
    pd.DataFrame({"image": np.arange(count)}).to_csv(folder / "images.csv", index=False)
    np.save(folder / "features.npy", features)


def write_taxonomy(path: Path, nodes: int) -> None:
    """Each taxon has about nine children."""
    children = np.arange(1, nodes)
    parents = np.random.default_rng(0).integers(children // 12, children // 6 + 1)
    pd.DataFrame({"child": children, "parent": parents}).map("taxon {}".format).to_csv(path, index=False)
