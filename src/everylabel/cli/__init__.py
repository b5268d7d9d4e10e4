"""The `everylabel` command. Each subcommand imports heavy code only when run."""

import logging
import signal
import sys
from typing import Annotated

import typer

from everylabel.cli.exchange import convert, export
from everylabel.cli.studies import init, verify
from everylabel.cli.survey import fit, predict, review, votes
from everylabel.common.messages import ERROR_PREFIX, InputError, log, shortened
from everylabel.common.resources import VERSION


def _show_version(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    if version:
        print(f"everylabel {VERSION}")
        raise typer.Exit


def main() -> None:
    app = typer.Typer(
        help="Make every image label count. The studies themselves run with snakemake.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback(invoke_without_command=True)(_show_version)
    for command in (init, convert, fit, review, predict, votes, export, verify):
        app.command()(command)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that unfinished files are removed
    try:
        app(prog_name="everylabel")
    except InputError as error:
        sys.exit(f"{ERROR_PREFIX}{error}")
    except OSError as error:
        sys.exit(ERROR_PREFIX + shortened(f"{error.filename}: {error.strerror}." if error.filename else str(error)))
