"""Chooses the settings of config/birds100-finetune.yaml on a development split. It never opens a test image.

python benchmarks/finetune_settings.py [--methods NAME...] [--changes JSON...]

Every third training image of each species is held out. Each change is laid over the study's `training`.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from everylabel.common.archives import as_folder
from everylabel.common.settings import merge
from everylabel.features.weights import download_weights
from everylabel.methods import create_method
from everylabel.studies.datasets.formats import FORMATS, table
from everylabel.studies.datasets.locate import data_folder
from everylabel.studies.loading import load_study
from everylabel.training.finetune import Finetuner
from everylabel.training.predictions import rank_leaves
from everylabel.training.settings import Training

STUDY = Path(__file__).parents[1] / "config" / "birds100-finetune.yaml"
PROBE_ALONE = {"finetune": {"max_steps": 1, "max_lr": 1e-9, "min_lr": 0}}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["leaves_only", "chillax"])
    parser.add_argument("--changes", nargs="+", type=json.loads, default=[PROBE_ALONE, {}])
    options = parser.parse_args()
    with as_folder(data_folder() / "birds100.tar.gz") as folder:
        tree = table.read_hierarchy(root := FORMATS["table"].folder.find_root(folder))
        samples = table.read_samples(root, tree)[0]
        by_species = np.argsort(samples.labels, kind="stable")
        held_out, train = samples.select(by_species[::3]), samples.select(np.delete(by_species, np.s_[::3]))
        print("| Change | Method | Held-out top-1 | CPU seconds |\n| --- | --- | --: | --: |")
        for change in options.changes:
            training = Training(**merge(load_study({"extends": str(STUDY)}).training.model_dump(), change))
            for name in options.methods:
                started, method = time.process_time(), create_method(name, tree)
                tuner = Finetuner(method, training, download_weights(training.backbone))
                tuner.train(train.images.paths(), method.prepare(train.labels))
                best = rank_leaves(tuner.leaf_log_probabilities(held_out.images.paths()))[:, 0]
                top1, seconds = 100 * np.mean(tree.leaf_nodes[best] == held_out.labels), time.process_time() - started
                print(f"| {json.dumps(change)} | {name} | {top1:.1f} | {seconds:.0f} |", flush=True)
