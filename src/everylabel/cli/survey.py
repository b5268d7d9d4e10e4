"""The commands that work on a user's survey: `fit`, `review`, `predict` and `votes`."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from everylabel.common.messages import command_line
from everylabel.common.text import reading_as
from everylabel.model.options import FitOptions, Options, PredictOptions, SurveyOptions, VotesOptions, flag, options_for

Command = Callable[..., None]
_METAVARS = {int | None: "N", float | None: "NUMBER", Path | None: "PATH"}  # any other value is a NAME


def taking(options: type[Options]) -> Callable[[Command], Command]:
    """Adds these options to a command. Its `**given` gets those that the user has typed."""

    def parameter(name: str) -> Parameter:
        field, flags = options.model_fields[name], flag(name)
        kind: Any = field.annotation | None  # type: ignore[operator]
        if field.annotation is bool and options is FitOptions:  # a refit keeps a switch until it is turned off
            flags += f"/--no-{flags.removeprefix('--')}"
        typed = Option(flags, metavar=_METAVARS.get(kind, "NAME"), help=field.description)
        return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, typed])

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(*arguments: Any, **values: Any) -> None:
            command(*arguments, **{name: value for name, value in values.items() if value not in (None, [])})

        *own, _ = signature(command).parameters.values()
        shared_last = sorted(options.model_fields, key=SurveyOptions.model_fields.__contains__)
        run.__signature__ = Signature([*own, *map(parameter, shared_last)])  # type: ignore[attr-defined]
        return run

    return decorate


@taking(FitOptions)
def fit(
    data: Annotated[
        Path, Argument(metavar="DIR", help="A folder or archive with the images, hierarchy.csv and any labels.csv.")
    ],
    out: Annotated[
        Path | None,
        Option(metavar="MODEL", help="The folder for the model and its report: a new one, or an earlier model's."),
    ] = None,
    check: Annotated[bool, Option("--check", help="Only check and summarise the data, and fit nothing.")] = False,
    forget: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="An option of the last fit not to keep, such as trust, or all. May be repeated."),
    ] = None,
    **given: Any,
) -> None:
    """Fit a classifier to your own images, whose labels may be coarse, wrong or missing.

    It writes the model, a report, a label for each image (refined.csv) and a count for each class (counts.csv).
    After a review, run it again, and it learns from your answers. It keeps the options of the last fit in --out,
    except --next, --for and --audit.
    """
    if not (out or check):
        raise BadParameter("give --out with a folder for the model, or --check to only check the data.")
    from everylabel.model import fit as task
    from everylabel.report.findings import Findings
    from everylabel.report.wording import printed

    options = options_for(out, given, forget)
    if check or not out:
        print(f"{task.check(data, options, out)}\nThe data is ready for a fit.")
    elif isinstance(result := task.fit(data, out, options, lambda text: print(text, flush=True)), Findings):
        print(printed("fit_outcome", found=result))
    else:
        review = command_line(["everylabel", "review", str(data), "--out", str(out)])
        print(printed("first_questions", questions=result, out=out, review=review))


@taking(Options)
def review(
    data: Annotated[Path, Argument(metavar="DIR", help="The folder or archive that the model was fitted on.")],
    out: Annotated[Path, Option("--out", metavar="MODEL", help="The model's folder, where answers.csv goes.")],
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Who answers. By default, your login.")] = None,
    port: Annotated[
        int | None, Option(metavar="N", min=0, max=65535, help="The page's port. By default 8765, or else a free one.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
    **given: Any,
) -> None:
    """Open a page on this computer on which to check images, one by one or in a grid.

    Each answer is saved at once, in the model's folder, and the next fit learns from it.
    """
    from everylabel.review.server import run_review

    with reading_as(Options.of(given).encoding):
        run_review(data, out, reviewer=name, port=port, opens_browser=browser)


@taking(PredictOptions)
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A folder that `everylabel fit` has made.")],
    images: Annotated[
        list[Path], Argument(metavar="IMAGES", help="Images, folders of them, or a .npy file of features.")
    ],
    out: Annotated[Path | None, Option(metavar="FILE", help="The CSV file to write, or else standard output.")] = None,
    **given: Any,
) -> None:
    """List each image's likeliest classes, and the most precise class that the model is sure enough of.

    Features are kept, so a second run takes seconds, and an interrupted one goes on where it stopped.
    """
    from everylabel.model.predict import run_predict

    run_predict(model, images, out, PredictOptions.of(given))


@taking(VotesOptions)
def votes(
    data: Annotated[Path, Argument(metavar="DIR", help="A folder or archive with votes.csv.")],
    out: Annotated[
        Path,
        Option("--out", metavar="OUT", help="A folder for the consensus labels (labels.csv) and the other tables."),
    ],
    **given: Any,
) -> None:
    """Find consensus labels for images whose votes are few, wrong or disputed."""
    if "votes_only" in given and given.keys() & {"backbone", "weights", "image_size"}:
        raise BadParameter("--votes-only uses no images, and so no --backbone, --weights or --image-size.")
    from everylabel.model import votes as task

    _, summary = task.votes(data, out, VotesOptions.of(given))
    print(summary)
