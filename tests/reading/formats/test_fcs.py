import numpy as np
import pytest

from viewfuse import InputError
from viewfuse.reading import read

flowio = pytest.importorskip("flowio")
pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")

TRUE = np.random.default_rng(0).lognormal(6, 1, (40, 3))
SPILL = np.array([[1, 0.3], [0.05, 1]])
MEASURED = np.column_stack([TRUE[:, 0], TRUE[:, 1:] @ SPILL])
CHANNELS, MARKERS = ["FSC-A", "FITC-A", "PE-A"], ["", "CD3", "CD19"]
KEYWORDS = {"spillover": "2,FITC-A,PE-A,1,0.3,0.05,1"}


def save(path, values=MEASURED, channels=CHANNELS, markers=MARKERS, keywords=KEYWORDS):
    events = np.column_stack([np.arange(len(values)), values]).ravel().tolist()
    with path.open("wb") as file:
        flowio.create_fcs(file, events, ["Time", *channels], ["", *markers], dict(keywords))
    return path


@pytest.mark.parametrize(
    "keywords",
    [KEYWORDS, {"spill": "2,PE-A,FITC-A,1,0.05,0.3,1"}, {"spillover": "2,3,4,1,0.3,0.05,1"}],
)
def test_cells_are_compensated_and_named_by_marker_without_time(tmp_path, keywords):
    data = read(path := save(tmp_path / "a.fcs", keywords=keywords))
    np.testing.assert_allclose(data["a"], TRUE, rtol=1e-4)
    assert list(data.views[0].feature_names) == ["FSC-A", "CD3", "CD19"]
    assert all(word in " ".join(data.notes) for word in ("'Time'", "compensated 2"))
    np.testing.assert_allclose(read(path, layer="raw")["a"], MEASURED, rtol=1e-6)


@pytest.mark.parametrize(
    ("values", "channels", "keywords"),
    [
        (TRUE, ["FSC-A", "Comp-FITC-A", "Comp-PE-A"], KEYWORDS),
        (np.c_[MEASURED, TRUE[:, 1:]], [*CHANNELS, "FJComp-FITC-A", "FJComp-PE-A"], KEYWORDS),
        (TRUE, CHANNELS, KEYWORDS | {"transformation": "custom"}),
        (TRUE, CHANNELS, {}),
    ],
)
def test_values_are_not_compensated_twice(tmp_path, values, channels, keywords):
    markers = (MARKERS + MARKERS[1:])[: len(channels)]
    data = read(save(tmp_path / "a.fcs", values, channels, markers, keywords))
    np.testing.assert_allclose(data["a"], TRUE, rtol=1e-6)
    assert list(data.views[0].feature_names) == ["FSC-A", "CD3", "CD19"]


def test_a_matrix_for_absent_channels_is_an_error_with_a_way_out(tmp_path):
    with pytest.raises(InputError, match=r"lacks 'PE-A'.*--layer raw"):
        read(save(tmp_path / "a.fcs", channels=["FSC-A", "FITC-A", "APC-A"]))


def test_a_channel_of_labels_is_no_feature_and_shared_markers_are_told_apart(tmp_path):
    values, channels = np.c_[TRUE, np.arange(40) % 2], ["FSC-A", "PE-A", "PE-H", "label"]
    data = read(save(tmp_path / "a.fcs", values, channels, ["", "CD3", "CD3", ""], {}))
    assert list(data.views[0].feature_names) == ["FSC-A", "CD3 (PE-A)", "CD3 (PE-H)"]
    assert list(data.labels) == [0, 1] * 20


def test_files_of_one_panel_are_one_set_of_cells(tmp_path):
    save(tmp_path / "a.fcs", MEASURED[:20])
    save(tmp_path / "b.fcs", MEASURED[20:, ::-1], CHANNELS[::-1], MARKERS[::-1])
    for paths in ([tmp_path], sorted(tmp_path.iterdir())):
        data = read(*paths)
        np.testing.assert_allclose(data["cells"], TRUE, rtol=1e-4)
        assert list(data.sample_ids[19:21]) == ["a_20", "b_1"]
        assert list(data.metadata["file"]) == ["a"] * 20 + ["b"] * 20
    save(tmp_path / "c.fcs", markers=["", "CD3", "CD8"])
    with pytest.raises(InputError, match=r"c\.fcs are of different panels.*CD8"):
        read(tmp_path)


def test_markers_that_start_alike_are_one_view(tmp_path):
    markers = ["CD3_A", "CD3_B", "CD4_A", "CD4_B"]
    path = save(tmp_path / "a.fcs", np.c_[TRUE, TRUE[:, 0]], list("abcd"), markers, {})
    assert read(path).names == ["a"]
    assert read(path, prefixes=["CD3", "CD4"]).names == ["CD3", "CD4"]
