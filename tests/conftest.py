import numpy as np
import pytest
from hypothesis import settings
from support import planted

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def base():
    """600 samples in 5 easy groups, in views of 20, 30 and 10 columns, and the true groups."""
    return planted()


@pytest.fixture
def rng():
    return np.random.default_rng(0)
