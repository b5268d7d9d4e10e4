"""How far the records per species are off when a third of a camera trap's frames are labelled. The times are generated.

python benchmarks/records.py [SEEDS]      (needs embeddings/camera-trap.npz in EVERYLABEL_DATA)
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import everylabel
from everylabel.studies.datasets.locate import data_folder

MINUTES = 30
FOLLOWS_SOON = 0.3  # the share of bursts that come within 20 minutes of the last, whatever either shows


def frames_with_times(stored: np.lib.npyio.NpzFile, rng: np.random.Generator) -> pd.DataFrame:
    """The bursts in the camera's own order, with a second between frames."""
    frames = pd.DataFrame({"image": [f"{row}.jpg" for row in range(len(stored["y"]))], "truth": stored["y"]})
    burst = np.unique(stored["sequence"], return_inverse=True)[1]
    count = burst.max() + 1
    gaps = np.where(rng.random(count) < FOLLOWS_SOON, rng.uniform(1, 20, count), rng.exponential(600, count) + 1)
    seconds = (60 * gaps.cumsum()).round()[burst] + frames.groupby(burst).cumcount()
    return frames.assign(burst=burst, time=pd.Timestamp("2025-05-01") + pd.to_timedelta(seconds, unit="s"))


def true_records(frames: pd.DataFrame) -> pd.Series:
    animals = frames[frames.truth != "empty"].sort_values("time")
    starts = ~(animals.groupby("truth").time.diff() <= pd.Timedelta(minutes=MINUTES))
    return starts.groupby(animals.truth).sum()


def measure(unit: str, seed: int) -> dict[str, object]:
    """`unit` is what is labelled at random: single frames, or whole bursts, which leaves most records to the model."""
    path, rng = data_folder() / "embeddings/camera-trap.npz", np.random.default_rng(seed)
    frames = frames_with_times(stored := np.load(path), rng)
    units = frames.burst.to_numpy() if unit == "bursts" else np.arange(len(frames))
    is_labelled = rng.permutation(units.max() + 1)[units] < (units.max() + 1) / 3
    with TemporaryDirectory() as scratch:
        survey, model, out = (Path(scratch, name) for name in ("survey", "model", "out"))
        survey.mkdir()
        labels = frames[["image", "time"]].assign(label=frames.truth.where(is_labelled, ""), group="camera")
        labels.to_csv(survey / "labels.csv", index=False)
        (survey / "hierarchy.csv").write_text(path.with_suffix(".csv").read_text())
        np.save(survey / "features.npy", stored["x"].astype(np.float32))
        everylabel.fit(survey, model)
        everylabel.export(survey, model, out, format="camtrapr")
        found = pd.read_csv(out / "record_table.csv").Species.value_counts()
    truth = true_records(frames)
    errors = {
        name: round(100 * counts.sub(truth, fill_value=0).abs().sum() / truth.sum(), 1)
        for name, counts in {"off, %": found, "off from the labels alone, %": true_records(frames[is_labelled])}.items()
    }
    return {"labelled": unit, "seed": seed, "true records": truth.sum(), "found": found.sum(), **errors}


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 3)
    rows = [measure(unit, seed) for unit in ("frames", "bursts") for seed in seeds]
    print(pd.DataFrame(rows).to_string(index=False))
