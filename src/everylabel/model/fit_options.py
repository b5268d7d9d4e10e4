"""The options of a fit. The model's folder keeps them, so that a refit changes only what the user says."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, get_args

from everylabel.common.files import damage_reported, read_versioned, write_versioned
from everylabel.common.messages import InputError, command_line, log, suggest
from everylabel.counts.records import MINUTES, require_minutes
from everylabel.features.photographs import ImageOptions
from everylabel.methods import check_frozen_method
from everylabel.model.folder import BACKBONE, FIT_OPTIONS

FORMAT_VERSION = 1
METHOD = "refine"  # the only one that learns from suggestions
_FLAGS = {"next_images": "--next", "next_for": "--for"}  # every other option's flag is its name, with hyphens
_FOR_ONE_FIT = ("next_images", "next_for", "audit")


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    method: str = METHOD
    backbone: str | None = None
    weights: Path | None = None
    image_size: int | None = None
    confidence: float = 0.9
    skip_unknown: bool = False
    skip_broken: bool = False
    prune: bool = False
    cache: Path | None = None
    seed: int = 0
    trust: Sequence[str] = ()
    next_images: int | None = None
    next_for: str | None = None  # the class that the questions are about
    minutes: float = MINUTES
    audit: int | None = None
    names: bool = False
    names_model: str | None = None  # implies `names`
    encoding: str | None = None

    @property
    def uses_names(self) -> bool:
        return self.names or bool(self.names_model)

    @property
    def images(self) -> ImageOptions:
        return ImageOptions(self.backbone, self.weights, self.image_size, self.cache)

    def require_consistent(self) -> None:
        check_frozen_method(self.method)
        require_minutes(self.minutes)
        if self.next_for and not self.next_images:
            raise InputError("--for chooses the questions of --next. Give that too, as in --next 50.")
        if self.uses_names and self.method != METHOD:
            remedy = f"Give --method {METHOD}, or --no-names."
            raise InputError(f"{self.method} learns from labels alone, and cannot use --names. {remedy}")

    def lasting_arguments(self) -> list[str]:
        """The options that a refit keeps and that differ from their defaults, as the command line takes them."""
        arguments = []
        for field in fields(self):
            value = getattr(self, field.name)
            if value == field.default or field.name in _FOR_ONE_FIT:
                continue
            if field.name == "names_model" and Path(value).is_dir():
                value = Path(value)
            for single in value if isinstance(value, list | tuple) else [value]:
                text = str(single.absolute() if isinstance(single, Path) else single)
                arguments += [_flag(field.name)] if single is True else [_flag(field.name), text]
        return arguments

    def write(self, folder: Path) -> None:
        """Stores the options apart from the model's card, which may be shared: they hold paths and people's names."""
        write_versioned(folder / FIT_OPTIONS, FORMAT_VERSION, {"arguments": self.lasting_arguments()})


def options_for(out: Path | None, given: dict[str, Any], forget: Iterable[str] = ()) -> FitOptions:
    """The `given` options, and for the rest those of the latest fit in `out`. Tells the user which those are.

    `forget` names options that go back to their defaults, or is "all".
    """
    forgotten = {name for typed in forget for name in _options_named(typed)}
    if not out or forgotten >= set(_options_named("all")):
        return FitOptions(**given)
    earlier = _read_options(out)
    if "backbone" in forgotten or given.get("backbone", earlier.get("backbone")) != earlier.get("backbone"):
        forgotten.add("weights")  # they are another network's
    if given.get("names") is False:
        forgotten.add("names_model")
    kept = FitOptions(**{name: value for name, value in earlier.items() if name not in {*forgotten, *given}})
    if kept.weights and not kept.weights.exists() and (out / BACKBONE).exists():
        kept = replace(kept, weights=out / BACKBONE)  # the model has a copy
    if arguments := kept.lasting_arguments():
        log.info("Kept from the last fit: %s (--forget NAME drops an option)", command_line(arguments))
    return replace(kept, **given)


def refit_command(data: Path, out: Path) -> tuple[str, bool]:
    """The command that fits again, and whether it finds stored options, which the first two releases lacked."""
    return command_line(["everylabel", "fit", str(data), "--out", str(out)]), (out / FIT_OPTIONS).exists()


def _flag(name: str) -> str:
    return _FLAGS.get(name, f"--{name.replace('_', '-')}")


def _options_named(typed: str) -> list[str]:
    lasting = [field.name for field in fields(FitOptions) if field.name not in _FOR_ONE_FIT]
    name = typed.removeprefix("--").replace("-", "_")
    if name not in (*lasting, "all"):
        choices = [_flag(own).removeprefix("--") for own in lasting]
        raise InputError(f'--forget: a fit keeps no option "{typed}".{suggest(typed, [*choices, "all"])}')
    return {"all": lasting, "names": ["names", "names_model"]}.get(name, [name])


def _read_options(folder: Path) -> dict[str, Any]:
    """The stored options by their fields' names, without those that hold for one fit."""
    if not (path := folder / FIT_OPTIONS).is_file():
        return {}
    by_flag, options = {_flag(field.name): field for field in fields(FitOptions)}, dict[str, Any]()
    with damage_reported(path, "Delete it, and give the fit its options again."):
        arguments = list(read_versioned(path, FORMAT_VERSION)["arguments"])
        while arguments:
            field = by_flag[arguments.pop(0)]
            if field.type is bool:
                options[field.name] = True
            elif field.default == ():
                options[field.name] = (*options.get(field.name, ()), arguments.pop(0))
            else:
                kind: Any = (get_args(field.type) or [field.type])[0]  # of `int | None`, int
                options[field.name] = kind(arguments.pop(0))
    return {name: value for name, value in options.items() if name not in _FOR_ONE_FIT}
