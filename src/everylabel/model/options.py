"""The options of `fit`, `votes` and `predict`, for the command line and for Python alike. A docstring is the help.

The model's folder keeps those of a fit, so that a refit changes only what the user says.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError

from everylabel.common.files import damage_reported, read_versioned, write_versioned
from everylabel.common.messages import InputError, command_line, log, suggest
from everylabel.common.settings import Settings
from everylabel.counts import MINUTES, MOST_MINUTES
from everylabel.features.settings import ImageOptions
from everylabel.methods import FROZEN_METHODS, check_frozen_method
from everylabel.model.folder import BACKBONE, FIT_OPTIONS

FORMAT_VERSION = 1
METHOD = "refine"  # the only one that learns from suggestions
_FLAGS = {"next_images": "--next", "next_for": "--for"}  # every other option's flag is its name, with hyphens
_FOR_ONE_FIT = {"next_images", "next_for", "audit"}


def _as_names(names: object) -> list[str]:
    """One name or several, as text. A data frame may know its annotators by numbers."""
    return list(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else [str(names)]


class Options(Settings):
    encoding: str | None = None
    """The encoding of those CSV files that are not in UTF-8, such as cp1252."""

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        """The options that a user has given, checked. None stands for the default, and a path for its text."""
        values = {name: os.fspath(own) if isinstance(own, os.PathLike) else own for name, own in given.items()}
        try:
            return cls.model_validate({name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            if not fault["loc"]:  # there is no such option
                raise InputError(f"The options have an {fault['msg']}") from None
            name, rule = str(fault["loc"][0]), fault["msg"].removeprefix("Input ")
            raise InputError(f"{flag(name)} is {given[name]}, but {rule}.") from None


class PredictOptions(Options):
    top: int = Field(5, ge=1)
    """How many of the likeliest classes to list for each image. By default, 5."""
    confidence: float = Field(0.9, gt=0, le=1)
    """The probability that a prediction must reach. Below it, the prediction is coarser. By default, 0.9."""
    cache: Path | None = None
    """Where to keep features. By default, ~/.cache/everylabel on Linux."""


class SurveyOptions(Options, ImageOptions):
    trust: Annotated[list[str], BeforeValidator(_as_names)] = []
    """An annotator who is an expert, and whose labels overrule others. May be repeated."""


class VotesOptions(SurveyOptions):
    next_images: int | None = Field(None, ge=1)
    """List the N images that need another vote most."""
    votes_only: bool = False
    """Judge by the votes alone, and not by what the images look like."""


class FitOptions(SurveyOptions):
    next_images: int | None = Field(None, ge=1)
    """Choose the N images that `review` should ask about first."""
    next_for: str | None = None
    """With --next, ask once about each event that may show this class."""
    audit: int | None = Field(None, ge=1)
    """Draw N images, or N bursts, at random. Your answers about them in `review` give the accuracy and the counts their
    intervals."""
    names: bool = False
    """Also compare the photographs with the names of the classes, so that no labels are needed. Downloads a model of
    1.5 GB once."""
    names_model: str | None = None
    """The open_clip model for --names, which it implies, as hf-hub:NAME or a folder. By default, SigLIP 2."""
    confidence: float = Field(0.9, gt=0, le=1)
    """The probability that a label in refined.csv must reach. Below it, the label is coarser. By default, 0.9."""
    minutes: float = Field(MINUTES, ge=0, le=MOST_MINUTES)
    """The longest gap between the frames of one record. By default, 30."""
    skip_unknown: bool = False
    """Leave out images whose label is not in the hierarchy."""
    skip_broken: bool = False
    """Leave out missing and broken images."""
    prune: bool = False
    """Drop the classes that no label names, as from a long checklist."""
    method: str = Field(METHOD, description=f"How to learn: {', '.join(FROZEN_METHODS)}. By default, {METHOD}.")
    seed: int = Field(0, ge=0, lt=2**32)
    """Determines all random choices, such as the labels to hold out."""

    @property
    def uses_names(self) -> bool:
        return self.names or bool(self.names_model)

    def require_usable(self) -> None:
        super().require_usable()
        check_frozen_method(self.method)
        if self.next_for and not self.next_images:
            raise InputError("--for chooses the questions of --next. Give that too, as in --next 50.")
        if self.uses_names and self.method != METHOD:
            remedy = f"Give --method {METHOD}, or --no-names."
            raise InputError(f"{self.method} learns from labels alone, and cannot use --names. {remedy}")

    def lasting(self) -> dict[str, Any]:
        """The options that a refit keeps, as far as they differ from their defaults."""
        return self.model_dump(exclude=_FOR_ONE_FIT, exclude_defaults=True)

    def write(self, folder: Path) -> None:
        """Stores the options apart from the model's card, which may be shared: they hold paths and people's names."""
        write_versioned(folder / FIT_OPTIONS, FORMAT_VERSION, {"arguments": _as_arguments(self.lasting())})


def options_for(out: Path | None, given: dict[str, Any], forget: str | Iterable[str] | None = None) -> FitOptions:
    """The `given` options, and for the rest those of the latest fit in `out`. Tells the user which those are.

    `forget` names options that go back to their defaults, or is "all".
    """
    forgotten = {name for typed in _as_names(forget or ()) for name in _options_named(typed)}
    if not out or forgotten >= set(_options_named("all")):
        return FitOptions.of(given)
    earlier = _read_options(out).lasting()
    if "backbone" in forgotten or given.get("backbone", earlier.get("backbone")) != earlier.get("backbone"):
        forgotten.add("weights")  # they are another network's
    if "names" in given and not given["names"]:
        forgotten.add("names_model")
    kept = {name: value for name, value in earlier.items() if name not in {*forgotten, *given}}
    if "weights" in kept and not kept["weights"].exists() and (out / BACKBONE).exists():
        kept["weights"] = out / BACKBONE  # the model has a copy
    if kept:
        log.info("Kept from the last fit: %s (--forget NAME drops an option)", command_line(_as_arguments(kept)))
    return FitOptions.of(kept | given)


def refit_command(data: Path, out: Path) -> tuple[str, bool]:
    """The command that fits again, and whether it finds stored options, which the first two releases lacked."""
    return command_line(["everylabel", "fit", str(data), "--out", str(out)]), (out / FIT_OPTIONS).exists()


def flag(name: str) -> str:
    return _FLAGS.get(name, f"--{name.replace('_', '-')}")


def _options_named(typed: str) -> list[str]:
    lasting = [name for name in FitOptions.model_fields if name not in _FOR_ONE_FIT]
    name = typed.removeprefix("--").replace("-", "_")
    if name not in (*lasting, "all"):
        choices = [flag(own).removeprefix("--") for own in lasting]
        raise InputError(f'--forget: a fit keeps no option "{typed}".{suggest(typed, [*choices, "all"])}')
    return {"all": lasting, "names": ["names", "names_model"]}.get(name, [name])


def _as_arguments(options: dict[str, Any]) -> list[str]:
    """The options as the command line takes them, with paths that hold from any folder."""
    arguments = []
    for name, value in options.items():
        if isinstance(value, Path) or (name == "names_model" and Path(value).is_dir()):
            value = Path(value).absolute()
        for single in value if isinstance(value, list) else [value]:
            arguments += [flag(name)] if single is True else [flag(name), str(single)]
    return arguments


def _read_options(folder: Path) -> FitOptions:
    if not (path := folder / FIT_OPTIONS).is_file():
        return FitOptions.of({})
    name_of, options = {flag(name): name for name in FitOptions.model_fields}, dict[str, Any]()
    with damage_reported(path, "Delete it, and give the fit its options again."):
        arguments = list(read_versioned(path, FORMAT_VERSION)["arguments"])
        while arguments:
            name = name_of[arguments.pop(0)]
            value = True if FitOptions.model_fields[name].annotation is bool else arguments.pop(0)
            options[name] = [*options.get(name, []), value] if name == "trust" else value
        return FitOptions(**options)
