"""next.csv for annotations that no folder holds."""

from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.annotations.table import Annotations
from everylabel.features.image_set import ImageSet
from everylabel.model.answers import with_answers
from everylabel.model.options import FitOptions
from everylabel.model.questions import next_questions
from everylabel.survey import Survey


def next_sheet(tree, names, labels, features, posterior, count):
    metadata, is_test = pd.DataFrame({"image": names}), np.zeros(len(names), bool)
    survey = Survey(ImageSet(Path(), names), posterior.given, is_test, metadata, Annotations.of(tree, labels))
    unanswered = with_answers(tree, survey, None, skip_unknown=False)
    return next_questions(unanswered, posterior, features, count, FitOptions())
