"""Proves that the listed images can be read, and takes their digest."""

from pathlib import Path

from everylabel.common.steps import run_step
from everylabel.features.image_set import ImageSet


def main(listed: Path, regime: str, out: Path) -> None:
    ImageSet.read(listed).checked(needs_files=regime == "finetune").write(out)


if __name__ == "__main__":
    run_step(main)
