import yaml

from everylabel.studies.loading import load_study


def read_study(path):
    """The study that `snakemake --configfile path` runs."""
    return load_study(yaml.safe_load(path.read_bytes()), [path])
