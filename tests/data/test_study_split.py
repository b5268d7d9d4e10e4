"""A study never tests on a frame whose burst it has trained on."""

import numpy as np
import pandas as pd
import pytest

from everylabel.studies.datasets.formats import table

BURST = np.arange(120) // 6


def rows_of_both_parts(folder, **columns):
    (folder / "hierarchy.csv").write_text("child,parent\na,all\nb,all\n")
    np.save(folder / "features.npy", np.eye(len(BURST), dtype=np.float32))
    sheet = {"image": [f"{row}.jpg" for row in range(len(BURST))], "label": np.array(["a", "b"])[BURST % 2]}
    pd.DataFrame(sheet | {"sequence": BURST} | columns).to_csv(folder / "labels.csv", index=False)
    return [part.images.feature_rows for part in table.read_samples(folder, table.read_hierarchy(folder))]


@pytest.mark.parametrize("columns", [{}, {"group": "one camera"}, {"group": np.where(BURST < 2, "site", "")}])
def test_without_a_split_a_fifth_is_held_out_in_whole_bursts(tmp_path, columns):
    train, test = rows_of_both_parts(tmp_path, **columns)
    assert (len(train), len(test)) == (96, 24)
    assert not set(BURST[train]) & set(BURST[test])


def test_groups_are_held_out_whole(tmp_path):
    train, test = rows_of_both_parts(tmp_path, group=BURST % 5)
    assert len(set(BURST[test] % 5)) == 1
    assert not set(BURST[train] % 5) & set(BURST[test] % 5)


def test_a_split_that_cuts_a_burst_loses_its_training_frames(tmp_path, caplog):
    train, test = rows_of_both_parts(tmp_path, split=np.where(np.arange(120) < 8, "test", "train"))
    assert (train, test) == (list(range(12, 120)), list(range(8)))
    assert "4 training images share a `sequence`" in caplog.text
