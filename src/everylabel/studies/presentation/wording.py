"""Joins words and sentences."""

from collections.abc import Sequence


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def uncapitalised(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def capitalised(words: str) -> str:
    """Unlike `str.capitalize`, this leaves the names in them as they are."""
    return words[0].upper() + words[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def signed(value: float, decimals: int) -> str:
    return f"{value:+z.{decimals}f}".replace("-", "−")
