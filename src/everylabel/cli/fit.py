from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from everylabel.cli.options import Backbone, Cache, Encoding, ImageSize, Trust, Weights
from everylabel.methods import FROZEN_METHODS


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
    if not (out or check):
        raise BadParameter("give --out with a folder for the model, or --check to only check the data.")
    from everylabel.model.first_questions import FirstQuestions
    from everylabel.model.fit import check as check_data
    from everylabel.model.fit import fit as fit_model
    from everylabel.model.fit_options import options_for
    from everylabel.report.terminal import outcome

    typed = {
        "method": method,
        "backbone": backbone,
        "weights": weights,
        "image_size": image_size,
        "confidence": confidence,
        "skip_unknown": skip_unknown,
        "skip_broken": skip_broken,
        "prune": prune,
        "cache": cache,
        "seed": seed,
        "trust": trust or None,
        "next_images": next_images,
        "next_for": next_for,
        "minutes": minutes,
        "audit": audit,
        "names": names,
        "names_model": names_model,
        "encoding": encoding,
    }
    options = options_for(out, {name: value for name, value in typed.items() if value is not None}, forget or ())
    if check or not out:
        print(f"{check_data(data, options, out)}\nThe data is ready for a fit.")
    else:
        result = fit_model(data, out, options, lambda text: print(text, flush=True))
        print(result.outcome(data, out) if isinstance(result, FirstQuestions) else outcome(result.findings))
