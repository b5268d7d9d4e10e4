"""The file of a fine-tuned network. It holds the backbone under timm's own names, so it also serves as `weights`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from everylabel.common.files import atomic, require_version
from everylabel.common.messages import InputError
from everylabel.training.settings import Training

if TYPE_CHECKING:
    from everylabel.methods.base import Method
    from everylabel.training.finetune import Finetuner

FORMAT_VERSION = 1
_FACTS_KEY = "everylabel"  # in the metadata
_HEAD, _METHOD = "everylabel.head.", "everylabel.method."  # what the names of their tensors start with


def write_network(path: Path, tuner: Finetuner, facts: dict[str, Any]) -> None:
    """Writes the network with its `facts`, or only those if its run has diverged or had no sample."""
    from safetensors.torch import save_file

    from everylabel.features.hub import HUB
    from everylabel.features.weights import CONFIG_KEY

    backbone = tuner.network.backbone
    tensors: dict[str, Any] = {}
    if has_weights(facts):
        for prefix, part in (("", backbone.network), (_HEAD, tuner.network.head), (_METHOD, tuner.method)):
            tensors |= {prefix + key: value.contiguous().clone() for key, value in part.state_dict().items()}
    header = {"version": FORMAT_VERSION, "training": tuner.training.model_dump(exclude={"weights"}), "facts": facts}
    metadata = {_FACTS_KEY: json.dumps(header)}
    if backbone.name.startswith(HUB):
        metadata[CONFIG_KEY] = json.dumps(backbone.config)
    with atomic(path) as partial:
        save_file(tensors, partial, metadata)


def has_weights(facts: dict[str, Any]) -> bool:
    return bool(facts["samples"]) and facts.get("failure") != "diverged"


def network_facts(path: Path) -> dict[str, Any]:
    """A network's `samples`, `seconds`, `hardware` and logged `epochs`, any `failure`, and a sweep's `choice`."""
    return _header(path)["facts"]


def load_network(path: str | Path, method: Method, *, threads: int = 1) -> Finetuner:
    """The fine-tuned network at `path`, whose `leaf_log_probabilities` takes the paths of images.

    `method` is the one that trained it, on the same hierarchy, since the file names no code to run. `threads` is how
    many cores it may use.
    """
    from safetensors.torch import load_file

    from everylabel.training.finetune import Finetuner

    header = _header(Path(path))
    if not has_weights(header["facts"]):
        raise InputError(f"{path} holds no weights: its run diverged, or had no image to learn from.")
    tuner = Finetuner(method, Training.model_validate(header["training"]), Path(path), threads=threads)
    tensors = load_file(path)
    for prefix, part in ((_HEAD, tuner.network.head), (_METHOD, method)):
        try:
            part.load_state_dict({key.removeprefix(prefix): tensors[key] for key in tensors if key.startswith(prefix)})
        except RuntimeError:
            raise InputError(f"{path} was not trained with {type(method).__name__} on this hierarchy.") from None
    return tuner


def _header(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "numpy") as stored:
            header = json.loads(stored.metadata()[_FACTS_KEY])
    except (SafetensorError, KeyError, TypeError):
        raise InputError(f"{path} is not a network that a study has fine-tuned, or is damaged.") from None
    require_version(path, header["version"], FORMAT_VERSION)
    return header
