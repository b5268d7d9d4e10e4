"""What a run keeps of its predictions: its facts and the best-ranked leaves of every test image, and their file."""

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

from everylabel.common.files import atomic, damage_reported, require_version
from everylabel.common.messages import InputError
from everylabel.hierarchy import Hierarchy
from everylabel.metrics.heights import lca_heights_with_leaves
from everylabel.metrics.ranking import DISTANCE_RANKS
from everylabel.metrics.specificity import confident_nodes
from everylabel.noise.setting import NoiseSetting
from everylabel.training.settings import Decision

if TYPE_CHECKING:
    from torch import Tensor

FORMAT_VERSION = 1
RANKS = 5  # kept in predictions/
_ALL_RANKS = max(DISTANCE_RANKS)  # kept in probabilities/


@dataclass(frozen=True)
class RankedRun:
    """One run's predictions. Only probabilities/ has the optional fields, so that predictions/ can be committed."""

    facts: dict[str, Any]
    ranking: NDArray[Any]  # test images × ranks, as positions in `tree.leaves`
    confidence: NDArray[Any] | None = None  # per image, the probability of the leaf that is ranked first
    confident_nodes: NDArray[Any] | None = None  # images × the thresholds of `metrics.specificity`
    probabilities: NDArray[Any] | None = None  # images × leaves, if the study keeps them


def run_facts(
    dataset: str, method: str, setting: NoiseSetting, seed: int, tree: Hierarchy, labels: NDArray[Any], samples: int
) -> dict[str, Any]:
    """What is stored with a run's predictions. `samples` is how many training images the method could use."""
    identity = {"dataset": dataset, "method": method, **setting._asdict(), "seed": seed}
    return identity | {"precise_share": round(100 * float(tree.is_leaf[labels].mean()), 4), "samples": samples}


def rank_leaves(scores: Iterable[Tensor], ranks: int = RANKS) -> NDArray[Any]:
    """Each image's best leaves, from chunks of rows with a score per leaf."""
    return np.concatenate([chunk.topk(min(ranks, chunk.shape[1])).indices.numpy() for chunk in scores])


class Decider:
    """Ranks leaves by their probability (`likeliest`), or by conditional risk minimisation (`crm`).

    The risk of naming leaf k is Σ_j P(j) · height of the lowest common ancestor of k and j (Karthik et al. 2021).
    """

    def __init__(self, tree: Hierarchy, decision: Decision = "likeliest", *, keeps_probabilities: bool = False):
        self.tree, self.keeps_probabilities = tree, keeps_probabilities
        self.costs = lca_heights_with_leaves(tree, tree.leaf_nodes).astype(float) if decision == "crm" else None

    def decide(self, log_probabilities: Iterable[Tensor]) -> RankedRun:
        """Ranks chunks of rows with a column per leaf. The run has no facts yet."""
        fields = zip(*map(self._fields_of, log_probabilities), strict=True)
        return RankedRun({}, *map(np.concatenate, fields))

    def _fields_of(self, chunk: Tensor) -> list[NDArray[Any]]:
        probabilities = chunk.exp().numpy()
        if self.costs is None:
            ranking = rank_leaves([chunk], _ALL_RANKS)
        else:  # in double precision, since the risks of unlikely siblings differ only by their tiny probabilities
            ranking = np.argsort(probabilities.astype(float) @ self.costs, axis=1, kind="stable")[:, :_ALL_RANKS]
        confidence = np.take_along_axis(probabilities, ranking[:, :1], axis=1)[:, 0]
        fields = [ranking.astype(np.int32), confidence, confident_nodes(self.tree, probabilities).astype(np.int32)]
        return [*fields, probabilities] if self.keeps_probabilities else fields

    def guess(self, images: int, seed: int) -> RankedRun:
        """What stands in for a run that has learned nothing: every leaf is equally likely, and their order random."""
        leaves = len(self.tree.leaves)
        uniform = np.broadcast_to(np.float32(1 / leaves), (images, leaves))
        nodes = confident_nodes(self.tree, uniform[:1]).repeat(images, axis=0)
        rng = np.random.default_rng(seed)
        ranking = np.array([rng.choice(leaves, min(_ALL_RANKS, leaves), replace=False) for _ in range(images)])
        return RankedRun({}, ranking, uniform[:, 0], nodes, uniform if self.keeps_probabilities else None)


def write_runs(path: Path, runs: Sequence[RankedRun]) -> None:
    """Writes each array with the runs as its last axis: they mostly agree on an image, which compresses well."""
    arrays: dict[str, Any] = {"rankings": np.stack([run.ranking for run in runs], axis=-1)}
    for name in ("confidence", "confident_nodes", "probabilities"):
        if getattr(runs[0], name) is not None:
            arrays[name] = np.stack([getattr(run, name) for run in runs], axis=-1)
    write_arrays(path, {"version": FORMAT_VERSION, "runs": [run.facts for run in runs]}, arrays)


def read_runs(path: Path, *, with_probabilities: bool = True) -> list[RankedRun]:
    """The runs in a file of predictions/ or probabilities/. No metric needs the probabilities, which can be huge."""
    header, arrays = read_arrays(path, FORMAT_VERSION, without="" if with_probabilities else "probabilities")
    with damage_reported(path, "Or it does not hold predictions."):
        rankings = arrays.pop("rankings")
        return [
            RankedRun(facts, rankings[..., index], **{name: array[..., index] for name, array in arrays.items()})
            for index, facts in enumerate(header["runs"])
        ]


def write_abridged(source: Path, target: Path) -> None:
    runs = read_runs(source, with_probabilities=False)
    write_runs(target, [RankedRun(run.facts, run.ranking[:, :RANKS]) for run in runs])


def write_arrays(path: Path, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Writes compressed arrays under a header, which is anything that JSON can hold and has the format's `version`.

    Whole numbers, which must not be negative, take the smallest type that holds them.
    """
    whole = {name: own for name, own in arrays.items() if own.dtype.kind == "i"}
    arrays = arrays | {name: own.astype(np.min_scalar_type(own.max(initial=0))) for name, own in whole.items()}
    with atomic(path) as partial:
        np.savez_compressed(partial, header=json.dumps(header), **arrays)


def read_arrays(path: Path, version: int, without: str = "") -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header and the arrays of `write_arrays`, in a format up to this `version`."""
    try:
        with np.load(path, allow_pickle=False) as stored:
            header = json.loads(str(stored["header"]))
            arrays = {name: stored[name] for name in stored if name not in ("header", without)}
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError, zlib.error):
        raise InputError(f"{path} does not hold a study's results, or is damaged.") from None
    require_version(path, header.get("version"), version)
    return header, {name: own.astype(np.int64) if own.dtype.kind == "u" else own for name, own in arrays.items()}
