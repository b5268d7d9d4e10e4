"""Words what a dataset's tables and figures say about their origin."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from everylabel.common.files import read_json
from everylabel.common.steps import run_step
from everylabel.features.image_set import ImageSet
from everylabel.features.settings import NAMES_MODEL
from everylabel.studies.imprecise import sentences
from everylabel.studies.imprecise.settings import Experiment
from everylabel.studies.presentation.about import describe


def main(
    dataset: str,
    experiment: Experiment,
    train: Path,
    test: Path,
    histogram: Path | None,
    from_embeddings: bool,
    other_backbones: list[str],
    out: Path,
) -> None:
    """`other_backbones` are those under which the study has the same images."""
    train_images, test_images = ImageSet.read(train), ImageSet.read(test)
    size = f"{len(train_images):,} training and {len(test_images):,} test images"
    is_cut = experiment.images_per_class.train or experiment.images_per_class.test
    source = "" if is_cut else experiment.source or dataset
    features_given = train_images.feature_rows is not None and not from_embeddings
    about = describe(
        dataset, source, experiment.entry(dataset), experiment.training, size, features_given=features_given
    )
    caveats = about.caveats + ([f"Empirical noise: {read_json(histogram)['mapping']}"] if histogram else [])
    if from_embeddings:
        caveats.append(sentences("embeddings_caveat"))
    if experiment.named_parts():
        caveats.append(sentences("names_caveat", experiment.names_model or NAMES_MODEL))
    ignores_backbone = features_given and experiment.training.regime == "frozen"
    if other_backbones and ignores_backbone:
        caveats.append(sentences("own_features_caveat"))
    tables: Any = experiment.shown_in()
    if experiment.stands_alone():
        tables = {table: experiment.titles.get(table, "") for table in (*tables, "metrics", "comparison", "backbones")}
    about = replace(
        about, caveats=caveats, tables=tables, shows_published=experiment.published, compare=experiment.compare
    )
    if other_backbones:
        common_title = experiment.model_copy(update={"title": None}).entry(dataset).title
        common_title = Path(experiment.path).name if experiment.path and common_title == dataset else common_title
        is_ambiguous = ignores_backbone or experiment.training.describe() in other_backbones
        title = f"{common_title} as “{dataset}”" if is_ambiguous else f"{common_title} with {about.backbone}"
        about = replace(about, shared_data=common_title, title=experiment.title or title)
    about.write(out)


if __name__ == "__main__":
    run_step(main)
