"""The course of `everylabel fit`. All that can be refused is refused before any training, or torch, starts."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from everylabel.common.errors import InputError, and_more
from everylabel.common.log import log
from everylabel.datasets.archives import as_folder
from everylabel.datasets.formats import FORMATS
from everylabel.datasets.formats.table import LabelTable, read_hierarchy, read_table
from everylabel.datasets.images import inspect_images
from everylabel.datasets.prepared import FEATURES_FILE, feature_chunks
from everylabel.features.cache import remembered_features
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.labels import rules_out_a_leaf
from everylabel.methods import check_method
from everylabel.model.folder import REFINED, require_replaceable
from everylabel.tasks.data_summary import summarise
from everylabel.tasks.refined_sheet import refined_table
from everylabel.training.settings import Training

_NAMED_IN_CHECK, _NAMED_IN_FIT, _FAULTS_SHOWN = 200, 8, 5


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    method: str
    backbone: str | None
    weights: Path | None
    image_size: int | None
    confidence: float
    skip_unknown: bool
    skip_broken: bool
    prune: bool
    cache: Path | None
    seed: int


def run_fit(data: Path, out: Path | None, options: FitOptions) -> None:
    """Without `out`, only validates and summarises."""
    check_method(options.method, {})
    if options.weights and not (options.weights.is_file() and options.weights.suffix == ".safetensors"):
        raise InputError(f"{options.weights} is not a .safetensors file. Pickled weights are never loaded.")
    if out:
        require_replaceable(out)
    with as_folder(data) as folder:
        root = FORMATS["table"].find_root(folder, data)
        tree = read_hierarchy(root)
        table = read_table(root, tree, skip_unknown=options.skip_unknown)
        digests = None
        if table.samples.images.feature_rows is None or options.backbone or options.weights or options.image_size:
            table, digests = _readable(table, options.skip_broken)
        if options.prune:
            tree, table = _pruned(tree, table)
        print(summarise(tree, table, _NAMED_IN_FIT if out else _NAMED_IN_CHECK), flush=True)
        _require_something_to_learn(tree, table, options.method)
        if out:
            _fit(tree, table, digests, out, options)
        else:
            print("The data is ready for a fit.")


def _readable(table: LabelTable, skip_broken: bool) -> tuple[LabelTable, list[bytes]]:
    images = table.samples.images
    digests, faults = inspect_images(images.paths())
    if broken := [row for row, fault in enumerate(faults) if fault]:
        places = images.places or images.names
        listed = "\n".join(f'{places[r]}: the image "{images.names[r]}" {faults[r]}.' for r in broken[:_FAULTS_SHOWN])
        listed += and_more(len(broken) - _FAULTS_SHOWN + 1, "such image")
        if not skip_broken:
            raise InputError(f"{listed}\nReplace such images, remove their rows, or leave them out with --skip-broken.")
        log.warning("%s\nImages left out as missing or broken: %d.", listed, len(broken))
    return table.select(np.flatnonzero([not fault for fault in faults])), list(filter(None, digests))


def _pruned(tree: Hierarchy, table: LabelTable) -> tuple[Hierarchy, LabelTable]:
    """Only the nodes that labels name, and those above them. A genus that is only ever named as such becomes a leaf."""
    named, label_of = np.unique(table.samples.labels, return_inverse=True)
    kept = {tree.nodes[node] for node in tree.ancestors[named].indices}
    try:
        pruned = Hierarchy.from_edges(edge for edge in tree.edges() if edge[0] in kept)
    except InputError:
        raise InputError("The labels name fewer than two classes, so --prune leaves nothing to tell apart.") from None
    labels = pruned.index(tree.nodes[node] for node in named)[label_of]
    return pruned, replace(table, samples=replace(table.samples, labels=labels))


def _require_something_to_learn(tree: Hierarchy, table: LabelTable, method: str) -> None:
    labels = table.samples.labels[~table.is_test]
    if len(labels) < 2:
        raise InputError("Fewer than two training images are left. Add rows whose split is `train` or empty.")
    if not rules_out_a_leaf(tree, labels).any():
        raise InputError("No training label rules out any leaf, so there is nothing to learn. Label some images.")
    if method == "leaves_only" and not tree.is_leaf[labels].any():
        raise InputError("leaves_only needs precise labels, and there are none. Choose another --method.")


def _fit(tree: Hierarchy, table: LabelTable, digests: list[bytes] | None, out: Path, options: FitOptions) -> None:
    from everylabel.model.fitted import Extractor
    from everylabel.model.fitting import Source, fit_model

    images, extractor = table.samples.images, None
    source: Source = partial(feature_chunks, images.root / FEATURES_FILE)
    if digests is None:
        log.info("Using %s, so the model will predict on such features. --backbone uses the images.", FEATURES_FILE)
    else:
        from pooch import os_cache

        from everylabel.features.backbones import download_weights

        usual, cache = Training(), options.cache or os_cache("everylabel")
        training = Training(
            backbone=options.backbone or usual.backbone, image_size=options.image_size or usual.image_size
        )
        extractor = Extractor(training, options.weights or download_weights(training.backbone, cache / "weights"))
        source = [remembered_features(images.paths(), digests, training, extractor.weights, cache)].__iter__

    model, refinement, facts = fit_model(
        tree, table, source, method_name=options.method, extractor=extractor, seed=options.seed
    )
    is_train = ~table.is_test
    refined = refined_table(tree, table.typed[is_train], table.samples.labels[is_train], refinement, options.confidence)
    model.write(out, facts, refined)
    print(_outcome(facts, out))


def _outcome(facts: dict[str, Any], out: Path) -> str:
    if scored := facts["accuracy"]:
        low, high = scored["top1_interval"]
        lines = [
            f"Accuracy on {scored['images']:,} {scored['on']}: {scored['top1']:.1f}% "
            f"(95% interval {low:.1f} to {high:.1f}), top-5 {scored['top5']:.1f}%"
        ]
    else:
        lines = ["Accuracy: not measured. That takes precise labels in a test split, or in at least two groups."]
    if count := facts["calibration_labels"]:
        error = (scored or {}).get("calibration_error")
        measured = "" if error is None else f"; on the test images they are off by {error:.1f} points on average"
        lines.append(f"Probabilities are calibrated on {count:,} held-out training labels{measured}.")
    else:
        lines.append("Probabilities are not calibrated, since no group of labels could be held out.")
    lines.append(f"Labels that are probably wrong: {facts['flagged']:,} of {facts['training_images']:,}")
    return "\n".join([*lines, f"The model is in {out}, and the refined labels are in {out / REFINED}"])
