"""How a study trains. Needs no torch."""

from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from everylabel.common.settings import Settings, with_numbers
from everylabel.features.settings import BackboneSettings

NAMED_WEIGHTS = ("pretrained", "scratch", "inat2018")
Decision = Literal["likeliest", "crm"]


class MethodSettings(Settings):
    use: str | None = None
    """A shipped method, or `module:Class` for your own. By default, the method of this name."""
    title: Annotated[str, Field(min_length=1)] | None = None
    """What tables and figures call it."""
    penalty: PositiveFloat | None = None
    """The L2 penalty of a frozen head. Each method has its own default."""
    options: dict[str, Any] = {}
    """The method's own options, such as `alpha: 0.1` for hxe."""
    decision: Decision = "likeliest"
    """How leaves are ranked: by their probability, or with `crm` by how severe a mistake they risk."""
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    """Values to try for `penalty` or for options. Each run chooses among them on held-out training images."""

    _with_numbers = field_validator("options", "sweep")(with_numbers)

    def candidates(self) -> list[dict[str, Any]]:
        """Every combination of the swept values. Without a sweep there is one, which changes nothing."""
        return [dict(zip(self.sweep, values, strict=True)) for values in product(*self.sweep.values())]

    def options_with(self, candidate: dict[str, Any]) -> dict[str, Any]:
        return self.options | {key: value for key, value in candidate.items() if key != "penalty"}


class Finetune(Settings):
    """SGD with momentum under SGDR, stepped per batch."""

    epochs: PositiveInt = 10
    """Passes over the training images."""
    epoch_images: Literal["all", "used"] = "all"
    """What an epoch passes over. With `all`, a method that drops images takes as many steps as the others."""
    held_out: Annotated[float, Field(ge=0, le=0.5)] = 0.01
    """The share of training images, up to 2,000, on which each epoch's accuracy is logged. They are not trained on."""
    batch_size: Annotated[int, Field(ge=2)] = 32
    max_lr: PositiveFloat = 0.01
    min_lr: NonNegativeFloat = 1e-6
    period_epochs: PositiveFloat | None = None
    """SGDR's T0: the length of every cosine period. By default, the whole run."""
    warmup_epochs: NonNegativeFloat = 0
    """The rate stays at `warmup_lr` for this long, while the cosine clock runs."""
    warmup_lr: PositiveFloat = 0.01
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    weight_decay: NonNegativeFloat = 1e-4
    """Not applied to normalisation layers or biases."""
    backbone_lr_share: PositiveFloat = 1
    """The backbone's learning rate, as a share of the output layer's."""
    freeze_batch_norm: bool = False
    """Keep the starting weights' batch-norm statistics. A short run cannot make up for losing them."""
    first_trained_layer: str | None = None
    """The backbone's layers before this one, such as `layer4`, keep their weights. By default, all are trained."""
    start_from_probe: bool = False
    """Start the output layer from a linear probe of the starting backbone, under the method's own loss."""
    max_steps: PositiveInt | None = None
    """For a trial: take at most this many steps, into which the whole schedule is compressed."""
    checkpoint_minutes: NonNegativeFloat = 10
    """Time between checkpoints. Changing it retrains nothing."""
    cache_images: bool = False
    """Keep the resized training images in TMPDIR, at 3 bytes a pixel. Changing it changes no result."""
    gpu_decode: bool = False
    """Has no effect: torchvision is dropping its JPEG decoder. If the GPU waits for images, use `cache_images`."""
    compile: bool = False
    """Use torch.compile. Off until it has been measured."""


class Training(BackboneSettings):
    regime: Literal["frozen", "finetune"] = "frozen"
    """`frozen` trains a linear head on cached features; `finetune` trains the whole network."""
    weights: str = "pretrained"
    """`pretrained` (the backbone's own), `scratch`, `inat2018` (the `pretraining` rule), or a .safetensors file."""
    dimensions: PositiveInt = 384
    """The number of principal components that frozen heads see."""
    finetune: Finetune = Finetune()

    @field_validator("weights")
    @classmethod
    def _known_weights(cls, weights: str) -> str:
        if weights not in NAMED_WEIGHTS and not weights.endswith(".safetensors"):
            raise ValueError(
                f'"{weights}" is none of {", ".join(NAMED_WEIGHTS)}, and no .safetensors file. Pickled weights are '
                "never loaded: convert them with safetensors.torch.save_file."
            )
        return weights

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.crop > self.image_size:
            raise ValueError(f"crop_size ({self.crop}) cannot exceed image_size ({self.image_size}).")
        if self.regime == "frozen" and self.weights == "scratch":
            raise ValueError("a frozen backbone needs trained weights. Use regime: finetune with weights: scratch.")
        return self

    def for_features(self) -> "Training":
        """Only the settings that bear on a backbone's features."""
        precision: Literal["auto", "reduced"] = "reduced" if self.precision == "reduced" else "auto"
        return Training(backbone=self.backbone, image_size=self.image_size, crop_size=self.crop, precision=precision)

    def for_result(self) -> dict[str, Any]:
        """Only the settings that bear on a fine-tuned network. The weights count by their contents, elsewhere."""
        unused: Any = {"weights": True, "dimensions": True}
        unused["finetune"] = {"checkpoint_minutes", "cache_images", "gpu_decode"}
        return self.model_dump(exclude=unused) | {"crop_size": self.crop}

    def describe(self, *, features_given: bool = False) -> str:
        """The backbone in words, for the head of a table."""
        if self.regime == "frozen" and features_given:
            return "the dataset's own features"
        start = {"pretrained": "", "scratch": " from scratch", "inat2018": " from iNaturalist 2018 weights"}
        return f"{self.backbone}{start.get(self.weights, ' from own weights')} at {self.crop} px"
