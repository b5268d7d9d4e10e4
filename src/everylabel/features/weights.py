"""Finds a backbone's architecture and weights, by its name in timm or as `hf-hub:owner/model`. Never loads a pickle."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from everylabel.common.files import atomic, fingerprint
from everylabel.common.messages import InputError, suggest
from everylabel.features.hub import HUB, cached_file, hub_file

if TYPE_CHECKING:
    from torch import Tensor

CONFIG_KEY = "timm_config"  # in the metadata of a weights file, so that a stored model needs no network
_WEIGHTS = "model.safetensors"
_INPUT_KEYS = ("mean", "std", "input_size", "fixed_input_size")
_OTHER_LIBRARIES = (
    "An open_clip model can compare photographs with class names, as in `fit --names-model "
    "hf-hub:imageomics/bioclip-2`. "
    "To learn from the embeddings of a model of open_clip or transformers, save them as features.npy."
)

Config = dict[str, Any]  # as in timm's config.json: architecture, model_args and pretrained_cfg


def download_weights(name: str, cache: Path | None = None) -> Path:
    """The backbone's pretrained weights, from Hugging Face unless a cache has them. Then timm is not imported."""
    remedy = "Pickled weights are never loaded. Convert them to a .safetensors file, and give that as the weights."
    if not name.startswith(HUB):
        if "/" not in name and (cached := cached_file(f"timm/{name}", _WEIGHTS, cache)):
            return cached
        if not (repository := read_config(name)["pretrained_cfg"].get("hf_hub_id")):
            raise InputError(f"timm has no pretrained weights for {name}. Choose another backbone, or give `weights`.")
        return hub_file(repository, _WEIGHTS, cache, remedy)
    if not cache:
        return hub_file(name.removeprefix(HUB), _WEIGHTS, cache, remedy)
    revision = _hub_config(name, cache).parent.name
    described = cache / f"{fingerprint(name, revision)}.safetensors"  # the weights with their config
    if not described.exists():
        config = read_config(name, cache=cache)
        write_weights(described, read_weights(hub_file(name.removeprefix(HUB), _WEIGHTS, cache, remedy))[0], config)
    return described


def read_config(name: str, stored: Config | None = None, cache: Path | None = None) -> Config:
    """`stored` is what the weights file says, if anything."""
    import timm

    if not name.startswith(HUB):
        known = timm.list_pretrained()
        if "/" in name:
            raise InputError(f'timm has no backbone "{name}". For a model on Hugging Face, write {HUB}owner/model.')
        if not timm.is_model(name) or ("." in name and name not in known):
            raise InputError(f'timm has no backbone "{name}".{suggest(name, known)}')
        return {"architecture": name, "model_args": {}, "pretrained_cfg": vars(timm.get_pretrained_cfg(name))}
    try:
        config = stored or json.loads(_hub_config(name, cache).read_bytes())
        inputs = config.get("pretrained_cfg", config)  # timm's first layout was flat
        usual = vars(timm.get_pretrained_cfg(config["architecture"], allow_unregistered=False))
        return {
            "architecture": config["architecture"],
            "model_args": dict(config.get("model_args") or {}),
            "pretrained_cfg": {key: inputs.get(key, usual[key]) for key in _INPUT_KEYS},
        }
    except InputError:
        raise
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError):
        raise InputError(
            f"The config.json of {name} names no architecture of timm {timm.__version__}. {_OTHER_LIBRARIES}"
        ) from None


def read_weights(path: Path) -> tuple[dict[str, "Tensor"], Config | None]:
    try:
        with safe_open(path, "pt") as file:
            config = json.loads((file.metadata() or {}).get(CONFIG_KEY, "null"))
            return {key.removeprefix("module."): file.get_tensor(key) for key in file.keys()}, config  # noqa: SIM118
    except (SafetensorError, ValueError):
        raise InputError(f"{path} is not a safetensors file.") from None


def write_weights(path: Path, tensors: dict[str, "Tensor"], config: Config | None = None, **metadata: str) -> None:
    from safetensors.torch import save

    metadata |= {CONFIG_KEY: json.dumps(config)} if config else {}
    with atomic(path) as partial:
        partial.write_bytes(save({key: value.contiguous() for key, value in tensors.items()}, metadata or None))


def _hub_config(name: str, cache: Path | None) -> Path:
    return hub_file(name.removeprefix(HUB), "config.json", cache, f"So it is not a model of timm. {_OTHER_LIBRARIES}")
