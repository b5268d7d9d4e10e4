"""What the graph, the readers of taxonomies and the users of a class's name must agree on."""

import re
from functools import lru_cache

MAX_NODES = 500_000
ADDED_ROOT = "(root)"
OTHER = " (other)"  # ends the name of a leaf that stands for the unlisted members of its parent
UNUSABLE_CLASS = "nothing to see, or unusable"  # the leaf that reviewers' answers add for such images
# What camera trappers call a frame without an animal.
BLANK = ("blank", "empty", "nothing", "nothing here", "no animal", "false trigger")

# What camera-trap tools call the other classes that they share.
HUMAN = ("human", "homo sapiens", "person", "people", "humans")
VEHICLE = ("vehicle", "vehicles")
ANIMAL = ("animal", "animals", "animalia")

# Words that show a class of a user's own to be one of those.
_PEOPLE = (
    "homo|human|person|people|pedestrian|hiker|walker|cyclist|rider|hunter|researcher|ranger|staff|"
    "mensch|menschen|personen|humain|personne|humano|persona|pessoa|mens"
)
_VEHICLES = "vehicle|car|truck|atv|bicycle|bike|motorcycle|motorbike|fahrzeug|véhicule|vehículo|voertuig"


def names_people(name: str, *, or_vehicles: bool = False) -> bool:
    """Whether a class is one of people, or of what they ride in. To protect them, it errs on the side of yes."""
    words = f"{_PEOPLE}|{_VEHICLES}" if or_vehicles else _PEOPLE
    # Not in "Hunter's hartebeest" or "non-human primate". An underscore parts words too, as in "human_on_foot".
    return bool(re.search(rf"(?<![^\W_])(?<!non[-_ ])({words})s?(?![^\W_]|['’]s)", name, re.IGNORECASE))


@lru_cache(2**14)
def kind_of(*path: str) -> str:
    """What a detector would call the class at the end of this path of names: blank, person, vehicle or animal."""
    if path and names_people(path[-1], or_vehicles=True):
        return "person" if names_people(path[-1]) else "vehicle"
    names, kinds = set(map(str.lower, path)), {"blank": BLANK, "person": HUMAN, "vehicle": VEHICLE}
    return next((kind for kind, usual in kinds.items() if names & set(usual)), "animal")
