"""The commands that a fit suggests. They need no options, since a refit keeps those."""

from dataclasses import dataclass
from pathlib import Path

from everylabel.common.shell import command_line
from everylabel.report.findings import Findings

_QUESTIONS = 100
_AUDITED = 300  # gives an accuracy to within about 5 points
_SOME_SURVEY = "SURVEY"


@dataclass(frozen=True)
class Commands:
    survey: str
    model: str
    units: int  # bursts and single images

    @classmethod
    def as_typed(cls, found: Findings) -> "Commands":
        """The commands for the terminal in which the fit ran."""
        return cls(str(found.data or _SOME_SURVEY), str(found.out), found.facts["bursts"])

    @classmethod
    def in_model_folder(cls, found: Findings) -> "Commands":
        """The commands for the report. That is passed on with its model, so it names no folder but the survey's own."""
        data, model, survey = found.data and found.data.resolve(), found.out.resolve(), _SOME_SURVEY
        if data == model.parent:
            survey = ".."
        elif data and data.parent == model.parent:
            survey = str(Path("..", data.name))
        return cls(survey, ".", found.facts["bursts"])

    @property
    def review(self) -> str:
        return self._on_survey("review")

    @property
    def fit(self) -> str:
        return self._on_survey("fit")

    @property
    def ask(self) -> str:
        return self._on_survey("fit", "--next", self._at_most_half(_QUESTIONS))

    @property
    def audit(self) -> str:
        return self._on_survey("fit", "--audit", self._at_most_half(_AUDITED))

    @property
    def predict(self) -> str:
        return command_line(["everylabel", "predict", self.model, "NEW", "--out", "predictions.csv"])

    def _on_survey(self, command: str, *options: str) -> str:
        return command_line(["everylabel", command, self.survey, "--out", self.model, *options])

    def _at_most_half(self, count: int) -> str:
        """Asking about more than half of the survey would be little saving over labelling it all."""
        return str(max(1, min(count, self.units // 2)))
