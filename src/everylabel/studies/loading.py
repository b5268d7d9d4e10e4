"""Reads a study with those that it extends, and words what is wrong with it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from everylabel.common.messages import InputError, suggest
from everylabel.common.resources import PROJECT_ROOT
from everylabel.common.settings import merge, named_entries
from everylabel.studies.imprecise.settings import Grid
from everylabel.studies.settings import BENCHMARKS, KINDS, Study
from everylabel.studies.structure import check_structure

DEFAULT_STUDY = "demo"


def load_study(
    given: Mapping[str, Any], files: Sequence[Path] = (), command_line: Mapping[str, Any] | None = None
) -> Study:
    """`given` is what `files` and the command line say together. Without a file, it changes the demo.

    `command_line` is the part of it that came from --config, and so outranks what the files say under a dataset.
    """
    for file in files:
        check_structure(Path(file))
    given = dict(given)
    if files:
        given.setdefault("name", "-".join(files[0].stem.split()))
    else:
        given.setdefault("extends", DEFAULT_STUDY)
        given.setdefault("name", Path(str(given["extends"])).stem)
    chain = [Path(file) for file in files]
    try:
        merged = _applied_throughout(_with_parents(given, chain), command_line or {})
        return Study.model_validate({key: value for key, value in merged.items() if value is not None})
    except ValidationError as error:
        raise InputError(_explain(error, chain)) from None


def as_imported(given: Mapping[str, Any], files: Sequence[Path]) -> dict[str, Any]:
    """What an importer's config means to `load_study`: a study or, with nothing to run, changes to the demo."""
    if not any(key in given for key in ("extends", *KINDS)):
        return {"name": DEFAULT_STUDY, "extends": DEFAULT_STUDY, **given}
    return {"extends": None, **({} if files else {"name": "study"}), **given}


def as_written(given: Mapping[str, Any], files: Sequence[Path], name: str) -> dict[Path, dict[str, Any]]:
    """What each file behind a study says, those that it extends included. Without files, `given` stands as one."""
    chain = list(files)
    _with_parents(dict(given), chain)
    written = {file: _read(file) for file in chain}
    stated = {key: value for key, value in given.items() if (key, value) != ("extends", None)}
    return written if files or not stated else {Path(f"{name}.yaml"): stated, **written}


def _applied_throughout(study: dict[str, Any], command_line: Mapping[str, Any]) -> dict[str, Any]:
    """`seeds=[0]` must give one seed everywhere, also where a dataset or a benchmark lists its own."""
    grid = {key: value for key, value in command_line.items() if key in Grid.model_fields}
    changes: dict[str, Any] = {}
    if isinstance(datasets := named_entries(study.get("datasets")), dict):
        study = study | {"datasets": datasets}
        changes["datasets"] = {name: grid for name, own in datasets.items() if isinstance(own, dict)}
    for benchmark in BENCHMARKS:
        if "seeds" in grid and isinstance(study.get(benchmark), dict):
            changes[benchmark] = {"seeds": grid["seeds"]}
    # Once more, so that what the command line gives to one dataset or benchmark by name prevails.
    return merge(merge(study, changes), dict(command_line))


def _with_parents(given: dict[str, Any], chain: list[Path]) -> dict[str, Any]:
    """Appends each file that it reads to `chain`."""
    if not given.get("extends"):
        return given
    path = _find(str(given["extends"]), chain)
    if path.resolve() in [file.resolve() for file in chain]:
        raise InputError(f"{chain[-1].name}, extends: {path.name} leads back to itself.")
    chain.append(path)
    parent = _with_parents(_read(path), chain)
    parent.pop("name", None)
    if "datasets" in parent:
        parent["datasets"] = named_entries(parent["datasets"])
    return merge(parent, given)


def _find(name: str, chain: list[Path]) -> Path:
    """Looks beside the file that asks, then in config/. A copy of a study may extend its original of the same name."""
    folders = [*(file.parent for file in chain[-1:]), Path("config"), PROJECT_ROOT / "config", Path()]
    found = [path for folder in folders for end in (".yaml", ".yml", "") if (path := folder / (name + end)).is_file()]
    if not found:
        known = [path.stem for folder in folders[:-1] for path in sorted(folder.glob("*.yaml"))]
        place = f"{chain[-1].name}, " if chain else ""
        raise InputError(f'{place}extends: there is no study "{name}".{suggest(name, known)}')
    return next((path for path in found if not chain or not path.samefile(chain[-1])), found[0])


def _read(path: Path) -> dict[str, Any]:
    check_structure(path)
    try:
        content = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path.name} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path.name} must hold keys and values, as the files in config/ do.")
    return content


def _explain(error: ValidationError, chain: list[Path]) -> str:
    fault = error.errors()[0]
    keys = [key for key in fault["loc"] if key != "[key]"]
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "literal_error":
        options = [option.strip("'") for option in fault["ctx"]["expected"].replace(" or ", ", ").split(", ")]
        message = f'"{fault["input"]}" is not allowed.{suggest(str(fault["input"]), options)}'
    elif fault["type"] in ("model_type", "dict_type"):
        message = f"expected keys and values, not {fault['input']!r}."
    elif fault["type"] == "missing":
        message = "this key is required."
    elif fault["type"] not in ("value_error", "unknown_key"):
        message = f"{message[0].lower()}{message[1:]}, not {fault['input']!r}."
    sought = [*keys, fault["ctx"]["key"]] if fault["type"] == "unknown_key" else keys
    # The file that spells out most of the key is the one at fault.
    matches = [(_find_key(file, sought), file) for file in chain]
    (depth, line), file = max(matches, key=lambda match: match[0][0], default=((0, 0), Path("config")))
    place = [file.name, *([f"line {line}"] if depth else [])]
    path = ".".join(key for key in keys if isinstance(key, str))
    return f"{', '.join([*place, path] if path else place)}: {message}"


def _find_key(file: Path, keys: Sequence[str | int]) -> tuple[int, int]:
    """How many of the nested keys the file has, and the line of the last."""
    node, depth, line = yaml.compose(file.read_bytes(), Loader=yaml.SafeLoader), 0, 0
    for key in keys:
        entries = {}  # each with the node that starts it, and its value
        if isinstance(node, yaml.MappingNode):
            entries = {name.value: (name, value) for name, value in node.value}
        elif isinstance(node, yaml.SequenceNode):
            entries = {str(position): (item, item) for position, item in enumerate(node.value)}
        if str(key) not in entries:
            break
        start, node = entries[str(key)]
        depth, line = depth + 1, start.start_mark.line + 1
    return depth, line
