"""The commands that a fit suggests. They need no options, since a refit keeps those."""

from pathlib import Path

from everylabel.common.messages import command_line
from everylabel.report.findings import Findings

_QUESTIONS = 100
_AUDITED = 300  # gives an accuracy to within about 5 points
_SOME_SURVEY = "SURVEY"


def commands_as_typed(found: Findings) -> dict[str, str]:
    """The commands for the terminal in which the fit ran."""
    return _commands(str(found.data or _SOME_SURVEY), str(found.out), found.facts["bursts"])


def commands_in_model_folder(found: Findings) -> dict[str, str]:
    """The commands for the report. That is passed on with its model, so it names no folder but the survey's own."""
    data, model, survey = found.data and found.data.resolve(), found.out.resolve(), _SOME_SURVEY
    if data == model.parent:
        survey = ".."
    elif data and data.parent == model.parent:
        survey = str(Path("..", data.name))
    return _commands(survey, ".", found.facts["bursts"])


def _commands(survey: str, model: str, bursts: int) -> dict[str, str]:
    half = max(1, bursts // 2)  # asking about more would be little saving over labelling the whole survey
    fit = ["everylabel", "fit", survey, "--out", model]
    return {
        "survey": survey,
        "fit": command_line(fit),
        "ask": command_line([*fit, "--next", str(min(_QUESTIONS, half))]),
        "audit": command_line([*fit, "--audit", str(min(_AUDITED, half))]),
        "review": command_line(["everylabel", "review", survey, "--out", model]),
        "predict": command_line(["everylabel", "predict", model, "NEW", "--out", "predictions.csv"]),
    }
