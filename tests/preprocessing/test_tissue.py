import numpy as np
import pandas as pd
import pytest
from scipy import linalg
from sklearn.neighbors import kneighbors_graph

import viewfuse as vf
from viewfuse.blocks import storage
from viewfuse.datasets import make_tissue
from viewfuse.metrics import ari
from viewfuse.preprocessing.tissue.adjacency import Walk, lay_out
from viewfuse.views.positions import matched_positions

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")


def domains(X, positions, n_clusters="auto", **options):
    return vf.AutoCluster(n_clusters, random_state=0).fit(X, positions=positions, **options)


def grid(side, n_dimensions=2):
    return np.indices([side] * n_dimensions).reshape(n_dimensions, -1).T.astype(float)


def drawn(truth, rng, separation, width=30):
    centers = separation * rng.normal(size=(truth.max() + 1, width))
    return centers[truth] + rng.normal(size=(len(truth), width))


@pytest.fixture(scope="module")
def tissue():
    return make_tissue(1500, 4, random_state=0)


@pytest.fixture(scope="module")
def fitted(tissue):
    return domains(tissue, tissue.positions)


def test_diffusion_is_the_heat_kernel(rng):
    layout = lay_out(matched_positions(rng.random((60, 2)), np.arange(60)))
    links, values = layout.links.toarray(), rng.normal(size=(60, 3)).astype(np.float32)
    generator = links / links.sum(axis=1, keepdims=True) - np.eye(60)
    times = [0, 0.3, 4, 90]
    for time, found in zip(times, Walk(layout.links).diffuse(values, times), strict=True):
        np.testing.assert_allclose(found, linalg.expm(time * generator) @ values, atol=0.01)


def test_no_link_joins_two_sections_however_small(rng):
    sections = np.repeat(["a", "b", "c", "d"], [50, 50, 3, 1])
    frame = pd.DataFrame({"x": rng.random(104), "y": rng.random(104), "slide": sections})
    layout = lay_out(matched_positions(frame, np.arange(104)))
    first, second = (sections[layout.order[ends]] for ends in layout.links.nonzero())
    assert (first == second).all()
    assert set(first) == {"a", "b", "c"}


def test_domains_and_their_number_are_found_only_if_positions_are_given(tissue, fitted):
    assert fitted.n_clusters_ == 4
    assert ari(tissue.labels, fitted.labels_) > 0.9
    without, bare = (
        vf.AutoCluster(4).fit(x).labels_ for x in (tissue, tissue.with_positions(None))
    )
    np.testing.assert_array_equal(without, bare)
    assert ari(tissue.labels, without) < 0.8


def test_neither_unit_nor_order_matters(tissue, fitted, rng):
    rows = rng.permutation(len(tissue))
    moved = domains(tissue[rows], 1e-6 * tissue.positions.to_numpy()[rows] - 3)
    assert ari(fitted.labels_[rows], moved.labels_) > 0.99


def test_noisy_cells_get_wide_smoothing_and_thin_layers_next_to_none(rng):
    places = grid(30)
    wide, thin = (places[:, 0] // 15).astype(int), (places[:, 0] // 2 % 3).astype(int)
    noisy, clear = domains([drawn(wide, rng, 0.2)], places), domains([drawn(thin, rng, 1)], places)
    assert noisy.preprocessor_.tissue.time > 8 * clear.preprocessor_.tissue.time
    assert ari(wide, noisy.labels_) > 0.8
    assert ari(thin, clear.labels_) > 0.95


def test_a_border_stays_sharp_and_is_no_domain_of_its_own(rng):
    places = grid(40)
    truth = (np.hypot(*(places - 20).T) < 12).astype(int)
    model = domains([drawn(truth, rng, 1)], places)
    assert ari(truth, model.labels_) > 0.99
    assert model.distinct_.all()


def test_bins_give_a_large_tissue_much_the_same_domains(monkeypatch):
    data = make_tissue(4000, 2, widths=[20], separation=0.25, random_state=0)
    exact = vf.MAGIC(2, random_state=0).fit(data, positions=data.positions)
    monkeypatch.setattr("viewfuse.preprocessing.tissue.smoothing._MIN_BINS", 500)
    binned = vf.MAGIC(2, random_state=0).fit(data, positions=data.positions)
    assert not np.allclose(exact.embedding_, binned.embedding_)
    assert ari(exact.labels_, binned.labels_) > 0.9


def test_a_column_of_cell_types_in_three_dimensions_is_enough(rng):
    places = rng.random((3000, 3))
    truth = (places[:, 2] > 0.5).astype(int)
    shares = np.array([[0.6, 0.9], [0.1, 0.4]])[truth]
    types = np.array(["B", "T", "stroma"])[(rng.random((3000, 1)) > shares).sum(axis=1)]
    model = domains([pd.DataFrame({"cell_type": types})], places)
    assert ari(truth, model.labels_) > 0.7


def test_sections_share_their_domains_once_their_batch_is_removed(rng):
    data = make_tissue(1800, 3, random_state=1)
    section = np.arange(1800) % 2
    views = [x.values + 2 * rng.normal(size=(2, x.n_features))[section] for x in data.views]
    # The second section lies upside down on the first.
    places = data.positions.assign(y=np.abs(section - data.positions.y), section=section)
    model = domains(views, places, covariates=pd.DataFrame({"slide": section.astype(str)}))
    assert ari(data.labels, model.labels_) > 0.85


def test_shuffled_positions_give_no_structure_even_of_clear_cell_types(rng):
    cells = vf.datasets.make_planted(200, 3, widths=[12], separation=2, random_state=0)
    models = [vf.MAGIC(2, max_iter=1).fit(cells, positions=rng.random((200, 2))) for _ in range(40)]
    assert sum(model.preprocessor_.tissue.time > 0 for model in models) <= 1
    with pytest.warns(vf.DataWarning, match="no structure in the tissue"):
        assert domains(cells, rng.random((200, 2))).n_clusters_ == 1


def test_the_patches_of_a_smooth_field_are_not_called_distinct(rng):
    places = rng.random((1500, 2))
    waves = np.cos(places @ rng.normal(scale=6, size=(2, 200)) + rng.uniform(0, 7, 200))
    model = domains(
        [waves @ rng.normal(scale=0.05, size=(200, 30)) + rng.normal(size=(1500, 30))], places
    )
    assert model.n_clusters_ > 1
    assert not model.distinct_.any()
    assert (model.tree_.p_value > 0.01).all()


def test_a_view_without_a_pattern_is_left_out(tissue, rng):
    types = drawn(rng.integers(3, size=len(tissue)), rng, 2)
    views = {"rna": tissue["view1"], "types": types, "protein": tissue["view2"]}
    with pytest.warns(vf.DataWarning, match="In 'types', neighbours are no more alike"):
        model = vf.MAGIC(4, random_state=0).fit(views, positions=tissue.positions)
    assert model.view_weights_[1] == 0
    assert ari(tissue.labels, model.labels_) > 0.85


def test_a_graph_of_neighbours_counts_although_single_cells_are_noisy():
    data = make_tissue(1500, 3, widths=[40], separation=0.2, random_state=0)
    links = kneighbors_graph(data.positions, 6)
    model = vf.AutoCluster(3).fit({"rna": data["view1"], "links": (links + links.T > 0) * 1.0})
    assert model.view_weights_[1] > 0.3
    assert ari(data.labels, model.labels_) > 0.8


def test_samples_may_lack_a_view_and_those_without_a_place_are_in_no_domain(tissue):
    second, places = tissue["view2"].copy(), tissue.positions.copy()
    second[::3], places.iloc[:5, 0] = np.nan, np.nan
    with pytest.warns(vf.DataWarning, match="5 sample.s. have no position"):
        model = domains([tissue["view1"], second], places)
    assert list(np.flatnonzero(model.labels_ < 0)) == [0, 1, 2, 3, 4]
    assert ari(tissue.labels[5:], model.labels_[5:]) > 0.85
    found = model.predict([tissue["view1"], second], positions=places)
    np.testing.assert_array_equal(found, model.labels_)


def test_positions_are_matched_by_id(tissue, fitted):
    ids = [f"cell{at}" for at in range(len(tissue))]
    frames = [pd.DataFrame(view.values, ids) for view in tissue.views]
    table = tissue.positions.set_axis(ids)[["y", "x"]].iloc[::-1].reset_index(names="cell")
    assert ari(fitted.labels_, domains(frames, table).labels_) > 0.99


@pytest.mark.parametrize("method", [vf.AutoCluster, vf.MAGIC])
def test_a_streamed_fit_agrees_with_the_one_in_memory(method, tissue, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "CHUNK_ROWS", 400)
    paths = [tmp_path / f"{view.name}.npy" for view in tissue.views]
    for path, view in zip(paths, tissue.views, strict=True):
        np.save(path, view.values)
    stored = vf.read(paths, stream=True)
    assert stored.is_stored
    streamed, loaded = (
        method(4, random_state=0).fit(x, positions=tissue.positions) for x in (stored, tissue)
    )
    assert ari(loaded.labels_, streamed.labels_) > 0.97
    assert ari(streamed.labels_, streamed.predict(stored, positions=tissue.positions)) > 0.97


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda places: places[["x"]], "two or three columns of numbers"),
        (lambda places: places.assign(a="p", b="q"), "at most one that names the sections"),
        (lambda places: places[:-1], "1,499 rows but there are 1,500"),
        (lambda places: places * np.nan, "no sample's place"),
        (lambda places: places * 0, "same place"),
        (lambda places: places.assign(section=places.x.astype(str)), "No sample has a neighbour"),
    ],
)
def test_bad_positions_name_the_cause(tissue, change, message):
    with pytest.raises(vf.InputError, match=message):
        domains(tissue, change(tissue.positions.reset_index(drop=True)))


def test_a_new_section_may_be_one_sample_or_lack_a_view(tissue, fitted):
    assert fitted.predict(tissue[:1]).shape == (1,)
    found = fitted.predict({"view2": tissue["view2"]}, positions=tissue.positions)
    assert ari(tissue.labels, found) > 0.8


def test_predict_needs_positions_if_and_only_if_the_fit_had_them(tissue, fitted):
    with pytest.raises(vf.InputError, match="needs the positions of the new samples"):
        fitted.predict(tissue.with_positions(None))
    with pytest.raises(vf.InputError, match="fitted without positions"):
        vf.MAGIC(2).fit(tissue).predict(tissue, positions=tissue.positions)
