"""Which photographs may show a person. The report is made to be passed on, so it embeds none of those."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from everylabel.annotations.suggestions import Suggestions
from everylabel.annotations.table import Annotations
from everylabel.hierarchy import Hierarchy
from everylabel.hierarchy.conventions import names_people
from everylabel.inference import Posterior

_LEAST_PROBABILITY = 0.01
_LEAST_SCORE = 0.1  # of a suggestion; half of MegaDetector's usual threshold


def may_show_a_person(
    tree: Hierarchy, annotations: Annotations, suggestions: Iterable[Suggestions], posterior: Posterior
) -> NDArray[np.bool_]:
    """Per image: whether any label, any machine or the fit itself says so of it, or of another frame of its burst."""
    names = [*zip(tree.nodes, tree.nodes, strict=True), *tree.other_names]
    named = tree.index(node for name, node in names if names_people(name, or_vehicles=True))
    is_person = tree.ancestors[:, named[named > 0]].sum(axis=1) > 0
    classes = {tree.nodes[node] for node in np.flatnonzero(is_person)}

    may_show = posterior.listed() @ is_person[tree.leaf_nodes] >= _LEAST_PROBABILITY
    may_show[annotations.image[is_person[annotations.label]]] = True
    for own in suggestions:  # whose classes --prune may have dropped from the tree
        of_people = np.array([name in classes or names_people(name, or_vehicles=True) for name in own.classes], float)
        may_show |= own.scores @ of_people >= _LEAST_SCORE
    return np.isin(posterior.bursts, posterior.bursts[may_show])
