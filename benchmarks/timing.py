"""Side-by-side timing, and the rows of the tables that benchmarks print."""

import sys
import tarfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from everylabel.hierarchy import Hierarchy
from everylabel.studies.datasets.locate import data_folder


class Row(NamedTuple):
    work: str
    against: str
    result: str
    target: str = ""
    is_met: bool | None = None


def medians(*jobs: Callable[[], Any], repeats: int, inner: int = 1, warm_up: bool = True) -> list[float]:
    """Seconds of processor time per call. The jobs take turns, so that a busy machine slows them alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats + warm_up):
        for own, job in zip(times, jobs, strict=True):
            started = time.process_time()
            for _ in range(inner):
                job()
            own.append((time.process_time() - started) / inner)
    return [median(own[warm_up:]) for own in times]


def faster(
    work: str, against: str, ours: float, theirs: float, target: float, also: str = "", holds: bool = True
) -> Row:
    """`also` words a further condition, and `holds` says whether it is met."""
    result = f"{theirs / ours:.2f} times faster ({duration(ours)} against {duration(theirs)}){also}"
    return Row(work, against, result, f"{target:g} times", theirs / ours >= target and holds)


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def print_table(title: str, rows: Iterable[Row]) -> None:
    print(f"\n## {title}\n\n| Work | Against | Measured | Target | Met |\n| --- | --- | --- | --- | --- |", flush=True)
    for *cells, is_met in rows:
        print(f"| {' | '.join(cells)} | {'' if is_met is None else 'yes' if is_met else 'no'} |", flush=True)


def real_hierarchy(name: str) -> Hierarchy:
    """Of nabirds or ilsvrc2012, from <name>-metadata.tar.gz in the data folder."""
    from everylabel.hierarchy.wordnet import hypernym_closure
    from everylabel.studies.datasets.formats.birds import NABirds

    archive = data_folder() / f"{name}-metadata.tar.gz"
    if not archive.is_file():
        sys.exit(f"This benchmark needs {archive.name} in the folder that EVERYLABEL_DATA names.")
    with TemporaryDirectory() as scratch, tarfile.open(archive) as tar:
        tar.extractall(scratch, filter="data")
        root = Path(scratch, name)
        return (
            NABirds.read_hierarchy(root)
            if name == "nabirds"
            else hypernym_closure((root / "wnids.txt").read_text().split())
        )
