"""Files that an earlier viewfuse wrote keep opening. A failure here is a fault in the source."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import viewfuse as vf
from viewfuse.io.model_file import VERSION
from viewfuse.methods import METHODS

GOLDEN = Path(__file__).parent / "golden"


@pytest.mark.parametrize("name", METHODS)
def test_every_method_has_a_file_of_the_current_format(name):
    assert (GOLDEN / f"v{VERSION}" / f"{name}.vf").exists(), "run tests/workflow/make_golden.py"


@pytest.mark.parametrize(
    "path", sorted(GOLDEN.glob("v*/*.vf")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_an_earlier_file_opens_and_predicts_as_it_did(path):
    table = pd.read_csv(path.with_name("samples.csv"), index_col=0)
    expected = pd.read_csv(path.with_suffix(".csv"), index_col=0)
    views = {name: table.filter(like=f"{name}:") for name in ("size", "words")}
    model = vf.load(path)
    np.testing.assert_array_equal(model.labels_, expected["fitted"][model.sample_ids_])
    if "predicted" in expected:
        np.testing.assert_array_equal(model.predict(views), expected["predicted"])
    if "from_size_alone" in expected:
        alone = model.predict({"size": views["size"]})
        np.testing.assert_array_equal(alone, expected["from_size_alone"])
