"""Makes the generated survey beside this file, and a model's folder with whichever release Python imports.

    PYTHONPATH=CHECKOUT/src python make.py FOLDER

Run it once for each release, and never make a folder again. The answers are simulated: they are the true classes.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

SURVEY = Path(__file__).parent / "survey"
ROWS = np.arange(60)
NAMES = [f"{row}.jpg" for row in ROWS]
TRUTH = pd.Series(np.array(["cat", "dog", "car"])[ROWS // 2 % 3], NAMES)


def write_survey():
    """Pairs of frames a second apart. The first 30 have their class, and of the others the animals only that."""
    SURVEY.mkdir()
    labels = TRUTH.where((ROWS < 30) | (TRUTH == "car"), "animal")
    times = pd.Timestamp("2025-05-01") + pd.to_timedelta(ROWS // 2 * 4000 + ROWS % 2, "s")
    pd.DataFrame({"image": NAMES, "label": labels.to_numpy(), "time": times}).to_csv(SURVEY / "labels.csv", index=False)
    (SURVEY / "hierarchy.csv").write_text("child,parent\nanimal,thing\ncar,thing\ncat,animal\ndog,animal\n")
    features = np.random.default_rng(0).normal(7 * np.eye(3, 8)[ROWS // 2 % 3])
    np.save(SURVEY / "features.npy", features.astype(np.float32))


def run(*arguments):
    command = [sys.executable, "-m", "everylabel", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def write_model(out):
    """With answers and an audit, as far as the release has them."""
    fit, usage = ["fit", SURVEY, "--out", out], run("fit", "--help")
    run(*fit, "--confidence", 0.8)
    if "--next" in usage:
        from everylabel.model.answers import record_answer

        for image in NAMES[30:34]:
            record_answer(out, image, TRUTH[image], "Ada")
        run(*fit, "--confidence", 0.8, *["--audit", 20] * ("--audit" in usage))
    if "--audit" in usage:
        for image in pd.read_csv(out / "audit.csv").image:
            record_answer(out, image, TRUTH[image], "Ada", mode="audit")
        run(*fit, "--confidence", 0.8, "--next", 5)
    (out / "report.html").unlink(missing_ok=True)  # for its size
    (out / "expected.csv").write_text(run("predict", out, SURVEY / "features.npy"))


if __name__ == "__main__":
    if not SURVEY.exists():
        write_survey()
    write_model(Path(sys.argv[1]))
