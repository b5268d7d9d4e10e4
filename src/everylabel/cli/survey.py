"""The commands that work on a user's survey: `fit`, `review`, `predict` and `votes`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from everylabel.common.messages import command_line
from everylabel.common.text import reading_as
from everylabel.methods import FROZEN_METHODS

Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of those CSV files that are not in UTF-8, such as cp1252.")
]
Trust = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="An annotator who is an expert, and whose labels overrule others. May be repeated."),
]
Backbone = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The pretrained network that turns images into features: a timm model's name, or hf-hub:OWNER/MODEL. "
        "By default, DINOv2-S.",
    ),
]
Weights = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="A .safetensors file with the backbone's weights. Without --backbone, it must fit resnet50.a1_in1k.",
    ),
]
ImageSize = Annotated[
    int | None,
    Option(metavar="PIXELS", min=8, max=4096, help="The size at which the backbone sees images. By default, 224."),
]
Cache = Annotated[
    Path | None,
    Option(metavar="DIR", help="Where to keep features and weights. By default, ~/.cache/everylabel on Linux."),
]


def require_share(value: float | None) -> float | None:
    if value is not None and not 0 < value <= 1:
        raise BadParameter(f"{value:g} is not a share above 0 and up to 1, such as 0.9.")
    return value


def fit(
    data: Annotated[
        Path, Argument(metavar="DIR", help="A folder or archive with the images, hierarchy.csv and any labels.csv.")
    ],
    out: Annotated[
        Path | None,
        Option(metavar="MODEL", help="The folder for the model and its report: a new one, or an earlier model's."),
    ] = None,
    check: Annotated[bool, Option("--check", help="Only check and summarise the data, and fit nothing.")] = False,
    method: Annotated[
        str | None, Option(help=f"How the classifier learns: {', '.join(FROZEN_METHODS)}. By default, refine.")
    ] = None,
    backbone: Backbone = None,
    weights: Weights = None,
    image_size: ImageSize = None,
    confidence: Annotated[
        float | None,
        Option(
            callback=require_share,
            help="The probability that a label in refined.csv must reach. Below it, the label is coarser. "
            "By default, 0.9.",
        ),
    ] = None,
    skip_unknown: Annotated[bool | None, Option(help="Leave out images whose label is not in the hierarchy.")] = None,
    skip_broken: Annotated[bool | None, Option(help="Leave out missing and broken images.")] = None,
    prune: Annotated[
        bool | None, Option(help="Drop the classes that no label names, as from a long checklist.")
    ] = None,
    cache: Cache = None,
    seed: Annotated[
        int | None, Option(min=0, max=2**31 - 1, help="Determines all random choices, such as the labels to hold out.")
    ] = None,
    encoding: Encoding = None,
    trust: Trust = None,
    next_images: Annotated[
        int | None,
        Option("--next", metavar="N", min=1, help="Choose the N images that `review` should ask about first."),
    ] = None,
    next_for: Annotated[
        str | None,
        Option("--for", metavar="CLASS", help="With --next, ask once about each event that may show this class."),
    ] = None,
    minutes: Annotated[
        float | None, Option(help="The longest gap between the frames of one record. By default, 30.")
    ] = None,
    audit: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="Draw N images, or N bursts, at random. Your answers about them in `review` give the accuracy and "
            "the counts their intervals.",
        ),
    ] = None,
    names: Annotated[
        bool | None,
        Option(
            help="Also compare the photographs with the names of the classes, so that no labels are needed. "
            "Downloads a model of 1.5 GB once.",
        ),
    ] = None,
    names_model: Annotated[
        str | None, Option(help="The open_clip model for --names, as hf-hub:NAME or a folder. By default, SigLIP 2.")
    ] = None,
    forget: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="An option of the last fit not to keep, such as trust, or all. May be repeated."),
    ] = None,
) -> None:
    """Fit a classifier to your own images, whose labels may be coarse, wrong or missing.

    It writes the model, a report, a label for each image (refined.csv) and a count for each class (counts.csv).
    After a review, run it again, and it learns from your answers. It keeps the options of the last fit in --out,
    except --next, --for and --audit.
    """
    given = {name: value for name, value in locals().items() if value not in (None, [])}
    if not (out or check):
        raise BadParameter("give --out with a folder for the model, or --check to only check the data.")
    from everylabel.model import fit as task
    from everylabel.model.fit_options import options_for
    from everylabel.report.wording import printed

    chosen = {name: value for name, value in given.items() if name not in ("data", "out", "check", "forget")}
    options = options_for(out, chosen, forget or ())
    if check or not out:
        print(f"{task.check(data, options, out)}\nThe data is ready for a fit.")
    elif isinstance(result := task.fit(data, out, options, lambda text: print(text, flush=True)), task.FitResult):
        print(printed("fit_outcome", found=result.findings))
    else:
        review = command_line(["everylabel", "review", str(data), "--out", str(out)])
        print(printed("first_questions", questions=result, out=out, review=review))


def review(
    data: Annotated[Path, Argument(metavar="DIR", help="The folder or archive that the model was fitted on.")],
    out: Annotated[Path, Option("--out", metavar="MODEL", help="The model's folder, where answers.csv goes.")],
    name: Annotated[str | None, Option(help="The name to save answers under. By default, your login.")] = None,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help="The port of the page. By default 8765, or a free one if that is taken."),
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
    encoding: Encoding = None,
) -> None:
    """Open a page on this computer on which to check images, one by one or in a grid.

    Each answer is saved at once, in the model's folder, and the next fit learns from it.
    """
    from everylabel.review.server import run_review

    with reading_as(encoding):
        run_review(data, out, reviewer=name, port=port, opens_browser=browser)


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A folder that `everylabel fit` has made.")],
    images: Annotated[
        list[Path], Argument(metavar="IMAGES...", help="Images, folders of them, or a .npy file of features.")
    ],
    out: Annotated[Path | None, Option(help="The CSV file to write. By default, standard output.")] = None,
    top: Annotated[int, Option(min=1, help="How many of the likeliest classes to list for each image.")] = 5,
    confidence: Annotated[
        float,
        Option(
            callback=require_share,
            help="The probability that a prediction must reach. Below it, the prediction is coarser.",
        ),
    ] = 0.9,
    encoding: Encoding = None,
    cache: Cache = None,
) -> None:
    """List each image's likeliest classes, and the most precise class that the model is sure enough of.

    Features are kept, so a second run takes seconds, and an interrupted one goes on where it stopped.
    """
    from everylabel.model.predict import run_predict

    with reading_as(encoding):
        run_predict(model, images, out, top=top, confidence=confidence, cache=cache)


def votes(
    data: Annotated[Path, Argument(metavar="DIR", help="A folder or archive with votes.csv.")],
    out: Annotated[
        Path,
        Option("--out", metavar="OUT", help="A folder for the consensus labels (labels.csv) and the other tables."),
    ],
    next_images: Annotated[
        int | None, Option("--next", metavar="N", min=1, help="List the N images that need another vote most.")
    ] = None,
    votes_only: Annotated[
        bool, Option("--votes-only", help="Judge by the votes alone, and not by what the images look like.")
    ] = False,
    backbone: Backbone = None,
    weights: Weights = None,
    image_size: ImageSize = None,
    cache: Cache = None,
    encoding: Encoding = None,
    trust: Trust = None,
) -> None:
    """Find consensus labels for images whose votes are few, wrong or disputed."""
    if votes_only and (backbone or weights or image_size):
        raise BadParameter("--votes-only uses no images, and so no --backbone, --weights or --image-size.")
    from everylabel.features.photographs import ImageOptions
    from everylabel.model.votes import votes as weigh

    with reading_as(encoding):
        images = None if votes_only else ImageOptions(backbone, weights, image_size, cache)
        print(weigh(data, out, next_images=next_images, images=images, trust=trust or ()).summary)
