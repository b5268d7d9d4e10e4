"""The depth of Flickr's titles, descriptions and tags in WordNet."""

from everylabel.common.resources import bundled
from everylabel.studies.presentation.wording import Sentences

MODEL_NAMES = {"geometric": "geometric", "poisson": "Poisson", "neither": "neither"}
say = Sentences(bundled("sentences/flickr.jinja"), model=MODEL_NAMES.__getitem__)
