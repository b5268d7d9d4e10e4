"""Trains a head for each seed and noise setting of one dataset and method, and ranks the leaves for the test images.

One job serves all seeds, since importing torch takes longer than a seed's heads. A seed that is finished is found under
its fingerprint, so adding one trains only that.
"""

from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from everylabel.common.files import copy_file, file_digest
from everylabel.common.messages import progress
from everylabel.common.steps import quick_imports, run_step
from everylabel.hierarchy import Hierarchy
from everylabel.methods.own import load_method
from everylabel.noise.setting import NoiseSetting
from everylabel.noise.stored import NoisyLabels
from everylabel.training.predictions import write_abridged, write_runs
from everylabel.training.settings import MethodSettings
from everylabel.training.store import StoredRun

if TYPE_CHECKING:
    from everylabel.training.frozen import FrozenRuns


def main(
    dataset: str,
    method: str,
    settings: MethodSettings,
    seed: list[int],
    hierarchy: Path,
    train: Path,
    test: Path,
    bursts: Path,
    labels: list[Path],
    threads: int,
    out: list[Path],
    code: str = "",
    store: Path | None = None,
    probabilities: list[Path] = [],  # noqa: B006
    keep_probabilities: bool = False,
    name_scores: Path | None = None,
) -> None:
    """`out` and `probabilities` have a file per seed, and `labels` the files of one seed after those of another."""
    tree = Hierarchy.read(hierarchy)

    @cache
    def runs() -> "FrozenRuns":
        with quick_imports():
            import torch

            from everylabel.training.frozen import FrozenRuns

        torch.set_num_threads(threads)
        return FrozenRuns(
            partial(load_method, settings.use or method, tree),
            settings,
            *map(np.load, (train, test, bursts)),
            name_scores=np.load(name_scores) if name_scores else None,
            keeps_probabilities=keep_probabilities,
        )

    identity = [
        dataset,
        method,
        settings.model_dump(),
        keep_probabilities,
        code,
        *map(file_digest, filter(None, (hierarchy, train, test, bursts, name_scores))),
    ]
    count = len(labels) // len(seed)
    for number, (own_seed, target) in enumerate(zip(seed, out, strict=True)):
        paths = labels[number * count : (number + 1) * count]
        stored = StoredRun(store or Path(), identity, own_seed, [(path.stem, file_digest(path)) for path in paths])
        if not (store and stored.is_finished()):
            trained = [
                runs().run(dataset, method, NoiseSetting.parse(path.stem), NoisyLabels.read(path, tree), own_seed)
                for path in progress(paths, f"{dataset}, {method}, seed {own_seed}", unit=" runs", leave=False)
            ]
            write_runs(stored.path if store else target, trained)
        in_full = stored.path if store else target
        if probabilities:
            copy_file(in_full, probabilities[number])
        write_abridged(in_full, target)


if __name__ == "__main__":
    run_step(main)
