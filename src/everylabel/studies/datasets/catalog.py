"""The datasets that a study can name without saying more: files, checksums, sizes and credit."""

from dataclasses import dataclass, replace

from everylabel.common.archives import Archive

GB, MB = 10**9, 10**6


@dataclass(frozen=True)
class Embeddings:
    """A dataset's features as they come with the project, in the table format under workflow/resources/embeddings/."""

    folder: str
    backbone: str
    image_size: int
    has_name_scores: bool = False  # of the training images, by the default model for names


@dataclass(frozen=True)
class CatalogEntry:
    format: str
    title: str
    credit: str = ""
    archives: tuple[Archive, ...] = ()  # all are needed
    other_names: tuple[str, ...] = ()  # folders and single archives that hold the same data
    how_to_get: str = ""
    train_images: int = 0  # for estimates before the data is there
    test_images: int = 0
    caveat: str = ""  # shown beside every figure measured on it
    seen_by_imagenet_backbones: str = ""
    may_show_images: bool = False  # whether its terms let a report carry examples
    embeddings: Embeddings | None = None

    @property
    def has_precise_labels(self) -> bool:
        """Whether that is known in advance. Of all layouts with a hierarchy, only a table can hold coarse labels."""
        return self.format != "table"


_DINOV2_S = "vit_small_patch14_dinov2.lvd142m"
_DIGITS_CREDIT = "Alpaydin and Kaynak (UCI), as shipped with scikit-learn; CC BY 4.0"
_TINY_IMAGENET = Archive(
    "tiny-imagenet-200.zip",
    "http://cs231n.stanford.edu/tiny-imagenet-200.zip",
    "md5:90528d7ca1a48142e341f4ef8d21d0de",
    248 * MB,
)
_TINY_IMAGENET_CREDIT = "Stanford CS231n, from ImageNet (Russakovsky et al.); research use"
_TINY_IMAGENET_SEEN = "ImageNet-pretrained backbones have seen these images and their labels"
_DCIC_CREDIT = "From the DCIC benchmark (Schmarje et al.); terms at https://zenodo.org/records/8115942"


def _dcic(
    name: str, images: int = 0, *, checksum: str | None = None, credit: str = _DCIC_CREDIT, folder: str = ""
) -> CatalogEntry:
    archive = Archive(f"{name}.zip", f"https://zenodo.org/records/8115942/files/{name}.zip", checksum)
    return CatalogEntry(
        "dcic",
        folder or name,
        credit,
        (archive,),
        (folder,) if folder else (),
        train_images=images * 3 // 5,
        test_images=images // 5,
    )


CATALOG = {
    "digits": CatalogEntry(
        "digits",
        "Handwritten digits",
        _DIGITS_CREDIT,
        train_images=1198,
        test_images=599,
        caveat="The images are real; the hierarchy of shapes is invented for this demo.",
        may_show_images=True,
    ),
    "birds100": CatalogEntry(
        "table",
        "birds100",
        "Photographs from CUB-200-2011 (Wah et al.), research use; taxonomy by Barz and Denzler, MIT",
        (Archive("birds100.tar.gz", checksum="md5:f5a069ddd3c944db7711795464065836"),),
        how_to_get="It is a resized, renumbered part of CUB-200-2011 that has no public address.",
        train_images=2999,
        test_images=2903,
        seen_by_imagenet_backbones="ImageNet-pretrained backbones have seen some of these photographs",
        embeddings=Embeddings("birds100", _DINOV2_S, 224, has_name_scores=True),
    ),
    "planktonset": CatalogEntry(
        "table",
        "Plankton",
        "Images from PlanktonSet 1.0 (Cowen, Sponaugle, Robinson and Luo), research use; tree from "
        "neukrill-net-tools, MIT",
        (Archive("plankton.tar.gz", checksum="md5:90bb393ea885288af5a0441fd03fe552"),),
        ("plankton",),
        how_to_get="It is a part of PlanktonSet 1.0 that has no public address.",
        train_images=6196,
        test_images=3046,
        caveat="The 121 classes are very uneven in size, and their tree follows shape as well as kinship.",
        embeddings=Embeddings("plankton", _DINOV2_S, 112),
    ),
    "cub200": CatalogEntry(
        "cub",
        "CUB-200-2011",
        "Wah et al., Caltech; research use",
        (
            Archive(
                "CUB_200_2011.tgz",
                "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz",
                "md5:97eceeb196236b17998738112f37df78",
                1200 * MB,
            ),
        ),
        ("CUB_200_2011",),
        train_images=5994,
        test_images=5794,
        caveat="The archive has no taxonomy: the hierarchy is model-written, from the names of the classes.",
        seen_by_imagenet_backbones="ImageNet-pretrained backbones have seen some of these photographs",
    ),
    "tiny-imagenet": CatalogEntry(
        "tiny_imagenet",
        "Tiny ImageNet",
        _TINY_IMAGENET_CREDIT,
        (_TINY_IMAGENET,),
        ("tiny-imagenet-200",),
        train_images=100_000,
        test_images=10_000,
        seen_by_imagenet_backbones=_TINY_IMAGENET_SEEN,
    ),
    "tiny-imagenet-sample": CatalogEntry(
        "tiny_imagenet_sample",
        "Tiny ImageNet sample",
        _TINY_IMAGENET_CREDIT,
        (_TINY_IMAGENET,),
        ("tiny-imagenet-200",),
        train_images=12_000,
        test_images=4000,
        seen_by_imagenet_backbones=_TINY_IMAGENET_SEEN,
    ),
    "nabirds": CatalogEntry(
        "nabirds",
        "NABirds",
        "Cornell Lab of Ornithology (Van Horn et al.); non-commercial use",
        (Archive("nabirds.tar.gz", checksum="md5:df21a9e4db349a14e2b08adfd45873bd", size=10 * GB),),
        how_to_get="Ask for it at https://dl.allaboutbirds.org/nabirds; your personal link can go in "
        "EVERYLABEL_NABIRDS_URL.",
        train_images=23_929,
        test_images=24_633,
    ),
    "ilsvrc2012": CatalogEntry(
        "ilsvrc",
        "ILSVRC2012",
        "ImageNet (Russakovsky et al.); research use",
        (
            Archive("ILSVRC2012_img_train.tar", None, "md5:1d675b47d978889d74fa0da5fadfb00e", 148 * GB, "train"),
            Archive("ILSVRC2012_img_val.tar", None, "md5:29b22e2961454d5413ddabcf34fc5622", 6700 * MB, "val"),
            Archive("ILSVRC2012_devkit_t12.tar.gz", None, "md5:fa75699e90414af021442c21a62c3abf", 3 * MB),
        ),
        ("imagenet", "imagenet-object-localization-challenge", "imagenet-object-localization-challenge.zip"),
        how_to_get="The archives come from https://image-net.org, with an account. A copy with train/<wnid>/ and "
        "val/<wnid>/, or in Kaggle's layout, is used in place.",
        train_images=1_281_167,
        test_images=50_000,
        seen_by_imagenet_backbones="ImageNet-pretrained backbones have seen these images and their labels",
    ),
    "inat2018": CatalogEntry(
        "inaturalist",
        "iNaturalist 2018",
        "iNaturalist (Van Horn et al.); non-commercial research",
        (
            Archive(
                "train_val2018.tar.gz",
                "https://ml-inat-competition-datasets.s3.amazonaws.com/2018/train_val2018.tar.gz",
                "md5:b1c6952ce38f31868cc50ea72d066cc3",
                120 * GB,
            ),
        ),
        ("train_val2018",),
        train_images=461_939,  # the archive mixes the 437,513 training images with those for validation
    ),
    "digit-votes": CatalogEntry(
        "digit_votes",
        "Handwritten digits with simulated votes",
        _DIGITS_CREDIT,
        train_images=1078,
        test_images=359,
        caveat="The images are real; the votes are simulated for this demo.",
        may_show_images=True,
    ),
    "cifar10h": replace(
        _dcic("CIFAR10H", 10_000, credit="Votes by Peterson et al., CC BY-NC-SA 4.0; images by Krizhevsky"),
        title="CIFAR-10H",
        may_show_images=True,
    ),
    "plankton": _dcic("Plankton", 12_280),  # in the budget benchmark; see `catalogued`
    "turkey": _dcic("Turkey", 8040),
    "micebone": _dcic("MiceBone", 7240, checksum="md5:8a4026c22f07373f022d9ab4818089ec"),
    "benthic": _dcic("Benthic"),
    "pig": _dcic("Pig"),
    "qualitymri": _dcic("QualityMRI"),
    "synthetic": replace(_dcic("Synthetic"), caveat="The images and their labels are generated."),
    "treeversity1": _dcic("Treeversity1", folder="Treeversity#1"),
    "treeversity6": _dcic("Treeversity6", folder="Treeversity#6"),
}

# Two unrelated datasets are known as "plankton". DCIC's has votes and no hierarchy, and PlanktonSet the reverse.
_NAMESAKES_WITH_A_HIERARCHY = {"plankton": "planktonset"}


def catalogued(name: str, *, needs_votes: bool) -> CatalogEntry | None:
    """The dataset that a name means in the budget benchmark, which needs votes, or else in the rest of a study."""
    return CATALOG.get(name if needs_votes else _NAMESAKES_WITH_A_HIERARCHY.get(name, name))


def archives_of_namesake(name: str, entry: CatalogEntry) -> set[str]:
    """The file names, in lower case, of the other dataset that goes by this name."""
    if name not in _NAMESAKES_WITH_A_HIERARCHY:
        return set()
    both = CATALOG[name], CATALOG[_NAMESAKES_WITH_A_HIERARCHY[name]]
    return {archive.name.lower() for other in both if other.format != entry.format for archive in other.archives}
