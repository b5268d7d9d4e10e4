"""Downloads a backbone's pretrained weights. A dataset that brings its own features gets an empty set."""

from pathlib import Path

from safetensors.numpy import save_file

from everylabel.common.files import atomic, copy_file
from everylabel.common.steps import run_step
from everylabel.features.image_set import ImageSet
from everylabel.features.weights import download_weights


def main(backbone: str, listed: Path | None, cache: Path, out: Path) -> None:
    if listed and ImageSet.read(listed).feature_rows is not None:
        with atomic(out) as partial:
            save_file({}, partial)
        return
    copy_file(download_weights(backbone, cache / "weights"), out)


if __name__ == "__main__":
    run_step(main)
