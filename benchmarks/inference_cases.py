"""The cases of benchmarks/inference_score.py: real images, with real votes or simulated labels. Each takes a seed."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from surveys import Survey, cifar10h, embeddings, plankton_taxa, real_votes, with_names

from everylabel.annotations.suggestions import Suggestions
from everylabel.annotations.table import Annotations
from everylabel.features.projection import unit_rows
from everylabel.hierarchy import Hierarchy
from everylabel.inference import Posterior, infer
from everylabel.inference.questions import choose_questions
from everylabel.noise import apply_noise
from everylabel.noise.models import cut_to_depth
from everylabel.noise.simulated import simulate_crowd

FAMILY = 2  # the depth of the birds' families
UNLISTED = -1


class Case(NamedTuple):
    tree: Hierarchy
    labels: Annotations | np.ndarray
    features: np.ndarray | None
    truth: np.ndarray  # nodes, or UNLISTED
    bursts: np.ndarray | None = None
    suggestions: tuple[Suggestions, ...] = ()

    def posterior(self, seed: int) -> Posterior:
        """As `fit` asks for it."""
        options = {"bursts": self.bursts, "suggestions": self.suggestions, "listed": len(self.tree.leaves)}
        return infer(self.tree, self.labels, self.features, complete_list=False, seed=seed, **options)


def case_of(data: Survey, labels: Annotations | np.ndarray) -> Case:
    bursts = data.bursts if data.bursts.max() + 1 < len(data.truth) else None
    return Case(data.tree, labels, data.features, data.truth, bursts)


# The grid


def parents(tree: Hierarchy) -> np.ndarray:
    return np.append(0, tree.parents.indices)


def groups(tree: Hierarchy, nodes: np.ndarray) -> np.ndarray:
    """The smallest group of at least three leaves above each node."""
    leaf_counts = np.diff(tree.leaves_under.indptr)
    while (is_narrow := leaf_counts[nodes] < 3).any():
        nodes = np.where(is_narrow, parents(tree)[nodes], nodes)
    return nodes


def with_a_third_of_the_classes(data: Survey, rng: np.random.Generator) -> np.ndarray:
    present = np.unique(data.truth)
    return np.flatnonzero(np.isin(data.truth, rng.permutation(present)[: len(present) // 3]))


def nearest_classes(data: Survey) -> np.ndarray:
    """Per image, the other class whose mean is nearest to that of its own."""
    means = pd.DataFrame(data.features - data.features.mean(axis=0)).groupby(data.truth).mean()
    likeness = unit_rows(means.to_numpy()) @ unit_rows(means.to_numpy()).T
    np.fill_diagonal(likeness, -1)
    return means.index.to_numpy()[likeness.argmax(axis=1)][means.index.get_indexer(data.truth)]


def grid(name: str, way: str, seed: int) -> Case:
    """Every draw holds for a whole burst."""
    data, rng = embeddings(name), np.random.default_rng(seed)
    if way == "absent classes":
        data = data.select(with_a_third_of_the_classes(data, rng))
    tree, truth, bursts = data.tree, data.truth, data.bursts
    lot, group = rng.random(len(truth))[bursts], groups(tree, truth)
    match way:
        case "all right":
            labels = truth
        case "30% precise" | "absent classes":
            labels = np.where(lot < 0.3, truth, group)
        case "5% precise":
            labels = np.where(lot < 0.05, truth, group)
        case "10% labelled":
            labels = np.where(lot < 0.1, truth, 0)
        case "habits":  # each class has its own chance of being named, and its own usual coarse label
            is_vague = (rng.random(len(tree)) < 0.3)[truth] != (rng.random(len(truth)) < 0.15)[bursts]
            wider = parents(tree)[group]
            coarse = np.where(is_vague & (wider > 0), wider, group)
            labels = np.where(lot < rng.beta(1, 2, len(tree))[truth], truth, coarse)
        case "Poisson 1":
            labels, depths = truth, rng.poisson(1, len(truth))[bursts]
            while (is_deeper := tree.depth[labels] > depths).any():
                labels = np.where(is_deeper, parents(tree)[labels], labels)
        case "15% random":
            labels = np.where(lot < 0.15, rng.choice(tree.leaf_nodes, len(truth))[bursts], truth)
        case "20% look-alikes":
            labels = np.where(lot < 0.2, nearest_classes(data), truth)
    return case_of(data, labels)


# Votes


def all_votes(name: str, seed: int) -> Case:
    votes, features, truth = real_votes(name)
    tree = Hierarchy.flat(votes.classes)
    return Case(tree, votes, features, tree.leaf_nodes[truth])


def kept_labels(votes: Annotations, truth: np.ndarray, pick: str, seed: int) -> np.ndarray:
    """Each image keeps a random real vote, its majority, or a wrong one if there is any among eight."""
    rng, counts = np.random.default_rng(seed), votes.counts.astype(float)
    if pick != "majority":
        counts = rng.multinomial(1 if pick == "one vote" else 8, counts / counts.sum(axis=1, keepdims=True)) * 1.0
    if pick == "worst of eight":
        counts[np.arange(len(truth)), truth] = 0.1
    return (counts + (counts >= 1) * rng.random(counts.shape) / 2).argmax(axis=1)


def one_vote(name: str, pick: str, is_weak: bool, seed: int) -> Case:
    if name == "LabelMe":
        votes, features, truth = real_votes("labelme")
        if is_weak:
            features = features @ np.random.default_rng(0).normal(size=(features.shape[1], 24))
    else:
        votes, features, truth = cifar10h((1, 2), 48 if is_weak else 128)
    tree = Hierarchy.flat(votes.classes)
    return Case(tree, tree.leaf_nodes[kept_labels(votes, truth, pick, seed)], features, tree.leaf_nodes[truth])


def simulated_crowd(seed: int) -> Case:
    data = embeddings("birds100")
    image, node, who = simulate_crowd(data.tree, data.truth, data.features, 2, seed=seed)
    people = [*map(str, range(who.max() + 1))]
    return case_of(data, Annotations(len(data.truth), data.tree.nodes, image, node, who, people))


def wrong_birds(model: str, seed: int) -> Case:
    data = embeddings("birds100")
    level, inaccuracy = (0.25, 0) if model == "lookalike" else (0, 0.25)
    noisy = apply_noise(data.tree, data.truth, model, level, inaccuracy=inaccuracy, features=data.features, seed=seed)
    return case_of(data, noisy)


# Names


def with_suggestions(data: Survey, probabilities: np.ndarray, labels: np.ndarray) -> Case:
    rows = np.arange(len(data.truth))
    names = Suggestions.from_probabilities("names", data.tree, probabilities, rows, len(rows))
    return case_of(data, labels)._replace(suggestions=(names,))


def answered(case: Case, asked: np.ndarray) -> Case:
    answers = Annotations.of(case.tree, case.labels).extended(asked, case.truth[asked], ["expert"] * len(asked))
    return case._replace(labels=answers.trusting(["expert"]))


def names(name: str, answers: int, seed: int) -> Case:
    """No labels but correct answers to `--next`."""
    data, probabilities = with_names(name.removeprefix("absent "))
    if name.startswith("absent"):
        rows = with_a_third_of_the_classes(data, np.random.default_rng(seed))
        data, probabilities = data.select(rows), probabilities[rows]
    return with_next_answered(data, probabilities, answers, seed)


def with_next_answered(data: Survey, probabilities: np.ndarray, answers: int, seed: int) -> Case:
    case = with_suggestions(data, probabilities, np.zeros_like(data.truth))
    if not answers:
        return case
    found = case.posterior(seed)
    return answered(case, choose_questions(case.tree, case.labels, case.features, found, answers, seed=seed))


def similar_birds(answers: int, seed: int) -> Case:
    """A short list of three genera with two species each, whose names a machine easily mixes up."""
    (data, probabilities), rng = with_names("birds"), np.random.default_rng(seed)
    by_genus = pd.Series(data.tree.leaf_nodes).groupby(parents(data.tree)[data.tree.leaf_nodes])
    pairs = [rng.permutation(own)[:2] for _, own in by_genus if len(own) > 1]
    species = rng.permutation(pairs)[:3].ravel()
    kept = {data.tree.nodes[node] for node in data.tree.ancestors[species].indices}
    tree, rows = (
        Hierarchy.from_edges(edge for edge in data.tree.edges() if edge[0] in kept),
        np.isin(data.truth, species),
    )
    probabilities = probabilities[rows][:, data.tree.leaf_column[data.tree.index(tree.leaves)]]
    data = data.select(np.flatnonzero(rows))
    data = data._replace(tree=tree, truth=tree.index(data.sheet.label))
    return with_next_answered(data, probabilities / probabilities.sum(axis=1, keepdims=True), answers, seed)


def closest_calls(name: str, rounds: int, seed: int) -> Case:
    """Each round answers the 25 images whose two likeliest leaves are closest, on which any source looks poor."""
    case = names(name, 0, seed)
    for _ in range(rounds):
        found = case.posterior(seed)
        margins = np.where(found.given > 0, np.inf, found.probabilities[:, 0] - found.probabilities[:, 1])
        case = answered(case, np.argsort(margins)[:25])
    return case


def names_beside_labels(source: str, seed: int) -> Case:
    """Birds at Poisson 1, with the names' scores as they are, shuffled among the images, or lacking 20 classes."""
    (data, probabilities), rng = with_names("birds"), np.random.default_rng(seed)
    if source == "shuffled":
        probabilities = rng.permutation(probabilities)
    elif source == "lacking 20":
        probabilities = probabilities * (rng.permutation(len(data.tree.leaves)) >= 20)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return with_suggestions(data, probabilities, apply_noise(data.tree, data.truth, "poisson", 1, seed=seed))


# Bursts


def mislabelled_bursts(has_sequences: bool, seed: int) -> Case:
    """In a fifth of the bursts, the animal's frames get another common species."""
    data, rng = embeddings("camera-trap"), np.random.default_rng(seed)
    labels, is_animal = data.truth.copy(), (data.sheet.label != "empty").to_numpy()
    common = np.flatnonzero(np.bincount(data.truth[is_animal]) >= 30)
    for burst in np.flatnonzero(rng.random(data.bursts.max() + 1) < 0.2):
        if len(frames := np.flatnonzero((data.bursts == burst) & is_animal)):
            labels[frames] = rng.choice(np.setdiff1d(common, data.truth[frames]))
    return case_of(data, labels)._replace(bursts=data.bursts if has_sequences else None)


def some_frames(name: str, seed: int) -> Case:
    """A random fifth of the frames is labelled, whatever their burst."""
    data = embeddings(name)
    return case_of(data, np.where(np.random.default_rng(seed).random(len(data.truth)) < 0.2, data.truth, 0))


def coarse_frames(name: str, seed: int) -> Case:
    """Each frame has its own label at Poisson 2, whatever its burst."""
    data = embeddings(name)
    return case_of(data, apply_noise(data.tree, data.truth, "poisson", 2, seed=seed))


def near_copies(seed: int) -> Case:
    """Thirty birds with 15% wrong labels. Each image's features stand five times, with generated noise."""
    data, rng = embeddings("birds100"), np.random.default_rng(seed)
    data = data.select(np.flatnonzero(np.isin(data.truth, species := rng.permutation(data.tree.leaf_nodes)[:30])))
    labels = np.where(rng.random(len(data.truth)) < 0.15, rng.choice(species, len(data.truth)), data.truth)
    features = data.features.repeat(5, axis=0)
    features = features + 0.2 * data.features.std(axis=0) * rng.standard_normal(features.shape, np.float32)
    return Case(data.tree, labels.repeat(5), features, data.truth.repeat(5))


# Classes that are not on the list


def unlisted_birds(precise: float, seed: int) -> Case:
    """Fifteen species are taken off the list. Their images, and most of the others, are labelled by family."""
    data, rng = embeddings("birds100"), np.random.default_rng(seed)
    family = cut_to_depth(data.tree, np.arange(len(data.tree)), FAMILY)
    order = rng.permutation(data.tree.leaf_nodes)
    removed = np.delete(order, np.unique(family[order], return_index=True)[1])[:15]  # each family keeps a species
    kept = {data.tree.nodes[node] for node in data.tree.ancestors[np.setdiff1d(order, removed)].indices}
    tree = Hierarchy.from_edges(edge for edge in data.tree.edges() if edge[0] in kept)
    is_coarse = np.isin(data.truth, removed) | (rng.random(len(data.truth)) > precise)
    labels = tree.index(data.tree.nodes[node] for node in np.where(is_coarse, family[data.truth], data.truth))
    return Case(tree, labels, data.features, pd.Index(tree.nodes).get_indexer(data.sheet.label))


def unlisted_plankton(seed: int) -> Case:
    """The experts' classes at their real taxa. An image whose taxon has others beneath it is none of those."""
    data = embeddings("plankton")
    lineages = {label: ["life", *row.dropna()] for label, row in plankton_taxa().iterrows() if row.notna().any()}
    paths = {label: [" > ".join(own[: end + 1]) for end in range(len(own))] for label, own in lineages.items()}
    tree = Hierarchy.from_edges({edge for own in paths.values() for edge in zip(own[1:], own, strict=False)})
    data = data.select(np.flatnonzero(data.sheet.label.isin(paths)))
    labels = tree.index(paths[label][-1] for label in data.sheet.label)
    return Case(tree, labels, data.features, np.where(tree.is_leaf[labels], labels, UNLISTED))


WAYS = (
    *("all right", "habits", "30% precise", "5% precise", "10% labelled", "Poisson 1"),
    *("15% random", "20% look-alikes", "absent classes"),
)

CASES: dict[str, Callable[[int], Case]] = {
    **{
        f"grid: {name}, {way}": partial(grid, name, way)
        for name in ("birds100", "camera-trap", "missouri", "plankton")
        for way in WAYS
    },
    **{f"votes: {name}": partial(all_votes, name) for name in ("duck", "face", "product", "labelme")},
    **{
        f"votes: {name}, {pick}{', weak features' * is_weak}": partial(one_vote, name, pick, is_weak)
        for name, pick in (("LabelMe", "one vote"), ("CIFAR-10H", "one vote"), ("CIFAR-10H", "worst of eight"))
        for is_weak in (False, True)
    },
    "votes: birds, simulated crowd": simulated_crowd,
    "votes: birds, 25% look-alikes": partial(wrong_birds, "lookalike"),
    "votes: birds, 25% random": partial(wrong_birds, "none"),
    **{
        f"names: {name}, {answers} answers": partial(names, name, answers)
        for name in ("birds", "absent birds", "animals", "camera", "regional camera")
        for answers in (0, 20, 60)
    },
    "names: six similar birds, 20 answers": partial(similar_birds, 20),
    "names: birds, 25 closest calls answered": partial(closest_calls, "birds", 1),
    "names: birds, 100 closest calls answered": partial(closest_calls, "birds", 4),
    "names: animals, 50 closest calls answered": partial(closest_calls, "animals", 2),
    **{
        f"names: birds, Poisson 1, {source}": partial(names_beside_labels, source)
        for source in ("whole", "shuffled", "lacking 20")
    },
    "bursts: mislabelled": partial(mislabelled_bursts, True),
    "bursts: mislabelled, without sequences": partial(mislabelled_bursts, False),
    **{f"bursts: {name}, a fifth of the frames": partial(some_frames, name) for name in ("camera-trap", "missouri")},
    **{f"bursts: {name}, Poisson 2 by frame": partial(coarse_frames, name) for name in ("camera-trap", "missouri")},
    "bursts: near copies": near_copies,
    "unlisted: birds, 30% precise": partial(unlisted_birds, 0.3),
    "unlisted: birds, 10% precise": partial(unlisted_birds, 0.1),
    "unlisted: plankton": unlisted_plankton,
}
