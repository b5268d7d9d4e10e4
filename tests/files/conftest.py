import json

import pandas as pd
import pytest

from everylabel import Hierarchy
from everylabel.exchange.convert import convert
from everylabel.hierarchy.conventions import names_people
from everylabel.model.folder import HEAD, HIERARCHY, REFINED, replacing


@pytest.fixture
def put(tmp_path):
    """Writes files, from text or from what JSON can hold, into a folder of `tmp_path`, and gives that."""

    def put(folder, files):
        (tmp_path / folder).mkdir(exist_ok=True)
        for name, content in files.items():
            (path := tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return tmp_path / folder

    return put


@pytest.fixture
def converted(tmp_path, put):
    """Converts such files into `tmp_path`/out, and gives the result with its tree."""

    def converted(files, **options):
        result = convert(put("export", files), tmp_path / "out", **options)
        tree = Hierarchy.read(tmp_path / "out/hierarchy.csv")
        for sheet in (result.labels, result.suggestions):
            assert sheet.empty or set(sheet.label) <= {"", *tree.nodes}
        return result, tree

    return converted


@pytest.fixture
def model_that_says(tmp_path):
    """A model's folder, without the time that a fit takes. Its refined labels are `said`, in turn, each at 0.95."""

    def model_that_says(survey, *said, **columns):
        tree = Hierarchy.read(survey / "hierarchy.csv")
        labels = pd.read_csv(survey / "labels.csv", dtype=str, keep_default_na=False).drop_duplicates("image")
        nodes = [said[row % len(said)] or tree.nodes[0] for row in range(len(labels))]
        refined = pd.DataFrame({"group": "", "image": labels.image, "given": labels.label, "refined": nodes})
        refined = refined.assign(confidence=0.95, best_leaf=tree.leaves[0], best_leaf_probability=0.5)
        refined = refined.assign(**{"person_score": 0.95 * refined.refined.map(names_people)} | columns)
        with replacing(tmp_path / "model", {}) as stage:
            tree.write(stage / HIERARCHY)
            (stage / HEAD).touch()
            refined.to_csv(stage / REFINED, index=False)
        return tmp_path / "model"

    return model_that_says
