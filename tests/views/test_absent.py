import numpy as np
import pytest
from support import planted

from viewfuse import AutoCluster, InputError

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")

# Equally wide, so that only its place says which view is given.
ARRAYS, _ = planted(n_samples=60, widths=(5, 5, 5))


@pytest.mark.parametrize("names", [None, "abc"])
def test_none_stands_for_an_absent_view_in_predict(names):
    fitted = ARRAYS if names is None else dict(zip(names, ARRAYS, strict=True))
    model = AutoCluster(3, random_state=0).fit(fitted)
    first, second, _ = model.view_names_
    expected = model.predict({second: ARRAYS[1]})
    np.testing.assert_array_equal(model.predict([None, ARRAYS[1], None]), expected)
    np.testing.assert_array_equal(model.predict({first: None, second: ARRAYS[1]}), expected)
    with pytest.raises(InputError, match="a place for every fitted view"):
        model.predict([None, ARRAYS[1]])


def test_none_is_refused_in_a_fit():
    with pytest.raises(InputError, match="'view1' is None"):
        AutoCluster(3).fit([None, ARRAYS[1]])
