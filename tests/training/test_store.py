import numpy as np
import pytest
from safetensors.numpy import save_file

from everylabel.training.store import StoredRun

VALUES = {"values": np.arange(5000)}
WRITERS = {
    ".npz": lambda path: np.savez_compressed(path, **VALUES),
    ".safetensors": lambda path: save_file(VALUES, path),
}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("kept", [0, 10, 500, -1])
def test_a_truncated_run_is_not_finished(tmp_path, suffix, kept):
    run = StoredRun(tmp_path, "chillax", 0, suffix=suffix)
    assert not run.is_finished()
    WRITERS[suffix](run.path)
    assert run.is_finished()
    assert not StoredRun(tmp_path, "chillax", 1, suffix=suffix).is_finished()
    run.path.write_bytes(run.path.read_bytes()[:kept])
    assert not run.is_finished()


def test_a_run_with_a_hole_is_not_finished(tmp_path):
    run = StoredRun(tmp_path, "chillax")
    WRITERS[".npz"](run.path)
    content = run.path.read_bytes()
    run.path.write_bytes(content[:1000] + bytes(1000) + content[2000:])
    assert not run.is_finished()
