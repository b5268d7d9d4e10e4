"""The part of benchmarks/speed.py that is timed within a process, after the imports. It prints a line for each work."""

import gc
import html
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from generated import FRAMES_PER_BURST, SPECIES, WIDTH, embeddings, write_taxonomy

import everylabel.api
from everylabel import HierarchicalClassifier, Hierarchy
from everylabel.annotations.suggestions import Suggestions
from everylabel.features.cache import default_cache
from everylabel.features.names import find_name_model
from everylabel.features.settings import NAMES_MODEL, PHOTOGRAPH_BACKBONE
from everylabel.features.weights import download_weights
from everylabel.inference import infer, refine_labels
from everylabel.methods import FROZEN_METHODS, METHODS, create_method
from everylabel.noise import apply_noise, expected_depths
from everylabel.review.server import review_app

TURNS, BATCH = 20, 32


@contextmanager
def timed(work: str) -> Iterator[None]:
    started = time.process_time()
    yield
    print(f"{work}\t{time.process_time() - started}")


def downloaded_weights() -> Path:
    download_weights(PHOTOGRAPH_BACKBONE, default_cache() / "weights")
    find_name_model(NAMES_MODEL, default_cache())
    (default_cache() / "weights").mkdir(parents=True, exist_ok=True)
    return default_cache() / "weights"


def review(survey: Path, model: Path) -> None:
    with ExitStack() as stack:
        with timed("`review`, its start"):
            client = stack.enter_context(review_app(survey, model, "generated")).test_client()
        with timed(f"`review`, {TURNS} answers with their next pages"):
            page = client.get("/question").text
            for _ in range(TURNS):
                action = html.unescape(re.findall(r'action="(/answer\?[^"]*)', page)[0])
                form = {"data": {"label": "genus-1"}, "headers": {"Origin": "http://localhost"}}
                page = client.post(action, **form, follow_redirects=True).text
        with timed(f"`review`, {TURNS} searches"):
            for turn in range(TURNS):
                assert client.get(f"/search?text=species-{turn}").json
        with timed("`review`, a grid"):
            assert "/confirm" in client.get("/grid").text


def library(count: int) -> None:
    gc.freeze()  # or one walk of the collector over all that torch imports would be charged to some small call
    on_images(count)
    on_classes(count)


def on_images(count: int) -> None:
    checklist, species, features = embeddings(count)
    tree = Hierarchy.from_edges(
        [*checklist[["species", "genus"]].to_numpy(), *checklist[["genus", "family"]].to_numpy()]
    )
    truth, rows = tree.index(checklist.species[species]), np.arange(count)
    with timed("`apply_noise` and `expected_depths`, three models"):
        for model, level in (("geometric", 0.8), ("relabel", 0.9), ("poisson", 2)):
            labels = apply_noise(tree, truth, model, level, inaccuracy=0.05)
            expected_depths(tree, truth, model, level)
    with timed("`refine_labels`"):
        refine_labels(tree, features, labels)
    with timed("`infer`, with bursts and `Suggestions`"):
        probabilities = 0.3 / SPECIES + 0.7 * (truth[:, None] == tree.leaf_nodes)
        machine = Suggestions.from_probabilities("machine", tree, probabilities, rows, count)
        infer(tree, labels, features, bursts=rows // FRAMES_PER_BURST, suggestions=[machine])
    names = np.array(tree.nodes)[labels]
    with timed("`HierarchicalClassifier`, fit and predict"):
        HierarchicalClassifier(tree, "chillax").fit(features, names).predict(features)
    frame = pd.DataFrame({"image": rows.astype(str), "label": names})
    with timed("`fit` on a data frame, and `predict`"):
        everylabel.fit(frame, "of-frame", hierarchy=tree, features=features)
        everylabel.predict("of-frame", features)


def on_classes(count: int) -> None:
    write_taxonomy(path := Path("taxonomy.csv"), count)
    with timed("`Hierarchy.read` and `index`"):
        tree = Hierarchy.read(path)
        tree.index(tree.nodes)
    labels, features = np.random.default_rng(0).integers(len(tree), size=BATCH), torch.randn(BATCH, WIDTH)
    labels[0] = tree.leaf_nodes[0]
    for name in (name for name in FROZEN_METHODS if not METHODS[name].needs_features):
        with timed(f"`create_method` and a step of `{name}`"):
            method = create_method(name, tree)
            rows, targets = method.prepare(labels)
            logits = torch.nn.Linear(WIDTH, method.num_outputs)(features[rows])
            method.loss(logits, torch.as_tensor(targets)).backward()
            method.leaf_probabilities(logits.detach())
