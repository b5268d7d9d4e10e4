"""The embeddings that come with the project, from which a study starts where a dataset's images are not at hand."""

from typing import Any

from everylabel.common.resources import bundled
from everylabel.features.settings import NAMES_MODEL
from everylabel.studies.datasets.catalog import CatalogEntry, Embeddings
from everylabel.studies.datasets.locate import Location
from everylabel.training.settings import Training

NAME_SCORES_FILE = "name_scores.npz"


def or_embeddings(found: Location, dataset: Any, entry: CatalogEntry) -> Location:
    """`found` is where the images are. `dataset` is what the study says of them: a `Source` with a `training`."""
    is_wanted = dataset.from_embeddings or (found.missing and not dataset.path and entry.embeddings)
    if not is_wanted:
        return found
    if not entry.embeddings:
        return Location(missing="no embeddings of it come with the project. Remove `from_embeddings`.")
    if obstacle := _why_they_cannot_serve(entry.embeddings, dataset):
        cause = found.missing or "the study sets `from_embeddings`."
        return Location(missing=f"{cause} Its shipped embeddings {obstacle}.")
    return Location(folder=bundled("embeddings") / entry.embeddings.folder, is_embeddings=True)


def _why_they_cannot_serve(embeddings: Embeddings, dataset: Any) -> str:
    """The obstacle, which is empty if the embeddings are just what the study would compute from the images."""
    training, shipped = dataset.training, Training(backbone=embeddings.backbone, image_size=embeddings.image_size)
    if (training.regime, training.weights, training.for_features()) != ("frozen", "pretrained", shipped.for_features()):
        return f"serve only frozen heads on {shipped.describe()}"
    if not dataset.named_parts():
        return ""
    if not embeddings.has_name_scores:
        return "have no scores of class names"
    if dataset.named_parts() != {"train"} or dataset.names_model not in (None, NAMES_MODEL):
        return f"have scores of class names only for the training images, and only by {NAMES_MODEL}"
    return ""
