"""From a field as Flickr stores it to lower-case tokens."""

import html
import re
import unicodedata

_ENTITY = re.compile(r"&(?:amp;)*(#?\w{1,32};)")  # uploaders often escape twice
_TAG = re.compile(r"<(?:/?[a-z]|!)[^<>]*>")
_LINK = re.compile(r"(?<![\w.-])(?:[a-z]++://|(?:[\w-]++\.)++[a-z]{2,}+/)\S*")
# A word keeps its inner hyphens, dots and apostrophes, so a bare domain or an email address is one token and no noun.
# Punctuation and line ends are tokens too: no multi-word noun reaches across them.
_TOKEN = re.compile(r"\w++(?:[-.'@]\w++)*+|\S|\n")


def plain_text(field: str) -> str:
    """The field in lower case, without HTML and links."""
    if "&" in field:
        field = _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]}"), field)
    if not field.isascii():
        field = unicodedata.normalize("NFC", field).replace("’", "'")
    field = field.lower()
    if "<" in field:
        field = _TAG.sub(" ", field)
    if "/" in field:
        field = _LINK.sub("\n", field)
    return field.strip()


tokenise = _TOKEN.findall
