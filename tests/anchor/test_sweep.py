import numpy as np
import pytest
from scipy import sparse

from viewfuse.anchor.sweep import Encoder, encode, gather_codes, split_samples, sweep, view_totals
from viewfuse.core.scaled import ScaledMatrix

N_SAMPLES, N_ANCHORS = 20_000, 30


@pytest.fixture
def views(rng):
    """Dense float64, dense float32 and sparse; all scaled, and two of them incomplete."""
    tables = [
        rng.normal(size=(N_SAMPLES, 7)),
        rng.normal(size=(N_SAMPLES, 5)).astype(np.float32),
        sparse.random_array((N_SAMPLES, 40), density=0.1, rng=rng, format="csr"),
    ]
    result = []
    for table, share in zip(tables, [1, 0.7, 0.5], strict=True):
        observed = rng.random(N_SAMPLES) < share
        center, scale = rng.random((2, table.shape[1])).astype(table.dtype)
        rows = (rng.random(N_SAMPLES) * observed).astype(table.dtype)
        norms = np.sum(((table - center) * scale * rows[:, None]) ** 2, axis=1)
        result.append(ScaledMatrix(table, center, scale, rows, norms, observed))
    return result


@pytest.mark.parametrize("floor", [-np.inf, 1.5], ids=["dense codes", "sparse codes"])
def test_blocks_give_the_sums_of_the_whole_matrices(views, rng, floor, backend):
    maps, weights = [rng.normal(size=(x.shape[1], N_ANCHORS)) for x in views], rng.random(3)
    encoder = Encoder(maps, weights, lambda s, total, _: (s / total - 1.5) * (s / total > floor))
    blocks = split_samples(views, N_ANCHORS, backend)
    assert len(blocks.blocks) > 1
    sums = sweep(blocks, encoder)

    tables, observed = [x.toarray() for x in views], np.column_stack([x.observed for x in views])
    scores = sum(w * x @ m for w, x, m in zip(weights, tables, maps, strict=True))
    codes = encoder.rule(scores, observed @ weights[:, None], None)
    np.testing.assert_allclose(gather_codes(blocks), codes, atol=1e-5)
    np.testing.assert_array_equal(encode(blocks, encoder), gather_codes(blocks))
    np.testing.assert_allclose(sums.gram, codes.T @ codes, rtol=1e-4, atol=1e-3)
    for table, has, cross, gram in zip(
        tables, observed.T, sums.cross, sums.view_grams, strict=True
    ):
        np.testing.assert_allclose(cross, codes.T @ table, rtol=1e-4, atol=1e-2)
        np.testing.assert_allclose(gram, codes[has].T @ codes[has], rtol=1e-4, atol=1e-3)
    counts, squared_norms = view_totals(blocks)
    np.testing.assert_array_equal(counts, observed.sum(axis=0))
    np.testing.assert_allclose(squared_norms, [np.sum(x**2) for x in tables], rtol=1e-5)


def test_blocks_share_dense_data_and_keep_their_codes_between_sweeps(views):
    blocks = split_samples(views[:1], N_ANCHORS)
    assert all(np.shares_memory(block.views[0].data, views[0].data) for block in blocks.blocks)
    count = Encoder([np.zeros((7, 2))], np.ones(1), lambda s, _, old: s + (old is not None))
    assert not sweep(blocks, count).gram.any()
    assert (sweep(blocks, count).gram == N_SAMPLES).all()
