"""Ranks the leaves for the test images with a fine-tuned network, or finds that done under its fingerprint."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from everylabel.common.messages import log
from everylabel.common.steps import run_step
from everylabel.features.image_set import ImageSet
from everylabel.methods.own import load_method
from everylabel.noise.setting import NoiseSetting
from everylabel.training.networks import TrainingData, has_weights, load_network, network_facts
from everylabel.training.predictions import Decider, RankedRun, read_runs, run_facts, write_abridged, write_runs
from everylabel.training.settings import MethodSettings
from everylabel.training.store import StoredRun
from everylabel.training.validation import describe_choice


def main(
    dataset: str,
    method: str,
    settings: MethodSettings,
    seed: int,
    network: Path,
    hierarchy: Path,
    train: Path,
    labels: Path,
    bursts: Path,
    features: Path | None,
    test: Path,
    keep_probabilities: bool,
    code: str,
    store: Path,
    threads: int,
    probabilities: Path,
    out: Path,
) -> None:
    data, images, trained = (
        TrainingData(hierarchy, train, labels, bursts, features),
        ImageSet.read(test),
        network_facts(network),
    )
    # In the store, a network is named after its fingerprint.
    stored = StoredRun(store, network.resolve().stem, images.digest, settings.decision, keep_probabilities, code)
    if not stored.is_finished():
        decider = Decider(data.tree, settings.decision, keeps_probabilities=keep_probabilities)
        write_runs(stored.path, [_predict(network, trained, settings, data, images, decider, seed, threads)])

    (run,) = read_runs(stored.path)
    facts = run_facts(
        dataset, method, NoiseSetting.parse(labels.stem), seed, data.tree, data.noisy.labels, trained["samples"]
    )
    facts |= {key: trained[key] for key in ("failure", "seconds", "hardware", "epochs") if key in trained}
    if trained["choice"]:
        facts["chosen"] = describe_choice(trained["choice"])
    write_runs(probabilities, [replace(run, facts=facts | run.facts)])
    write_abridged(probabilities, out)


def _predict(
    network: Path,
    trained: dict[str, Any],
    settings: MethodSettings,
    data: TrainingData,
    images: ImageSet,
    decider: Decider,
    seed: int,
    threads: int,
) -> RankedRun:
    if not has_weights(trained):
        return decider.guess(len(images), seed)
    import torch

    from everylabel.training.finetune import DivergedError
    from everylabel.training.validation import DIVERGED

    torch.manual_seed(seed)
    method = load_method(str(settings.use), data.tree, settings.options_with(trained["choice"]))
    if ":" in str(settings.use):  # a user's method may predict with what its `prepare` has found
        data.prepare(method, data.split(trained["held_share"], seed)[0], seed)
    try:
        return decider.decide(load_network(network, method, threads=threads).leaf_log_probabilities(images.paths()))
    except DivergedError as error:
        log.warning("%s", error)
        return replace(decider.guess(len(images), seed), facts=DIVERGED)


if __name__ == "__main__":
    run_step(main)
