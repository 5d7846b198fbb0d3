"""The manual's examples run, its guides find what they say, and its API reference is complete.

Each page's Python blocks and `viewfuse` commands run in order, in a folder of small generated
files. A line `<!-- not run: REASON -->` right above a block leaves that block out.
"""

import json
import re
import runpy
import shlex
import shutil
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from support import import_mudata, planted

import viewfuse as vf
from viewfuse.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
NEEDS_NETWORK = re.compile(r"\w://|datasets\.load\(")
GUIDES = [ROOT / "docs" / f"{name}.md" for name in "patients cells customers tissue embed".split()]  # noqa: SIM905
N_SAMPLES = 120

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")


def examples(page):
    """The page's examples in order: (language, code, the number of lines above it)."""
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        marker, language, code = block.groups()
        offset = text.count("\n", 0, block.start(3))
        if marker:
            continue
        if language == "python":
            yield language, code, offset
        elif language in ("sh", "bash", "console"):
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("viewfuse "):
                    yield "command", line, offset


def write_cells(counts, ids):
    mudata, anndata = import_mudata(), import_module("anndata")
    rna, prot = (
        anndata.AnnData(
            values.astype(np.float32),
            obs=pd.DataFrame(index=ids),
            var=pd.DataFrame(index=[f"{name}{i}" for i in range(values.shape[1])]),
        )
        for name, values in zip(("gene", "protein"), counts, strict=True)
    )
    mudata.MuData({"rna": rna, "prot": prot}).write("citeseq.h5mu")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A folder with every file that the examples name."""
    folder = tmp_path_factory.mktemp("files")
    views, truth = planted(N_SAMPLES, 4, (30, 24, 20), separation=1.5)
    # Twelve characters, as in the barcodes that an example cuts with --id-pattern.
    ids = pd.Index([f"PATIENT-{i:04}" for i in range(N_SAMPLES)], name="patient")
    tables = {
        "rna.csv": views[0],
        "new/rna.csv": views[0][:10],
        "methylation.csv": views[1],
        "methylation.tsv.gz": views[1],
        "mirna.csv": views[2],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        runpy.run_path(str(ROOT / "examples/guide_data.py"), run_name="__main__")
        Path("new").mkdir()
        for name, values in tables.items():
            table = pd.DataFrame(values, ids[: len(values)]).add_prefix("feature")
            table.to_csv(name, sep="\t" if ".tsv" in name else ",")
        pd.DataFrame({"subtype": np.array(list("ABCD"))[truth]}, ids).to_csv("patients.csv")
        for name, values in zip("abc", views, strict=True):
            np.save(name, values)
            np.save(f"new/{name}", values[:10])
        cells = np.empty((1, 2), dtype=object)
        cells[0, 0], cells[0, 1] = views[:2]
        savemat("data.mat", {"X": cells, "Y": truth[:, None] + 1})
        with suppress(pytest.skip.Exception):
            rng = np.random.default_rng(0)
            write_cells([rng.poisson(np.exp(view / 2 + 1)) for view in views[:2]], ids)
    return folder


def run_command(line):
    arguments = []
    for word in shlex.split(line, comments=True)[1:]:
        arguments += sorted(map(str, Path().glob(word))) if word.startswith("*") else [word]
    assert main(arguments) == 0, line


@pytest.fixture
def run_page(files, tmp_path, monkeypatch, fit_here):
    """Runs a page's examples in a copy of the files, and returns the names that they define."""

    def run(page):
        found = list(examples(page))
        everything = "\n".join(code for _, code, _ in found)
        assert not NEEDS_NETWORK.search(everything), (
            "mark the example with <!-- not run: REASON -->"
        )
        if ".h5mu" in everything:
            import_mudata()
        if "--methods all" in everything:
            pytest.importorskip("torch", reason="O2MAC needs torch, and fit_here passes errors on")
        monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
        if page.name != "report.md":
            # Drawing takes longer than these fits, and one page is enough to try it.
            monkeypatch.setattr("viewfuse.report.page.report_page", lambda *_: "")
            monkeypatch.setattr("viewfuse.report.benchmark.benchmark_page", lambda *_: "")
            monkeypatch.setattr("viewfuse.report.comparison.comparison_page", lambda *_: "")
        if page.name == "results.md":
            run_command("viewfuse cluster rna.csv methylation.csv -k 4 -o results")

        # The names that the manual uses for the reader's own data.
        data = vf.read("rna.csv", "methylation.csv")
        names = {"vf": vf, "data": data, "new_data": data[:10]}
        for language, code, offset in found:
            if language == "python":
                exec(compile("\n" * offset + code, page, "exec"), names)
            else:
                run_command(code)
        return names

    return run


@pytest.mark.parametrize(
    "page", [p for p in PAGES if any(examples(p)) and p not in GUIDES], ids=lambda p: p.name
)
def test_the_examples_run(page, run_page):
    run_page(page)


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text("utf-8"))


def against_truth(folder, name):
    """The planted group and the cluster of each sample."""
    truth = pd.read_csv(f"truth/{name}.csv", index_col=0)["group"]
    return truth, pd.read_csv(f"{folder}/labels.csv", index_col=0)["cluster"][truth.index]


def test_the_guide_to_patients_finds_subtypes_that_replicate(run_page):
    run_page(GUIDES[0])

    truth, clusters = against_truth("subtypes", "study")
    assert vf.metrics.ari(truth, clusters) > 0.95
    worst = clusters[truth == 2].mode()[0]
    markers = pd.read_csv("subtypes/markers.csv").query(f"cluster == {worst}")
    genes = markers[markers["view"].str.contains("mrna")]["feature"]
    assert set(genes[:20]) == {f"GENE{i:03}" for i in range(40, 60)}

    truth, clusters = against_truth("validation", "cohort")
    assert vf.metrics.ari(truth, clusters) > 0.95
    assert pd.read_csv("validation/validation.csv")["replicated"].tolist() == [True] * 3
    for folder in ("subtypes", "validation"):
        assert summary(folder)["survival"]["p_value"] < 0.001
        assert pd.read_csv(f"{folder}/survival.csv", index_col=0)["median"].idxmin() == worst


def test_the_guide_to_cells_finds_the_types_once_the_batch_is_removed(run_page):
    query = run_page(GUIDES[1])["query"]

    mapped = pd.read_csv("mapped/labels.csv", dtype={"name": str})["name"]
    assert mapped.tolist() == query.obs["viewfuse_name"].tolist()
    assert {"CD4 T", "NK", "B"} <= set(mapped)
    assert summary("by-run")["n_clusters"] == 8
    assert any("--adjust sample" in warning for warning in summary("by-run")["warnings"])
    assert summary("cell-types")["n_clusters"] == 4
    truth, clusters = against_truth("cell-types", "runs")
    assert vf.metrics.ari(truth, clusters) > 0.95

    shutil.copytree("runs/run2", "new-run")
    run_command("viewfuse predict cell-types new-run -o later")
    later = pd.read_csv("later/labels.csv", index_col=0)["cluster"].add_prefix("run2_")
    assert (later == clusters[later.index]).mean() > 0.95


def test_the_guide_to_customers_finds_the_segments_and_assigns_new_ones(run_page, capsys):
    table = run_page(GUIDES[2])["table"]

    (shown,) = (
        code for _, kind, code in BLOCK.findall(GUIDES[2].read_text("utf-8")) if kind == "text"
    )
    assert shown in capsys.readouterr().out
    truth, clusters = against_truth("segments", "customers")
    assert summary("segments")["n_clusters"] == 3
    assert vf.metrics.ari(truth, clusters) > 0.85
    assert vf.metrics.ari(clusters, table["segment"]) == 1
    quoted = [x[2:] for x in GUIDES[2].read_text(encoding="utf-8").splitlines() if x[:2] == "> "]
    assert " ".join(quoted) in set(pd.read_csv("segments/profiles.csv")["summary"])
    assert vf.metrics.accuracy(*against_truth("assigned", "new-customers")) > 0.9


def test_the_guide_to_tissue_finds_the_layers_in_every_section(run_page):
    model = run_page(GUIDES[3])["model"]

    assert summary("layers")["domains"] and summary("layers")["n_clusters"] == 4
    truth, clusters = against_truth("shared", "sections")
    assert summary("shared")["n_clusters"] == 4
    assert vf.metrics.ari(truth, clusters) > 0.8
    assert vf.metrics.ari(clusters[model.sample_ids_], model.labels_) > 0.95
    assert vf.metrics.ari(*against_truth("mapped", "new-section")) > 0.8
    assert pd.read_csv("mapped/validation.csv")["verdict"].ne("does not replicate").all()


def test_the_guide_to_texts_and_pictures_finds_topics_and_shapes(run_page, encoders):
    run_page(GUIDES[4])

    for folder, name in [("topics", "reviews"), ("assigned", "new-reviews"), ("albums", "photos")]:
        assert vf.metrics.ari(*against_truth(folder, name)) > 0.9


def test_the_readme_shows_commands_that_the_guides_run():
    shown = re.findall(
        r"^viewfuse (?:cluster|predict) .+$", PAGES[0].read_text("utf-8"), re.MULTILINE
    )
    assert shown
    assert set(shown) <= {code for page in GUIDES for _, code, _ in examples(page)}


def test_only_a_marker_leaves_an_example_out(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "<!-- not run: needs a GPU -->\n```python\nfirst\n```\n\n```python\nsecond\n```\n\n"
        "```sh\nls\nviewfuse \\\nmethods\n```\n"
    )
    assert [code.split() for _, code, _ in examples(page)] == [["second"], ["viewfuse", "methods"]]


def test_the_api_reference_lists_every_public_name():
    public = {f"viewfuse.{name}" for name in vf.__all__}
    for module in set(dir(vf)) - {*vf.__all__, "__version__"}:
        path = f"viewfuse.{module}"
        public |= {f"{path}.{name}" for name in getattr(vf, module).__all__}
    listed = re.findall(r"^::: (\S+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE)
    assert public - set(listed) == set()


def test_the_architecture_names_only_files_that_exist():
    page = "".join(
        (ROOT / x).read_text("utf-8") for x in ("docs/architecture.md", "CONTRIBUTING.md")
    )
    named = set(re.findall(r"`([\w/]+(?:\.py|/))`", page))
    paths = [path for part in ("src", "tests", "benchmarks") for path in (ROOT / part).rglob("*")]
    assert "tables/ids.py" in named
    assert {name for name in named if not any(path.match(name) for path in paths)} == set()
