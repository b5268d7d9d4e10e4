import pytest

from everylabel.studies.datasets.catalog import CATALOG
from everylabel.studies.presentation.about import describe
from everylabel.training.settings import Finetune, Training


@pytest.mark.parametrize(
    ("finetune", "ending"),
    [
        (Finetune(), "training all of resnet18 at 224 px."),
        (Finetune(first_trained_layer="layer4"), "training only layer4 onwards of resnet18 at 224 px."),
        (Finetune(start_from_probe=True), "training all of resnet18 at 224 px, starting from a linear probe."),
    ],
)
def test_a_table_says_how_much_of_the_network_was_trained(finetune, ending):
    training = Training(regime="finetune", backbone="resnet18", finetune=finetune)
    assert describe("pets", "", CATALOG["digits"], training, "", features_given=False).caption.endswith(ending)
