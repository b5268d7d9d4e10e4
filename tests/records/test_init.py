import pytest

from everylabel import InputError
from everylabel.tasks.init import init


def test_a_new_project_has_its_workflow_and_the_slurm_link(tmp_path):
    assert tmp_path / "new" / "profiles" / "default" / "config.yaml" in init(tmp_path / "new")
    assert "executor: slurm" in (tmp_path / "new" / "slurm" / "config.yaml").read_text()
    assert all((tmp_path / "new" / name).is_file() for name in ("Snakefile", "scripts/noise.py", "config/demo.yaml"))
    assert init(tmp_path / "new") == []  # nothing differs, so nothing is in the way


@pytest.mark.parametrize("name", ["Snakefile", "config", "slurm"])
def test_nothing_is_written_where_a_file_is_in_the_way(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} is in the way"):
        init(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
