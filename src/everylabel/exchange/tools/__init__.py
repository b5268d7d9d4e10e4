"""A file per tool. To add one, write its module and name it in `_MODULES`. A module has:

- `TITLE`, the tool's name;
- what its files are known by: `HEADERS`, each the columns of one kind of table, `has_json(value)` or `has_xml(file)`;
- `read(files, question)`, which gives an `Export`;
- where results can be written for the tool, `WRITERS`: for each name that --format takes, a function from `Results`
  to `Written`. The first is the default for a survey from this tool;
- where its results go into another tool's format instead, `GOES_BACK_AS`, the name of that.
"""

from importlib import import_module

# Of two that know a file, the first reads it. `vote_tables` takes the tables that none of them knows.
_MODULES = (
    *("camtrap_dp", "wildlife_insights", "inaturalist", "zooniverse", "ecotaxa", "label_studio", "speciesnet"),
    *("megadetector", "coco", "cvat", "bioclip", "deepfaune", "addaxai", "camtrapr", "timelapse"),
)
TOOLS = tuple(import_module(f"{__name__}.{name}") for name in _MODULES)
