from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from support import planted, write_sentences
from threadpoolctl import threadpool_limits

import viewfuse as vf
from viewfuse.blocks.storage import Sliced
from viewfuse.core.device import to_device

torch = pytest.importorskip("torch")


class WithoutFloat64(torch.overrides.TorchFunctionMode):
    """Makes the CPU refuse, as Apple's "mps" does, every step whose result is float64."""

    n_tensors = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.n_tensors += 1
            if result.dtype == torch.float64:
                raise TypeError("This device has no float64.")
        return result


def test_float64_is_narrowed_only_where_the_device_lacks_it():
    assert to_device(np.ones(2), "cpu").dtype == torch.float64
    with WithoutFloat64():
        assert to_device(np.ones(2), "cpu").dtype == torch.float32
        assert to_device(np.arange(2), "cpu").dtype == torch.int64


@pytest.mark.filterwarnings("ignore::viewfuse.errors.DataWarning")
@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("MAGIC", {}),
        ("SDSNE", {}),
        ("SDSNE", {"solver": "adam", "max_iter": 3}),
        ("AutoCluster", {"n_resamples": 0}),
        ("AutoCluster", {"n_resamples": 0, "max_samples": 100}),
        ("O2MAC", {"max_iter": 3}),
    ],
)
def test_a_device_without_float64_gives_the_same_groups(method, settings):
    views, _ = planted(200, 3)
    # In float32 this offset would leave nothing of the values.
    views[1] += 1e9
    model = getattr(vf, method)(3, random_state=0, **settings)
    wanted = model.fit_predict(views)
    with WithoutFloat64() as device:
        model.set_params(device="cpu").fit(views)
        assert adjusted_rand_score(wanted, model.labels_) > 0.98
        if hasattr(model, "predict"):
            assert adjusted_rand_score(wanted, model.predict(views)) > 0.98
    assert device.n_tensors > 10


def test_a_device_may_be_given_as_torchs_own_object(device):
    views, truth = planted(100, 3)
    model = vf.SDSNE(3, solver="adam", max_iter=3, device=torch.device(device), random_state=0)
    assert adjusted_rand_score(truth, model.fit_predict(views)) > 0.9


@pytest.mark.filterwarnings("ignore::viewfuse.errors.DataWarning")
@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("MAGIC", {}),
        ("SDSNE", {"solver": "implicit"}),
        ("AutoCluster", {"max_samples": 100}),
        ("O2MAC", {"max_iter": 30}),
    ],
)
def test_a_fit_on_a_device_repeats_and_predicts_without_one(method, settings, device, tmp_path):
    views, truth = planted(200, 3, separation=1.5)
    make = partial(getattr(vf, method), 3, device=device, random_state=0, **settings)
    model = make().fit(views)
    assert adjusted_rand_score(truth, model.labels_) > 0.95
    np.testing.assert_array_equal(make().fit_predict(views), model.labels_)
    vf.save(model, tmp_path / "model.vf")
    opened = vf.load(tmp_path / "model.vf").set_params(device=None)
    np.testing.assert_array_equal(opened.labels_, model.labels_)
    if hasattr(model, "predict"):
        np.testing.assert_array_equal(opened.predict(views), model.predict(views))
        np.testing.assert_allclose(opened.transform(views), model.transform(views), atol=1e-4)


@pytest.mark.parametrize("method", [vf.AutoCluster, vf.MAGIC, vf.SDSNE])
def test_a_model_from_a_machine_with_another_device_names_the_way_out(method):
    views, _ = planted(100, 3)
    model = method(3, random_state=0).fit(views).set_params(device="cuda:99")
    for use in (model.predict, model.transform):
        with pytest.raises(vf.InputError, match=r"set_params\(device=None\)"):
            use(views)


def test_views_too_large_for_the_device_are_refused_with_the_way_out(monkeypatch):
    def full(array, device):
        if array.size:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(torch, "as_tensor", full)
    with pytest.raises(vf.InputError, match=r"'cpu' has too little memory.*--stream"):
        vf.MAGIC(3, device="cpu").fit(planted(100, 3)[0])


def test_encoders_on_a_device_give_the_embeddings_of_the_cpu(device, tmp_path, rng, monkeypatch):
    """With small models of random weights, so that this also runs without a network."""
    pytest.importorskip("sentence_transformers", reason='needs the extra "embed"')
    import transformers as tf

    texts, _ = write_sentences(40, rng)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted({*" ".join(texts).split()})]
    size = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
    parts = {
        "review": [
            tf.BertModel(tf.BertConfig(vocab_size=len(words), intermediate_size=48, **size)),
            tf.BertTokenizer({word: at for at, word in enumerate(words)}),
        ],
        "photo": [tf.Dinov2Model(tf.Dinov2Config(**size)), tf.BitImageProcessor()],
    }
    for name, pair in parts.items():
        for part in pair:
            part.save_pretrained(tmp_path / name)
    photos = [tmp_path / f"{at}.png" for at in range(40)]
    for path in photos:
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(path)
    table = tmp_path / "table.csv"
    pd.DataFrame({"review": texts, "photo": photos}).to_csv(table, index=False)
    found = []
    for place in (None, device):
        monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path / f"cache of {place}"))
        found.append(vf.read(table, embed={x: str(tmp_path / x) for x in parts}, device=place))
    for name in parts:
        np.testing.assert_allclose(found[1][name], found[0][name], atol=1e-3)


class Watching(WithoutFloat64):
    """Notes the shapes of what is sent to the device, and of the factors of each product there."""

    def __init__(self):
        super().__init__()
        self.sent, self.products = [], []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        if function is torch.as_tensor:
            self.sent.append(tuple(result.shape))
        elif "matmul" in function.__name__:
            self.products.append((*args[0].shape, args[1].shape[-1]))
        return result


@pytest.mark.filterwarnings("ignore::viewfuse.errors.DataWarning")
def test_the_default_sends_each_view_once_and_makes_its_passes_there():
    n, narrow, wide = 1501, 37, 1100
    views, _ = planted(n, 3, widths=(narrow, wide))
    model = vf.AutoCluster(3, n_components=5, max_samples=200, n_resamples=0, random_state=0)
    wanted = model.fit_predict(views)
    with threadpool_limits(1), Watching() as device:
        assert adjusted_rand_score(wanted, model.set_params(device="cpu").fit_predict(views)) > 0.99
    for width in (narrow, wide):
        assert sum(shape[0] for shape in device.sent if shape[1:] == (width,)) == n
    components, scores = {(narrow, n, narrow), (15, n, wide)}, {(n, narrow, 5), (n, wide, 5)}
    assert components | scores | {(3, 10, n)} <= set(device.products)


@pytest.mark.filterwarnings("ignore::viewfuse.errors.DataWarning")
@pytest.mark.parametrize("case", ["streamed", "sparse", "network", "covariates"])
def test_the_default_finds_on_a_device_what_it_finds_without(case, device):
    views, truth = planted(600, 3)
    views[1][::5], covariates = np.nan, None
    if case == "streamed":
        views = [Sliced(x, np.array([0, 250, 600])) for x in views]
    elif case == "sparse":
        views[0] = sparse.csr_array(np.maximum(views[0] - 1, 0))
    elif case == "network":
        links = np.random.default_rng(0).random((600, 600)) < 0.05 * (truth[:, None] == truth)
        views.append((links | links.T).astype(float))
    else:
        covariates = pd.DataFrame({"batch": (np.arange(600) % 2).astype(str)})
        views[0][::2] += 2
    model = vf.AutoCluster(3, max_samples=200, n_resamples=0, random_state=0)
    wanted = model.fit(views, covariates=covariates).predict_table(views, covariates=covariates)
    with WithoutFloat64():
        model.set_params(device=device).fit(views, covariates=covariates)
        got = model.predict_table(views, covariates=covariates)
    assert adjusted_rand_score(wanted.cluster, model.labels_) >= 0.99
    assert adjusted_rand_score(wanted.cluster, got.cluster) >= 0.99
    assert np.median(abs(wanted.confidence - got.confidence)) < 0.01
