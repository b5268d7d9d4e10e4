"""A survey with neither labels nor suggestions gives no model, but `fit --next` can choose what to ask first."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from everylabel.common.shell import command_line
from everylabel.common.spreadsheet import write_csv
from everylabel.features.projection import Features
from everylabel.hierarchy import Hierarchy
from everylabel.inference import infer
from everylabel.inference.questions import choose_questions
from everylabel.model.expert_answers import Answered, answers_per_image
from everylabel.model.fit_options import FitOptions
from everylabel.model.folder import HIERARCHY, NEXT, ONLY_QUESTIONS, replacing, write_folder
from everylabel.survey import Survey

_REASON = "No label yet: the image is typical of several others."


@dataclass(frozen=True)
class FirstQuestions:
    questions: pd.DataFrame  # the rows of next.csv

    def outcome(self, data: Path, out: Path) -> str:
        """What `fit` prints."""
        return (
            "There is no model yet, since no image has a label or a suggestion.\n"
            f"The images to label first are in {out / NEXT}: {len(self.questions):,}\n"
            f"To label them: {command_line(['everylabel', 'review', str(data), '--out', str(out)])}\n"
            "Then run this fit again, and it learns from the answers."
        )


def first_questions(tree: Hierarchy, survey: Survey, features: Features, count: int, seed: int) -> FirstQuestions:
    """Chooses images that cover the survey, knowing nothing of any class. `features` are the training images'."""
    survey = survey.training
    ignorance = infer(tree, survey.annotations)
    is_answered = answers_per_image(survey).to_numpy() > 0
    rows = choose_questions(tree, survey.annotations, features, ignorance, count, answered=is_answered, seed=seed)
    images = survey.metadata.image.to_numpy()[rows]
    return FirstQuestions(pd.DataFrame({"image": images, "label": "", "candidates": "", "reason": _REASON}))


def write_first_questions(out: Path, first: FirstQuestions, given: Answered, options: FitOptions) -> None:
    """Writes a folder that `review` and the next `fit` take for a model's, and that other commands refuse."""
    sheets = given.sheets | {NEXT: first.questions}
    writers = {name: partial(write_csv, frame=sheet) for name, sheet in sheets.items()}
    with replacing(out) as stage:
        write_folder(stage, {ONLY_QUESTIONS: True}, {HIERARCHY: partial(given.tree.write, whole=True), **writers})
        options.write(stage)
