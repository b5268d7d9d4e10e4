"""Turns a script's `main` into a workflow step: options from its signature, a log, and errors in one line."""

import argparse
import gc
import inspect
import json
import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args, get_origin

from everylabel.common.messages import ERROR_PREFIX, InputError, log

_PLAIN = (Path, str, int, float)  # types that convert an option's text themselves


def run_step(main: Callable[..., None]) -> None:
    """Each parameter becomes an option: a path, number or text as it is, `list[Path]` as many, the rest as JSON."""
    # Not typer: its options cannot take a list as Snakemake writes one (`--labels a b`), nor the empty value of an
    # optional input. It also adds 0.1 s to each job, 5% of the demo (benchmarks/libraries.py).
    parser = argparse.ArgumentParser(description=inspect.getdoc(sys.modules[main.__module__]))
    parser.add_argument("--log", type=Path)
    for name, parameter in inspect.signature(main).parameters.items():
        option, kind = f"--{name.replace('_', '-')}", parameter.annotation
        if kind == Path | None:
            parser.add_argument(option, type=Path, nargs="?")
        elif get_origin(kind) is list and get_args(kind)[0] in _PLAIN:
            parser.add_argument(option, type=get_args(kind)[0], nargs="*", default=[])
        else:
            convert = kind if kind in _PLAIN else getattr(kind, "model_validate_json", json.loads)
            is_required = parameter.default is parameter.empty
            parser.add_argument(option, type=convert, required=is_required, default=parameter.default)
    options = vars(parser.parse_args())

    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    if log_file := options.pop("log"):
        log.addHandler(logging.FileHandler(log_file, mode="w", encoding="utf-8"))
    # Leaving by an exception lets atomic writes clear up.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    gc.freeze()  # what the imports made lives to the end, so no collection need search it
    gc.enable()
    try:
        main(**options)
    except (InputError, OSError) as error:
        log.error("%s%s", ERROR_PREFIX, error)
        sys.exit(1)
    except Exception:
        log.exception("The step failed unexpectedly.")
        sys.exit(1)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Pauses garbage collection while a step imports a large package that it has turned out to need."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()
