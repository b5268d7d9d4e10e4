"""What the templates need to know of classes and candidates."""

from dataclasses import dataclass

from everylabel.counts import GRID
from everylabel.hierarchy.conventions import UNUSABLE_CLASS
from everylabel.hierarchy.graph import path_to
from everylabel.review.agenda import Question
from everylabel.review.collection import EXAMPLES
from everylabel.review.labelling import Labelling
from everylabel.review.session import Session

_KEYS = 9  # one digit per candidate


@dataclass(frozen=True)
class Taxon:
    name: str
    other: str  # its common names
    rank: str  # empty where the hierarchy names none
    lineage: list[str]  # the groups above it, from the top down, without the root


def taxon(session: Session, name: str) -> Taxon:
    tree, position = session.collection.tree, session.collection.matcher.exact
    if name in position:
        other, rank = ", ".join(session.search.other_names[name][:2]), tree.ranks[position[name]]
        above = path_to(tree, position[name])[:-1]
    else:
        other, rank = "" if name == UNUSABLE_CLASS else "not on the list", ""
        above = path_to(tree, position.get(session.book.added.get(name, ""), 0))
    return Taxon(name, other, rank, [tree.nodes[node] for node in above if node])


def candidates(work: Labelling, question: Question) -> dict[str, list[str]]:
    """The classes to offer, with their examples. A doubted precise label is among them, so one key confirms it."""
    collection, tree = work.collection, work.collection.tree
    names = [name for name in question.candidates if name in collection.matcher.exact or name in work.book.added]
    names += [tree.nodes[node] for node in work.labelled_as(question.image) if tree.is_leaf[node]]
    examples: dict[str, list[str]] = {name: [] for name in list(dict.fromkeys(names))[:_KEYS]}
    for answer in work.answers():
        if answer.name in examples and answer.mode != GRID and not work.is_disputed(answer.image):
            examples[answer.name].append(answer.image)
    for name, images in examples.items():
        for image in collection.examples_of(collection.matcher.exact.get(name, -1)):
            if all(answer.name == name for answer in work.answers_for(image)):
                images.append(image)
        # One frame for each burst, and none of the burst that is asked about.
        by_burst = {collection.burst_of(question.image)[0]: question.image}
        for image in filter(work.shows, images):
            by_burst.setdefault(collection.burst_of(image)[0], image)
        examples[name] = list(by_burst.values())[1 : 1 + EXAMPLES]
    return examples


def groups(session: Session, classes: list[str]) -> list[tuple[str, int]]:
    """The groups that something unlisted may be put in, each with its indentation."""
    tree = session.collection.tree
    if outline := session.collection.outline:
        return [(tree.nodes[node], depth) for node, depth in outline if not tree.is_leaf[node]]
    lineages = [taxon(session, name).lineage for name in classes]
    return list({name: depth for lineage in lineages for depth, name in enumerate(lineage)}.items())
