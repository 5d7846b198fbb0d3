import hashlib
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from urllib.parse import unquote

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat
from support import planted, real_data

from viewfuse import InputError
from viewfuse.datasets import catalog, load

(A, B), Y = planted(30, 3, widths=(4, 6))
SOURCES = dict(catalog.SOURCES)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A catalogue of one file on a loopback server. Yields the file and the paths requested."""
    pooch = pytest.importorskip("pooch")
    file = tmp_path / "site" / "toy.mat"
    file.parent.mkdir()
    savemat(file, {"a": A, "b": B, "y": Y})
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=file.parent))
    source = catalog.Source(
        "papers/toy.mat", "toy.mat", hashlib.sha256(file.read_bytes()).hexdigest()
    )
    monkeypatch.setattr(catalog, "HOST", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(catalog, "SOURCES", {"Toy-Set": source})
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("VIEWFUSE_DATA", raising=False)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield file, requests
    server.shutdown()
    server.server_close()


def test_a_set_is_downloaded_once(served):
    for name in ("Toy-Set", "toy set", "TOY"):
        data = load(name)
        assert_array_equal(data["b"], B)
        assert_array_equal(data.labels, Y)
    assert served[1] == ["/toy.mat"]


def test_a_damaged_copy_in_the_cache_is_fetched_again(served, tmp_path):
    load("toy")
    (tmp_path / "cache" / "toy.mat").write_bytes(b"damaged")
    assert load("toy").n_samples == 30
    assert len(served[1]) == 2


def test_a_download_with_the_wrong_checksum_is_not_kept(served, tmp_path):
    savemat(served[0], {"a": A})
    with pytest.raises(InputError, match="SHA256"):
        load("toy")
    assert list((tmp_path / "cache").iterdir()) == []


def test_a_failed_download_names_the_other_way(served):
    served[0].unlink()
    with pytest.raises(InputError, match=r"404.*VIEWFUSE_DATA"):
        load("toy")


@pytest.mark.parametrize("place", ["toy.mat", "papers/toy.mat"])
def test_a_local_folder_needs_neither_network_nor_pooch(served, tmp_path, monkeypatch, place):
    monkeypatch.setitem(sys.modules, "pooch", None)
    with pytest.raises(InputError, match=r'pip install "viewfuse\[datasets\]"'):
        load("toy")
    (tmp_path / "papers").mkdir()
    served[0].rename(tmp_path / place)
    monkeypatch.setenv("VIEWFUSE_DATA", str(tmp_path))
    assert load("toy").n_samples == 30
    assert served[1] == []


def test_another_file_of_the_same_name_is_not_taken_for_the_set(served, tmp_path, monkeypatch):
    savemat(tmp_path / "toy.mat", {"a": A})
    monkeypatch.setenv("VIEWFUSE_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"toy\.mat is not the published file"):
        load("toy")


def test_an_unknown_name_lists_the_sets(served):
    with pytest.raises(InputError, match="Choose from: Toy-Set"):
        load("nope")


@pytest.mark.parametrize(("name", "n_samples"), [("wikipedia", 693), ("Wiki fea", 2_866)])
def test_the_papers_names_win_over_file_names(served, monkeypatch, name, n_samples):
    monkeypatch.setattr(catalog, "SOURCES", SOURCES)
    monkeypatch.setenv("VIEWFUSE_DATA", str(real_data("papers")))
    assert load(name).n_samples == n_samples


def test_addresses_and_checksums_are_the_catalogued_ones():
    table = pd.read_csv(real_data("CATALOG.tsv"), sep="\t", index_col="file")
    for source in SOURCES.values():
        row = table.loc[source.file]
        assert unquote(source.address) == "/".join(row.source.removeprefix("github:").split(" ", 2))
        assert source.sha256 == row.sha256
