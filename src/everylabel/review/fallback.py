"""Questions from refined.csv alone, for a model that was fitted without --next."""

import numpy as np
import pandas as pd

from everylabel.common.log import log
from everylabel.review.collection import Collection
from everylabel.review.session import Question

COUNT = 200
_RELATIVES = 4
_SURE = 0.9


def doubtful_labels(collection: Collection, refined: pd.DataFrame) -> list[Question]:
    """Probably wrong labels, then a typical image of each leaf that no label names, then the least sure."""
    log.info("The fit had no --next, which chooses better. These are the labels that it doubts most.")
    tree = collection.tree
    rows = refined.assign(node=collection.matcher.match(refined.best_leaf)).query("node >= 0")
    wrong = rows[rows.wrong_probability > 0.5].sort_values("wrong_probability", ascending=False, kind="stable")
    rows = rows.sort_values("best_leaf_probability", kind="stable")
    typical = rows.drop_duplicates("node", keep="last")
    kinds = {
        "Probably wrong: the image looks like something else.": wrong,
        "Typical of a class that no label names.": typical[~typical.node.isin(collection.matcher.match(rows.given))],
        "Unsure: neither the label nor the image settles it.": rows[rows.best_leaf_probability < _SURE],
    }
    asked = pd.concat([part.assign(reason=reason) for reason, part in kinds.items()]).drop_duplicates("image")
    leaf_counts, sizes = np.diff(tree.leaves_under.indptr), np.bincount(rows.node, minlength=len(tree))

    def with_relatives(node: int) -> list[str]:
        """The commonest leaves under the lowest node that holds several."""
        above = [own for own in tree.ancestors[[node]].indices if leaf_counts[own] > 1]
        leaves = tree.leaf_nodes[tree.leaves_under[[max(above)]].indices]
        return [tree.nodes[own] for own in (node, *leaves[np.argsort(-sizes[leaves], kind="stable")[:_RELATIVES]])]

    return [Question(row.image, with_relatives(row.node), row.reason) for row in asked.head(COUNT).itertuples()]
