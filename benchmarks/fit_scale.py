"""Time and peak memory of the real `everylabel fit`, on generated embeddings of growing number.

python benchmarks/fit_scale.py --rows 50000 500000 --leaves 5000
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from everylabel.common.spreadsheet import csv_text

FAN_OUT = (10, 10, 5)  # species per genus, genera per family, families per order
RANKS = ("species", "genus", "family", "order")
LABEL_SHARES = (0.3, 0.25, 0.2, 0.15, 0.1)  # of labels at each of those ranks, and at the root
WRONG = 0.05


def generate(folder: Path, rows: int, leaves: int, width: int) -> None:
    """Gaussian classes whose means drift apart down the hierarchy. Written in chunks, to keep this process small."""
    rng = np.random.default_rng(0)
    taxa = np.arange(leaves)[:, None] // np.cumprod([1, *FAN_OUT])
    names = [[f"{rank.title()}{number}" for rank, number in zip(RANKS, row, strict=True)] for row in taxa.tolist()]
    (folder / "hierarchy.csv").write_text(csv_text([RANKS, *names]))
    means = sum(rng.standard_normal((column.max() + 1, width), np.float32)[column] for column in taxa.T)
    spread = np.float32(np.sqrt(width) / 5)  # about as hard at any width
    with (folder / "features.npy").open("wb") as features, (folder / "labels.csv").open("w") as labels:
        np.lib.format.write_array_header_1_0(features, {"descr": "<f4", "fortran_order": False, "shape": (rows, width)})
        labels.write("image,label\n")
        for numbers in np.array_split(np.arange(rows), 1 + rows // 8192):
            true = rng.integers(leaves, size=len(numbers))
            features.write((means[true] + spread * rng.standard_normal((len(true), width), np.float32)).tobytes())
            named = np.where(rng.random(len(true)) < WRONG, rng.integers(leaves, size=len(true)), true)
            ranks = rng.choice(len(LABEL_SHARES), len(true), p=LABEL_SHARES)
            cells = zip(numbers, named, ranks, strict=True)
            labels.writelines(f"{number}.jpg,{[*names[leaf], ''][rank]}\n" for number, leaf, rank in cells)


def measure(data: Path, model: Path, method: str) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak gigabytes."""
    command = [sys.executable, "-m", "everylabel", "fit", str(data), "--out", str(model), "--method", method]
    started = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("The fit failed.")
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[50_000, 500_000])
    parser.add_argument("--leaves", type=int, default=5000)
    parser.add_argument("--width", type=int, default=512)
    parser.add_argument("--method", default="refine")
    options = parser.parse_args()
    print(f"Generated embeddings of width {options.width}, {options.leaves:,} leaves, {options.method}")
    print("     rows  seconds  CPU seconds  peak GB  held-out top-1  ratios to the first: rows, CPU, memory")
    first = None
    for rows in options.rows:
        with TemporaryDirectory(prefix="everylabel-") as scratch:
            (data := Path(scratch, "data")).mkdir()
            generate(data, rows, options.leaves, options.width)
            seconds, cpu, peak = measure(data, Path(scratch, "model"), options.method)
            top1 = json.loads(Path(scratch, "model", "model.json").read_text())["accuracy"]["top1"]
        first = first or (rows, cpu, peak)
        ratios = ", ".join(f"{now / then:.1f}" for now, then in zip((rows, cpu, peak), first, strict=True))
        print(f"{rows:9,} {seconds:8.0f} {cpu:12.0f} {peak:8.2f} {top1:15.1f}  {ratios}", flush=True)


if __name__ == "__main__":
    main()
