"""The settings of the simulated annotator, and of a strategy."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from everylabel.common.settings import Settings, with_numbers


class Proposals(Settings):
    """How the simulated annotator treats a proposed class."""

    acceptance: Annotated[float, Field(ge=0, lt=0.99)] | None = None
    """δ: the chance of accepting a proposal that nobody would choose. By default as measured by DCIC, or else 0.1."""
    cost: Annotated[float, Field(ge=0.01, le=1)] = 0.4
    """The price of an annotation with a proposal. One without costs 1."""


class StrategySettings(Settings):
    use: str | None = None
    """A shipped strategy, or `module:function` for your own. By default, the shipped one of this name."""
    options: Annotated[dict[str, Any], AfterValidator(with_numbers)] = {}
    """Passed to the strategy as keywords."""
