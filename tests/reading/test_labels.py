import numpy as np
import pandas as pd
import pytest

from viewfuse.reading import read
from viewfuse.store.csv_json import write_csv


@pytest.mark.parametrize("ours", [True, False])
def test_labels_match_ids_that_look_like_formulas(tmp_path, ours):
    ids = ["=a", "'=a", "@b", "-c", "'t Hooft", "plain"]
    values = np.random.default_rng(0).normal(size=(6, 3))
    pd.DataFrame(values, pd.Index(ids, name="sample"), list("xyz")).to_csv(tmp_path / "view.csv")
    labels = pd.DataFrame({"sample": ids, "cluster": [0, 1, 2, 0, 1, 2]})[::-1]
    if ours:
        write_csv(labels, tmp_path / "labels.csv")
    else:
        labels.to_csv(tmp_path / "labels.csv", index=False)
    data = read(tmp_path / "view.csv", labels=tmp_path / "labels.csv")
    assert data.sample_ids.tolist() == ids
    assert data.labels.tolist() == [0, 1, 2, 0, 1, 2]
