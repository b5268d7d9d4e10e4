"""The WordNet depth of a text: that of its deepest noun, each noun in its sense nearest the root.

A text has a depth in each variant: by the paper's rule alone, and with choices on which the paper is silent.
All variants are found in one pass. A noun's depths are packed into one integer, with a lane of bits per variant in
which depth d sets the lowest d + 1. The bitwise or of a text's nouns is then the maximum in every lane.
"""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache, reduce
from itertools import compress, count, pairwise
from operator import or_

from everylabel.hierarchy.wordnet import open_wordnet

RULES = {
    "stop_words": "without stop words",
    "single_letters": "without single letters",
    "numbers": "without numbers",
    "file_names": "without camera file names",
    "camera_words": "without camera vocabulary",
    "phrases": "with multi-word nouns",
}
# Each rule is also a variant of its own, which shows what it alone changes.
VARIANTS = {"paper": frozenset[str](), **{rule: frozenset([rule]) for rule in RULES}, "cleaned": frozenset(RULES)}
FITTED_VARIANTS = ("paper", "cleaned")
DEPTHS = 19  # the nouns of WordNet 3.0 lie at depths 0 to 18
_REMEMBERED_TOKENS = 500_000

# Only those that are also nouns matter: WordNet reads "in" as inch, "was" as Washington and "de" as Delaware.
_ENGLISH = """a above am an are as at be being but can do does doing down even going has have he here hi his how i in
is it its like may me might more much must no nobody nothing now off oh ok or out over see so somebody someone the
then there thus till us was well while who why will yes"""
_OTHER_LANGUAGES = """al als au aux av com con da dal dans das de dei del dem den der des di die dos du el em en er es
et ha hat il im ist la las le les lo los ma men mi mit na ne nos os par para pas per plus pour sa se si son sur te um
un una van vi"""
_ENGLISH_STOP_WORDS = frozenset(_ENGLISH.split())
_STOP_WORDS = _ENGLISH_STOP_WORDS | frozenset(_OTHER_LANGUAGES.split())

_NUMBER_WORDS = "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|twenty|hundred|thousand|million"
_NUMBER = re.compile(rf"[\d.-]+(?:st|nd|rd|th|s)?|(?=..)x{{0,3}}(?:ix|iv|v?i{{0,3}})|{_NUMBER_WORDS}")

_CAMERA = """aperture bokeh camera canon copyright digital dslr eos exposure film filter flash flickr focal_length
focus hdr image instagram iphone iso jpeg jpg kodak leica lens lense lightroom macro megapixel mm nikon olympus pentax
photo photograph photographer photography photoshop pic picture pixel polaroid raw reflex_camera shot shutter sigma
slr snapshot sony telephoto telephoto_lens tripod wide-angle_lens zoom zoom_lens digital_camera f_number"""
_CAMERA_WORDS = frozenset(_CAMERA.split())

# A whole field such as "IMG_0520", "Picture 12" or "DSC01234 copy (2).jpg".
_FILE_NAME = re.compile(
    r"_?(?:(?:img|dsc[a-z]?|dcim|mg|dji|gopr|pxl|pict?|picture|photo|foto|image|scan|file|sam|untitled)[ _(-]*+\d"
    r"|[a-z]{0,4}+[_-]?\d{4,}+(?<!^\d{4}))(?:[\d _().-]|copy|edit(?:ed)?|hdr|pano|jpe?g|png|tiff?|[a-z]\b)*+"
)

_ENTITY = re.compile(r"&(?:amp;)*(#?\w{1,32};)")  # uploaders often escape twice
_TAG = re.compile(r"<(?:/?[a-z]|!)[^<>]*>")
_LINK = re.compile(r"(?<![\w.-])(?:[a-z]++://|(?:[\w-]++\.)++[a-z]{2,}+/)\S*")
# A word keeps its inner hyphens, dots and apostrophes, so a bare domain or an email address is one token and no noun.
# Punctuation and line ends are tokens too: no multi-word noun reaches across them.
tokenise = re.compile(r"\w++(?:[-.'@]\w++)*+|\S|\n").findall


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


def _pack(depth: int, variants: Iterable[str]) -> int:
    return sum((2 ** (depth + 1) - 1) << (DEPTHS * lane) for lane, name in enumerate(VARIANTS) if name in variants)


def unpack(packed: int) -> list[int]:
    """A depth per variant; -1 where there is no noun."""
    return [(packed >> (DEPTHS * lane) & (2**DEPTHS - 1)).bit_length() - 1 for lane in range(len(VARIANTS))]


_WITH_PHRASES = _pack(DEPTHS - 1, [name for name, rules in VARIANTS.items() if "phrases" in rules])
_WITH_FILE_NAMES = _pack(DEPTHS - 1, [name for name, rules in VARIANTS.items() if "file_names" not in rules])


class DepthFinder:
    def __init__(self) -> None:
        self._wordnet = open_wordnet()
        self._phrases = self._list_phrases()
        self._longest_from: dict[tuple[str, ...], int] = {}  # by the first two tokens
        for phrase in sorted(self._phrases, key=len):
            self._longest_from[phrase[:2]] = len(phrase)
        self._of_token = lru_cache(_REMEMBERED_TOKENS)(self._look_up)

    def packed_depths(self, text: str) -> int:
        """The depths of a `plain_text` under all variants, in one integer."""
        tokens = tokenise(text)
        packed = reduce(or_, filter(None, map(self._of_token, tokens)), 0)
        if not self._longest_from.keys().isdisjoint(pairwise(tokens)):
            joined = reduce(or_, filter(None, map(self._of_token, self._join_phrases(tokens))), 0)
            packed = packed & ~_WITH_PHRASES | joined & _WITH_PHRASES
        return packed & _WITH_FILE_NAMES if packed and _FILE_NAME.fullmatch(text) else packed

    def _look_up(self, token: str) -> int:
        forms = self._wordnet._morphy(token, "n")
        if not forms and token.endswith("'s"):
            token = token[:-2]
            forms = self._wordnet._morphy(token, "n")
        if not forms:
            return 0
        lemma = min(forms, key=len)  # as in NLTK's WordNetLemmatizer, which cannot be given a corpus
        depth = min(sense.min_depth() for sense in self._wordnet.synsets(lemma, "n"))
        drops = {
            "stop_words": token in _STOP_WORDS,
            "single_letters": len(lemma) == 1 and lemma.isalpha(),
            "numbers": _NUMBER.fullmatch(token),
            "camera_words": lemma in _CAMERA_WORDS,
        }
        return _pack(depth, [name for name, rules in VARIANTS.items() if not any(map(drops.get, rules))])

    def _join_phrases(self, tokens: list[str]) -> list[str]:
        """From left to right, the longest multi-word noun takes the place of its words."""
        joined, done = [], 0
        for start in compress(count(), map(self._longest_from.__contains__, pairwise(tokens))):
            if start >= done:
                for stop in range(start + self._longest_from[tokens[start], tokens[start + 1]], start + 1, -1):
                    if lemma := self._phrases.get(tuple(tokens[start:stop])):
                        joined += [*tokens[done:start], lemma]
                        done = stop
                        break
        return joined + tokens[done:]

    def _list_phrases(self) -> dict[tuple[str, ...], str]:
        """WordNet's multi-word nouns by their tokens, in the singular and the plural."""
        irregular = defaultdict(list)
        for plural, singulars in self._wordnet._exception_map["n"].items():
            irregular[singulars[0]].append(plural)
        endings = self._wordnet.MORPHOLOGICAL_SUBSTITUTIONS["n"]
        phrases: dict[tuple[str, ...], str] = {}
        for lemma in self._wordnet.all_lemma_names("n"):
            if "_" in lemma:
                *first, last = tokenise(lemma.replace("_", " "))
                if first and first[0] not in _ENGLISH_STOP_WORDS:  # "the city" is rarely London's
                    regular = [last.removesuffix(old) + new for new, old in endings if last.endswith(old)]
                    for plural in regular + irregular.get(last, []):
                        phrases.setdefault((*first, plural), lemma)
                    phrases[(*first, last)] = lemma
        return phrases
