"""What the graph methods do with too many samples, and with samples that have no links."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.neighbors import kneighbors_graph
from support import planted

import viewfuse as vf


@pytest.mark.parametrize("name", ["CGD", "SMSC", "SNF", "O2MAC"])
def test_quadratic_method_refuses_too_many_samples(name, rng, monkeypatch):
    if name == "O2MAC":
        pytest.importorskip("torch")
    monkeypatch.setattr("viewfuse.core.memory_limit.available_memory", lambda device: 64e9)
    with pytest.raises(vf.InputError, match=rf"{name} on 200,000 samples needs .* GB.*MAGIC"):
        getattr(vf, name)(3).fit(rng.normal(size=(200_000, 2)))


@pytest.mark.parametrize("method", [vf.SDSNE, vf.SNF, vf.CGD])
def test_samples_without_links_are_in_no_cluster_in_any_result(method, tmp_path):
    views, truth = planted(90, 3, separation=2)
    links = kneighbors_graph(views[0], 8).toarray()
    graph = sparse.block_diag([np.zeros((3, 3)), links + links.T]).toarray()
    graph[0] = np.nan
    with pytest.warns(vf.DataWarning) as caught:
        model = method(3, random_state=0).fit([graph]).relabel({0: "a", 1: "a"})
    assert any(str(x.message).startswith("2 sample(s) have no link") for x in caught)
    assert model.labels_[:3].tolist() == [-1] * 3
    assert np.isnan(model.embedding_).any(axis=1).tolist() == [True] * 3 + [False] * 90
    assert model.n_clusters_ == len(set(zip(truth, model.labels_[3:], strict=True))) - 1 == 2
    vf.report.write_report(model, [graph], tmp_path / "report.html")
    assert "2 sample(s) have no link" in (tmp_path / "report.html").read_text("utf-8")
    if hasattr(model, "predict"):
        with pytest.warns(vf.DataWarning):
            np.testing.assert_array_equal(model.predict([graph]), model.labels_)
            np.testing.assert_allclose(model.transform([graph]), model.embedding_)
