"""Stored predictions: per run, its facts and the best-ranked leaves of every test image."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from everylabel.common.errors import InputError
from everylabel.common.files import atomic, require_version
from everylabel.hierarchy import Hierarchy
from everylabel.noise.setting import NoiseSetting

if TYPE_CHECKING:
    from torch import Tensor

FORMAT_VERSION = 1
RANKS = 5


@dataclass(frozen=True)
class RankedRun:
    facts: dict[str, Any]
    ranking: NDArray[Any]  # test images × ranks, as positions in `tree.leaves`


def run_facts(
    dataset: str, method: str, setting: NoiseSetting, seed: int, tree: Hierarchy, labels: NDArray[Any], samples: int
) -> dict[str, Any]:
    """`samples` is how many training images the method could use."""
    identity = {"dataset": dataset, "method": method, **setting._asdict(), "seed": seed}
    return identity | {"precise_share": round(100 * float(tree.is_leaf[labels].mean()), 4), "samples": samples}


def rank_leaves(scores: Iterable[Tensor]) -> NDArray[Any]:
    """From chunks of rows with a score per leaf."""
    return np.concatenate([chunk.topk(min(RANKS, chunk.shape[1])).indices.numpy() for chunk in scores])


def guess_leaves(images: int, leaves: int, seed: int) -> NDArray[Any]:
    """What stands in for a method that was left no sample to learn from."""
    rng = np.random.default_rng(seed)
    return np.array([rng.choice(leaves, min(RANKS, leaves), replace=False) for _ in range(images)])


def write_runs(path: Path, runs: Sequence[RankedRun]) -> None:
    rankings = np.stack([run.ranking for run in runs], axis=-1)  # runs agree on an image, which compresses well
    header = json.dumps({"version": FORMAT_VERSION, "runs": [run.facts for run in runs]})
    with atomic(path) as partial:
        np.savez_compressed(partial, header=header, rankings=rankings.astype(np.min_scalar_type(rankings.max())))


def read_runs(path: Path) -> list[RankedRun]:
    try:
        with np.load(path, allow_pickle=False) as stored:
            header, rankings = json.loads(str(stored["header"])), stored["rankings"]
    except (BadZipFile, EOFError, KeyError, ValueError, zlib.error):
        raise InputError(f"{path} does not hold predictions, or is damaged.") from None
    require_version(path, header.get("version"), FORMAT_VERSION)
    return [RankedRun(facts, rankings[..., index].astype(np.int64)) for index, facts in enumerate(header["runs"])]


Run = RankedRun  # its name in the first release
