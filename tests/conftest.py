import os
from copy import deepcopy

import numpy as np
import pytest
from hypothesis import settings
from support import planted

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    # With one process for each core, more threads would only compete. The workers inherit this.
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def base():
    """600 samples in 5 easy groups, in views of 20, 30 and 10 columns, and the true groups."""
    return planted()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def device():
    """A torch device: the GPU if there is one, so that the same tests check it."""
    return "cuda" if pytest.importorskip("torch").cuda.is_available() else "cpu"


@pytest.fixture(params=["numpy", "torch"])
def backend(request):
    """A value of `device` for each array library."""
    return None if request.param == "numpy" else request.getfixturevalue("device")


@pytest.fixture
def encoders(tmp_path_factory, monkeypatch):
    """The default encoders, which are downloaded once, with an empty cache of embeddings."""
    pytest.importorskip("sentence_transformers", reason='needs the extra "embed"')
    assets = tmp_path_factory.mktemp("assets")
    monkeypatch.setenv("HF_ASSETS_CACHE", str(assets))


@pytest.fixture
def fit_here(monkeypatch):
    """Comparisons fit in this process, which saves starting others. This lists their fits."""
    from viewfuse.workflow.compare import engine, worker

    made = []

    def in_this_process(fits, data, covariates, timeout):
        assert data.labels is None
        for fit in fits:
            # `compare` sends one object for all its seeds, and the first can stand for them.
            is_repeat = fit is not fits[0] and fit.model is fits[0].model
            if not is_repeat:
                made.append(fit)
                run = worker.run_here(deepcopy(fit), data, covariates)
            yield run

    monkeypatch.setattr(engine, "fit_apart", in_this_process)
    return made
