"""The annotations.xml of "CVAT for images": tags on whole images, and shapes within them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from everylabel.common.messages import InputError
from everylabel.common.text import require_parsable
from everylabel.exchange.labels import NO_SCORE, UNIDENTIFIED, Export, Files, Label, from_all_folders
from everylabel.exchange.taxa import by_path
from everylabel.survey.questions import Answer, choose_questions
from everylabel.survey.reading import SPLITS

TITLE = "CVAT"
_LABEL = "label"  # as a question, beside the attributes
_MODEL = "CVAT's automatic annotation"


def has_xml(file: Path) -> bool:
    with suppress(ElementTree.ParseError, LookupError, ValueError, StopIteration), file.open("rb") as stream:
        _, root = next(ElementTree.iterparse(stream, ["start"]))
        return root.tag == "annotations"
    return False


def read(files: Files, question: str | None) -> Export:
    images = {file: _images(file) for file in files}
    marks = [mark for own in images.values() for image in own for mark in image.iterfind("*[@label]")]
    has_several_labels = len({mark.get(_LABEL) for mark in marks}) > 1
    answers = (answer for mark in marks for answer in _answers(mark))
    chosen, note = choose_questions(answers, question, [_LABEL] if has_several_labels else [])

    # Tags may say "night" beside boxes of species, or name the species beside boxes of "animal".
    of_tags, of_shapes = ({_path(mark, chosen) for mark in marks if _is_tag(mark) == kind} for kind in (True, False))
    prefers_tags = len(of_tags) >= len(of_shapes)
    labels = {
        file: [label for image in own for label in _labels(file.name, image, chosen, prefers_tags=prefers_tags)]
        for file, own in images.items()
    }
    return Export(f"{sum(map(len, images.values())):,} images", from_all_folders(labels), [note])


def _images(file: Path) -> list[Element]:
    require_parsable(file, file.stat().st_size)
    try:
        root = ElementTree.parse(file).getroot()
    except ElementTree.ParseError as error:
        raise InputError(f"{file.name} is not whole XML ({error}). Export it again.") from None
    if not (images := root.findall("image[@name]")):
        raise InputError(f'{file.name} lists no images. If it is from CVAT, export it as "CVAT for images".')
    return images


def _is_tag(mark: Element) -> bool:
    return mark.tag == "tag"


def _answers(mark: Element) -> list[Answer]:
    cells = {attribute.get("name", ""): attribute.text or "" for attribute in mark.iterfind("attribute")}
    cells = {_LABEL: mark.get(_LABEL, "")} | cells
    return [(name, (cell.strip(),)) for name, cell in cells.items() if cell.strip() not in ("", "__undefined__")]


def _path(mark: Element, chosen: list[str]) -> tuple[str, ...]:
    answers = dict(_answers(mark))
    return tuple(name for question in chosen for name in answers.get(question, ()))


def _labels(file: str, entry: Element, chosen: list[str], *, prefers_tags: bool) -> Iterator[Label]:
    """The export of a project has a folder of images for each subset."""
    name, subset = entry.get("name", ""), entry.get("subset", "")
    image = Label.of_file(
        f"{file}, image {entry.get('id', name)}",
        f"{subset}/{name}" if subset else name,
        file_name=name if subset else "",
        split=SPLITS.get(subset.lower(), ""),
        image_ids={"task_id": entry.get("task_id", "")},
    )
    marks = entry.findall("*[@label]")
    by_people = [mark for mark in marks if mark.get("source") != "auto"]  # one that a person has edited is semi-auto
    has_preferred = any(_is_tag(mark) == prefers_tags for mark in by_people)
    for mark in marks:
        label = image._replace(lineage=by_path(*_path(mark, chosen)), why_empty=UNIDENTIFIED)
        corners = [mark.get(name) for name in ("xtl", "ytl", "xbr", "ybr")]
        label = label.with_box(corners, size=(entry.get("width"), entry.get("height")), by_corners=True)
        if mark.get("source") == "auto":
            yield label.by_model(_MODEL, mark.get("score", NO_SCORE))
        elif has_preferred and _is_tag(mark) != prefers_tags:
            yield label._replace(left_out=f"the image's {'tags' if prefers_tags else 'shapes'} name its class")
        else:
            yield label._replace(individuals="" if _is_tag(mark) else "1")
    if not marks:
        yield image
