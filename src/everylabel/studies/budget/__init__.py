"""The studies of repeated votes and of priced questions: their settings, jobs, tables, figures and claims."""

from everylabel.budget.strategies import strategy_title
from everylabel.common.resources import bundled
from everylabel.studies.presentation.wording import Sentences

sentences = Sentences(bundled("sentences/budget.jinja"), strategy=strategy_title)
