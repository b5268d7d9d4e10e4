"""Which photographs may show a person. The report is made to be passed on, so it embeds none of those."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.suggestions import Suggestions
from everylabel.annotations.table import Annotations
from everylabel.hierarchy import Hierarchy
from everylabel.inference import Posterior

# Words in the name of a class of people, or of what they ride in. A wrong match only costs a picture.
_WORDS = (
    "homo|human|person|people|pedestrian|hiker|walker|cyclist|rider|hunter|researcher|ranger|staff|"
    "vehicle|car|truck|atv|bicycle|bike|motorcycle|motorbike|"
    "mensch|menschen|personen|fahrzeug|humain|personne|véhicule|humano|persona|vehículo|pessoa|mens|voertuig"
)
# Not in "Hunter's hartebeest". An underscore parts words too, as in "human_on_foot".
_NAMES_A_PERSON = re.compile(rf"(?<![^\W_])({_WORDS})s?(?![^\W_]|['’]s)", re.IGNORECASE)
_LEAST_PROBABILITY = 0.01
_LEAST_SCORE = 0.1  # of a suggestion; half of MegaDetector's usual threshold


def may_show_a_person(
    tree: Hierarchy, annotations: Annotations, suggestions: Iterable[Suggestions], posterior: Posterior
) -> NDArray[np.bool_]:
    """Per image: whether any label, any machine or the fit itself says so of it, or of another frame of its burst."""
    names = [*zip(tree.nodes, tree.nodes, strict=True), *tree.other_names]
    named = tree.index(node for name, node in names if _NAMES_A_PERSON.search(name))
    is_person = tree.ancestors[:, named[named > 0]].sum(axis=1) > 0
    classes = {tree.nodes[node] for node in np.flatnonzero(is_person)}

    may_show = posterior.listed() @ is_person[tree.leaf_nodes] >= _LEAST_PROBABILITY
    may_show[annotations.image[is_person[annotations.label]]] = True
    for own in suggestions:  # whose classes --prune may have dropped from the tree
        of_people = np.array([name in classes or bool(_NAMES_A_PERSON.search(name)) for name in own.classes], float)
        may_show |= own.scores @ of_people >= _LEAST_SCORE
    return np.isin(posterior.bursts, posterior.bursts[may_show])
