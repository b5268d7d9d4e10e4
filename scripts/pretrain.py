"""Trains a softmax over all leaves, for other runs to start from. `out` is a link to the network."""

from pathlib import Path

from everylabel.common.messages import InputError
from everylabel.common.steps import run_step
from everylabel.training.networks import TrainingData, TunedRun, network_facts
from everylabel.training.settings import MethodSettings, Training
from everylabel.training.store import link_stored

ENOUGH_TO_JUDGE = 500  # images; with fewer, staying at chance is only logged


def main(
    training: Training,
    hierarchy: Path,
    train: Path,
    labels: Path,
    bursts: Path,
    weights: Path | None,
    code: str,
    store: Path,
    threads: int,
    out: Path,
) -> None:
    data, softmax = TrainingData(hierarchy, train, labels, bursts), MethodSettings(use="leaves_only")
    network = TunedRun(data, softmax, training, weights, 0, code, store, threads, out).network()
    facts = network_facts(network)
    if facts.get("failure") == "diverged" or ("failure" in facts and facts["samples"] >= ENOUGH_TO_JUDGE):
        raise InputError(
            "Pre-training diverged or stayed at chance, so no run starts from it. Change "
            "pretraining.training.finetune, or give other `weights`."
        )
    link_stored(network, out)


if __name__ == "__main__":
    run_step(main)
