"""CUB-200-2011: the files of NABirds, but no hierarchy. Ours is order, family, kind of bird, class.

The kind is the last word of a class's name. A language model wrote the tables below from general knowledge; a test
compares them with the eBird taxonomy.
"""

from pathlib import Path

from everylabel.common.errors import InputError
from everylabel.hierarchy import Hierarchy
from everylabel.studies.datasets.formats.nabirds import read_pairs, read_samples

__all__ = ["read_hierarchy", "read_samples"]

_KINDS = {
    "Anseriformes": {"Anatidae": "Gadwall Mallard Merganser"},
    "Apodiformes": {"Trochilidae": "Hummingbird Violetear"},
    "Caprimulgiformes": {"Caprimulgidae": "Nighthawk Widow Will"},
    "Charadriiformes": {
        "Alcidae": "Auklet Guillemot Puffin",
        "Laridae": "Gull Kittiwake Tern",
        "Stercorariidae": "Jaeger",
    },
    "Coraciiformes": {"Alcedinidae": "Kingfisher"},
    "Cuculiformes": {"Cuculidae": "Ani Cuckoo Geococcyx"},
    "Gaviiformes": {"Gaviidae": "Loon"},
    "Passeriformes": {
        "Alaudidae": "Lark",
        "Bombycillidae": "Waxwing",
        "Cardinalidae": "Bunting Cardinal Grosbeak Tanager",
        "Certhiidae": "Creeper",
        "Corvidae": "Crow Jay Nutcracker Raven",
        "Fringillidae": "Finch Goldfinch",
        "Hirundinidae": "Swallow",
        "Icteridae": "Blackbird Bobolink Cowbird Grackle Meadowlark Oriole",
        "Icteriidae": "Chat",
        "Laniidae": "Shrike",
        "Mimidae": "Catbird Mockingbird Thrasher",
        "Motacillidae": "Pipit",
        "Parulidae": "Ovenbird Redstart Warbler Waterthrush Yellowthroat",
        "Passerellidae": "Junco Sparrow Towhee",
        "Sittidae": "Nuthatch",
        "Sturnidae": "Starling",
        "Troglodytidae": "Wren",
        "Tyrannidae": "Flycatcher Kingbird Pewee Sayornis",
        "Vireonidae": "Vireo",
    },
    "Pelecaniformes": {"Pelecanidae": "Pelican"},
    "Piciformes": {"Picidae": "Flicker Woodpecker"},
    "Podicipediformes": {"Podicipedidae": "Grebe"},
    "Procellariiformes": {"Diomedeidae": "Albatross", "Procellariidae": "Fulmar"},
    "Suliformes": {"Fregatidae": "Frigatebird", "Phalacrocoracidae": "Cormorant"},
}
_MISLEADING_NAMES = {  # of songbirds in another family than their namesakes
    "Evening Grosbeak": "Fringillidae",
    "House Sparrow": "Passeridae",
    "Pine Grosbeak": "Fringillidae",
    "Spotted Catbird": "Ptilonorhynchidae",
}


def read_hierarchy(root: Path) -> Hierarchy:
    """Classes go by their number, as in the label files."""
    listed = read_pairs(root / "classes.txt")
    names = {number: folder.partition(".")[2].replace("_", " ") for number, folder in listed.items()}
    edges = []
    for number, name in names.items():
        order, family = order_and_family(name)
        kind = f"{name.split()[-1]} ({family})"
        edges += [(number, kind), (kind, family), (family, order), (order, "Aves")]
    return Hierarchy.from_edges(edges, names)


def order_and_family(name: str) -> tuple[str, str]:
    if name in _MISLEADING_NAMES:
        return "Passeriformes", _MISLEADING_NAMES[name]
    for order, families in _KINDS.items():
        for family, kinds in families.items():
            if name.rpartition(" ")[2] in kinds.split():
                return order, family
    raise InputError(f'classes.txt: "{name}" is no class of CUB-200-2011. For other birds, use the format `table`.')
