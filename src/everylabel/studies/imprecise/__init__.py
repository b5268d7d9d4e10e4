"""Studies of learning from imprecise labels: their settings, jobs, tables, figures and claims."""

from everylabel.common.resources import bundled
from everylabel.studies.presentation.wording import Sentences

sentences = Sentences(bundled("sentences/imprecise.jinja"))
