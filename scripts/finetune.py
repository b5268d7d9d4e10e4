"""Fine-tunes one network, or goes on with it, or finds it finished under its fingerprint. `out` is a link to it."""

from pathlib import Path

from everylabel.common.messages import log
from everylabel.common.steps import run_step
from everylabel.training.networks import TrainingData, TunedRun
from everylabel.training.settings import MethodSettings, Training
from everylabel.training.store import link_stored


def main(
    settings: MethodSettings,
    training: Training,
    seed: int,
    hierarchy: Path,
    train: Path,
    labels: Path,
    bursts: Path,
    weights: Path | None,
    features: Path | None,
    if_precise: Path | None,
    code: str,
    store: Path,
    threads: int,
    out: Path,
) -> None:
    """`if_precise` is another method's network, which this one would equal if every label is a leaf."""
    data = TrainingData(hierarchy, train, labels, bursts, features)
    if if_precise and data.tree.is_leaf[data.noisy.labels].all():
        log.info("Every label is precise, so this run is the same as that of %s.", if_precise)
        link_stored(if_precise, out)
    else:
        link_stored(TunedRun(data, settings, training, weights, seed, code, store, threads, out).network(), out)


if __name__ == "__main__":
    run_step(main)
