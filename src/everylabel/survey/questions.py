"""Chooses, among the questions that annotators were asked, those whose answers are the labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from everylabel.common.messages import InputError, suggest

SEVERAL_IN_IMAGE = "the image shows several species or classes"
SEVERAL_IN_VOTE = "this annotator saw several species or classes, and most others one"
_ABOUT_THE_CLASS = ("label", "class", "categor", "species", "choice", "taxon")
_EXAMPLES = 3
Answer = tuple[str, tuple[str, ...]]  # a question, and a path of names


def shows_several(counts: Iterable[int]) -> bool:
    """Whether an image shows several classes: at least half of the votes that name any, with these `counts`, say so."""
    says_so = [count > 1 for count in counts if count]
    return 2 * sum(says_so) >= len(says_so) > 0


def is_about_the_class(question: str) -> bool:
    return any(word in question.lower() for word in _ABOUT_THE_CLASS)


def choose_questions(
    answers: Iterable[Answer], wanted: str | None, preferred: Iterable[str] = ()
) -> tuple[list[str], str]:
    """Which of the questions that were put to annotators give the label, and a note if there was a choice.

    `wanted` is the user's choice, with commas between several.
    """
    given = defaultdict[str, Counter[str]](Counter)
    for question, path in answers:
        given[question][path[-1]] += 1
    if not given:
        raise InputError("The export holds no answer that names a class.")
    if wanted:
        by_name = {question.lower(): question for question in given}
        if unknown := [name for name in map(str.strip, wanted.split(",")) if name.lower() not in by_name]:
            raise InputError(f'The export has no question "{unknown[0]}".{suggest(unknown[0], given)}')
        return [by_name[name.strip().lower()] for name in wanted.split(",")], ""

    def likelihood(name: str) -> tuple[int, ...]:
        has_words = not all(map(str.isdigit, given[name]))
        return len(given[name]) > 1, is_about_the_class(name), given[name].total(), has_words

    chosen = list(dict.fromkeys(preferred)) or [max(given, key=likelihood)]
    shown = {
        name: f"{name} ({', '.join(text[:30] for text, _ in given[name].most_common(_EXAMPLES))})" for name in given
    }
    own, others = ", ".join(map(shown.pop, chosen)), ", ".join(shown.values())
    note = f"The labels are the answers to {own}, not to {others}. `convert --question` chooses another."
    return chosen, note if others else ""
