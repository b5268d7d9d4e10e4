"""Fine-tunes the fixed model on one set of delivered labels, or goes on with that, or finds it finished."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse

from everylabel.budget.delivery import STORED, BudgetRun, read_runs, write_runs
from everylabel.budget.votes import take_slice
from everylabel.common.files import file_digest
from everylabel.common.messages import log
from everylabel.common.steps import run_step
from everylabel.features.image_set import ImageSet
from everylabel.training.settings import Training
from everylabel.training.store import StoredRun


def main(
    labels: Path,
    budget: str,
    training: Training,
    images: Path,
    folds: Path,
    weights: Path,
    code: str,
    store: Path,
    threads: int,
    out: Path,
) -> None:
    run = next(own for own in read_runs(labels) if str(own.facts["budget"]) == budget)
    image_set, number, seed = ImageSet.read(images), run.facts["slice"], run.facts["seed"]
    delivered = {name: hashlib.sha256(array.tobytes()).hexdigest() for name, array in run.arrays.items()}
    inputs = [delivered, image_set.digest, file_digest(folds), file_digest(weights)]
    stored = StoredRun(store, number, seed, training.for_result(), code, inputs)
    if stored.is_finished():
        log.info("This run is finished already.")
    else:
        from everylabel.budget.fixed_model import TrainingSet, flat_softmax
        from everylabel.features.devices import hardware
        from everylabel.training.finetune import DivergedError, Finetuner
        from everylabel.training.validation import DIVERGED

        part = take_slice(np.load(folds), number)
        pool, test = image_set.select(part.pool).paths(), image_set.select(part.test).paths()
        training_set = TrainingSet.of(run.arrays, part)
        count, classes = training_set.targets.shape
        tuner = Finetuner(flat_softmax(classes), training, weights, seed=seed, threads=threads)
        probabilities = np.full((len(test), classes), 1 / classes)
        allowed = sparse.csr_array(np.eye(classes, dtype=bool))[training_set.targets.argmax(axis=1)]
        with (
            stored.checkpoint(training.finetune.checkpoint_minutes, out) as checkpoint,
            TemporaryDirectory(prefix="everylabel-") as scratch,
        ):
            paths, rows = training_set.files(pool, part, training.image_size, Path(scratch))
            try:
                if count:
                    targets = training_set.targets * (count / training_set.targets.sum())  # a mean weight of 1
                    tuner.train(paths, (rows, targets), checkpoint)
                    probabilities = np.concatenate([own.exp().numpy() for own in tuner.leaf_log_probabilities(test)])
                failure = tuner.check_learning([paths[row] for row in rows], allowed)
            except DivergedError as error:
                log.warning("%s", error)
                failure = DIVERGED
            facts = {"seconds": tuner.state.seconds, "hardware": hardware(tuner.device), **failure}
            write_runs(stored.path, [BudgetRun(facts, {"probabilities": probabilities.astype(STORED)})])
    (tuned,) = read_runs(stored.path)
    seconds = round(run.facts["seconds"] + tuned.facts["seconds"], 2)
    write_runs(out, [BudgetRun(run.facts | tuned.facts | {"seconds": seconds}, tuned.arrays)])


if __name__ == "__main__":
    run_step(main)
