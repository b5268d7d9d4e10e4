"""Options that several commands share."""

from typing import Annotated

from typer import Option

Encoding = Annotated[str | None, Option(help="That of your CSV files, such as cp1252. By default, UTF-8.")]
Trust = Annotated[list[str] | None, Option(metavar="NAME", help="An annotator who is an expert. May be repeated.")]
