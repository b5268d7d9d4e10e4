"""Options that several commands share."""

from typing import Annotated

from typer import Option

Encoding = Annotated[str | None, Option(help="That of your CSV files, such as cp1252. By default, UTF-8.")]
