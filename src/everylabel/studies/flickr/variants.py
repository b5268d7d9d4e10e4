"""The readings of a text: the paper's rule alone, and with choices on which the paper is silent."""

import re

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

# Only those that are also nouns matter: WordNet reads "in" as inch, "was" as Washington and "de" as Delaware.
_ENGLISH = """a above am an are as at be being but can do does doing down even going has have he here hi his how i in
is it its like may me might more much must no nobody nothing now off oh ok or out over see so somebody someone the
then there thus till us was well while who why will yes"""
_OTHER_LANGUAGES = """al als au aux av com con da dal dans das de dei del dem den der des di die dos du el em en er es
et ha hat il im ist la las le les lo los ma men mi mit na ne nos os par para pas per plus pour sa se si son sur te um
un una van vi"""
ENGLISH_STOP_WORDS = frozenset(_ENGLISH.split())
STOP_WORDS = ENGLISH_STOP_WORDS | frozenset(_OTHER_LANGUAGES.split())

_NUMBER_WORDS = "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|twenty|hundred|thousand|million"
NUMBER = re.compile(rf"[\d.-]+(?:st|nd|rd|th|s)?|(?=..)x{{0,3}}(?:ix|iv|v?i{{0,3}})|{_NUMBER_WORDS}")

_CAMERA = """aperture bokeh camera canon copyright digital dslr eos exposure film filter flash flickr focal_length
focus hdr image instagram iphone iso jpeg jpg kodak leica lens lense lightroom macro megapixel mm nikon olympus pentax
photo photograph photographer photography photoshop pic picture pixel polaroid raw reflex_camera shot shutter sigma
slr snapshot sony telephoto telephoto_lens tripod wide-angle_lens zoom zoom_lens digital_camera f_number"""
CAMERA_WORDS = frozenset(_CAMERA.split())

# A whole field such as "IMG_0520", "Picture 12" or "DSC01234 copy (2).jpg".
FILE_NAME = re.compile(
    r"_?(?:(?:img|dsc[a-z]?|dcim|mg|dji|gopr|pxl|pict?|picture|photo|foto|image|scan|file|sam|untitled)[ _(-]*+\d"
    r"|[a-z]{0,4}+[_-]?\d{4,}+(?<!^\d{4}))(?:[\d _().-]|copy|edit(?:ed)?|hdr|pano|jpe?g|png|tiff?|[a-z]\b)*+"
)


def rules_against(token: str, lemma: str) -> set[str]:
    """The rules that would drop this noun."""
    applies = {
        "stop_words": token in STOP_WORDS,
        "single_letters": len(lemma) == 1 and lemma.isalpha(),
        "numbers": NUMBER.fullmatch(token),
        "camera_words": lemma in CAMERA_WORDS,
    }
    return {rule for rule, does in applies.items() if does}
