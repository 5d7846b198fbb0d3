"""The report in headless Chromium, loaded from a local file and used as a reader would."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from support import draw_pictures, planted, write_sentences

import viewfuse as vf
from viewfuse.base.results import level_of
from viewfuse.reading.layout.media_columns import pending_view
from viewfuse.report import write_report
from viewfuse.views.embedding import Encoder

pypdfium2 = pytest.importorskip("pypdfium2")
sync_api = pytest.importorskip("playwright.sync_api")

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
INK = """() => data.panels.map(({ canvas }) => canvas.getContext("2d")
  .getImageData(0, 0, canvas.width, canvas.height)
  .data.filter((x, at) => at % 4 == 3 && x > 200).length)"""
SPOT = """(i) => {
  const box = data.panels[0].canvas.getBoundingClientRect(), [x, y] = position(data.panels[0], i);
  return [box.left + x, box.top + y];
}"""
# For each number on the first map, its text and that of what a click on its middle would hit.
HITS = """() => data.panels[0].numbers.map(([, x]) => x).filter((x) => !x.hidden).map((x) => {
  const box = x.getBoundingClientRect();
  const hit = document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2);
  return [x.textContent, hit.textContent];
})"""
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("svg text")].map((x) => {
  const { a, b } = x.getScreenCTM();
  return parseFloat(getComputedStyle(x).fontSize) * Math.hypot(a, b);
}))"""
COVERED = """() => data.ids.filter((id, i) => {
  show("", id);
  return data.panels.some((panel) => {
    const box = panel.canvas.getBoundingClientRect(), [x, y] = position(panel, i) ?? [-99, -99];
    return document.elementFromPoint(box.left + x, box.top + y)?.tagName === "BUTTON";
  });
})"""


@pytest.fixture(scope="module")
def browser():
    if (path := next(filter(None, map(shutil.which, BROWSERS)), None)) is None:
        if os.environ.get("VIEWFUSE_NEEDS_BROWSER"):
            pytest.fail("chromium is not on the PATH")
        pytest.skip("needs chromium on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def visit(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))

    def load(path, width=1000):
        page.set_viewport_size({"width": width, "height": 2400})
        page.goto(path.as_uri())
        return page

    yield load
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Seventy clusters of samples without IDs, with long names of features and classes."""
    (values,), truth = planted(560, 70, (20,), separation=4)
    table = pd.DataFrame(values).add_prefix("a_long_name_of_some_feature_")
    data = vf.Views({"x": table}, labels=[f"a_long_name_of_some_class_{x}_end" for x in truth])
    model = vf.JoinedKMeans(70, random_state=0).fit(data)
    path = tmp_path_factory.mktemp("crowded") / "report.html"
    write_report(model, data, path)
    return path, model.labels_


def shown(page):
    """What the controls say, and the samples that stand out on the maps."""
    return page.input_value("#cluster"), page.input_value("#search"), page.evaluate("() => picked")


def members(labels, cluster):
    return np.flatnonzero(labels == cluster).tolist()


@pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")
def test_pointing_shows_the_text_and_the_picture(visit, tmp_path):
    rng = np.random.default_rng(0)
    texts, paths = write_sentences(60, rng)[0], draw_pictures(tmp_path, 60, rng)[0]
    texts[0] = "שלום </script><img src=x> עולם"
    points = rng.normal(size=(60, 3)) + 9 * np.eye(3)[np.arange(60) % 3]
    table = vf.Views({"table": pd.DataFrame({"price": np.exp(points[:, 0]), "note": texts})})
    photos = pending_view("photos", Encoder("image"), np.array([*map(str, paths)]), None, "x")
    data = vf.Views([*table.views, replace(photos, values=points)])
    write_report(vf.AutoCluster(3, random_state=0).fit(data), data, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    page.mouse.click(*page.evaluate(SPOT, 0))
    assert page.inner_text("#tip q") == texts[0]
    assert page.locator("#tip img").evaluate("x => x.decode().then(() => x.naturalWidth)") == 48
    assert page.locator("#profiles .sheet").count() == 3
    assert page.locator("#profiles q").count() == 9


def test_pointing_names_a_sample_and_a_click_after_a_search_picks_its_cluster(visit, study):
    page, labels = visit(study.path), study.model.labels_
    before = page.evaluate(INK)
    assert len(before) == 3
    assert min(before) > 2000
    page.fill("#search", "P007")
    assert page.inner_text("#found") == f"p007, cluster: {labels[7]}"
    page.fill("#search", study.odd["id"])
    page.mouse.move(*page.evaluate(SPOT, 0))
    assert page.inner_text("#tip").splitlines()[:2] == [study.odd["id"], f"cluster: {labels[0]}"]
    page.mouse.click(*page.evaluate(SPOT, 0))
    assert shown(page) == (str(labels[0]), "", members(labels, labels[0]))
    assert (
        page.inner_text("#found")
        == f"Cluster {labels[0]} of level_{level_of(study.model)}: 50 samples"
    )
    assert all(0 < now < 0.7 * then for now, then in zip(page.evaluate(INK), before, strict=True))


@pytest.mark.parametrize("width", [500, 640, 1280])
def test_a_number_picks_its_own_cluster_and_text_stays_legible(width, visit, crowded):
    page = visit(crowded[0], width)
    hits = page.evaluate(HITS)
    assert len(hits) == 70
    assert all(number == hit for number, hit in hits)
    page.click("#panels button:text-is('4')")
    assert shown(page) == ("4", "", members(crowded[1], 4))
    assert page.evaluate(SMALLEST_TEXT) >= 9
    assert page.evaluate("() => document.documentElement.scrollWidth") <= width


def test_the_table_and_the_keyboard_pick_clusters(visit, crowded):
    page = visit(crowded[0])
    page.press("#clusters button:text-is('63')", "Enter")
    assert shown(page) == ("63", "", members(crowded[1], 63))
    page.keyboard.press("ArrowDown")
    assert shown(page) == ("64", "", members(crowded[1], 64))
    assert page.inner_text("#found").startswith("Cluster 64: ")


def test_a_whole_id_singles_its_sample_out(visit, crowded):
    page = visit(crowded[0])
    for text, found in {"row 5": [5], "Row 5 ": [5], "5": [5], "w 555": [555], "x": []}.items():
        page.fill("#search", text)
        assert shown(page)[2] == found


def test_no_number_covers_a_found_sample(visit, study):
    assert visit(study.path).evaluate(COVERED) == []


def test_the_whole_page_switches_between_levels_also_on_paper(visit, study):
    page, finest = visit(study.path), study.model.levels_[:, -1]
    last, before = study.model.levels_.shape[1] - 1, page.inner_text("main")
    page.select_option("#cluster", "1")
    page.select_option("#level", str(last))
    assert shown(page) == ("", "", None)
    assert len(page.evaluate(HITS)) == finest.max() + 1 > 3
    page.click("#panels button:text-is('3')")
    assert shown(page)[2] == members(finest, 3)
    page.click("#clusters button:text-is('2')")
    assert shown(page)[2] == members(finest, 2)
    assert page.inner_text("h1").startswith(f"{finest.max() + 1} ")
    assert page.locator("#clusters tbody tr").count() == finest.max() + 1
    assert set(page.locator(".level").all_inner_texts()) == {f"level_{last}"}
    assert f"model.at_level({last})" in page.inner_text("#adopt")
    sheets = printed(page)
    assert all(f"level_{last}" in text for text in sheets)
    page.select_option("#level", str(level_of(study.model)))
    assert page.inner_text("main") == before


def test_a_number_hides_no_id_and_a_tap_shows_one(browser, study):
    page = browser.new_page(has_touch=True, viewport={"width": 640, "height": 2400})
    page.goto(study.path.as_uri())
    page.touchscreen.tap(*page.evaluate(SPOT, 145))
    assert page.inner_text("#tip").startswith("p145\n")
    assert "for lack of that view" in page.inner_text("#tip")
    page.hover("#panels button:text-is('1')")
    assert page.inner_text("#tip").splitlines()[1] == "cluster: 1"
    page.close()


def test_the_page_says_what_it_leaves_out(visit, study, crowded):
    page = visit(study.path)
    assert page.locator("#panels .note").all_inner_texts() == [
        "Not drawn for lack of this view: 10 of 150 samples."
    ]
    page.select_option("#coloring", "age")
    assert "or less" in page.inner_text("#legend")
    assert "or more" in page.inner_text("#legend")
    assert page.locator(".hint").count() == 0
    hint = visit(crowded[0], 640).inner_text("#clusters .hint")
    assert hint == "Scroll sideways → and down ↓ for more"


def test_the_controls_and_the_maps_agree_after_back(visit, study, crowded):
    page = visit(study.path)
    page.select_option("#coloring", "Batch")
    page.fill("#search", "p007")
    visit(crowded[0]).go_back()
    assert shown(page) in [("", "", None), ("", "p007", [7])]
    assert page.inner_text("#legend b").startswith(f"Coloured by {page.input_value('#coloring')}")


def printed(page):
    pages = pypdfium2.PdfDocument(page.pdf(format="A4", margin={"left": "2cm", "right": "2cm"}))
    return ["".join(x.get_textpage().get_text_bounded().split()) for x in pages]


def test_on_paper_tables_keep_their_columns_and_headings_and_maps_name_their_colours(
    visit, crowded
):
    page = visit(crowded[0])
    page.select_option("#coloring", "the known labels")
    assert page.locator("table:has(th):not(:has(thead))").count() == 0
    sheets = printed(page)
    with_rows = [text for text in sheets if "%)" in text]
    assert len(with_rows) > 1
    assert all("Commonestlabel" in text for text in with_rows)
    assert "".join(sheets).count("%)") == 70
    assert "Colouredbytheknownlabels" in "".join(sheets)


def test_names_run_nothing_and_make_no_elements(visit, study):
    page = visit(study.path)
    page.select_option("#coloring", study.odd["column"])
    assert study.odd["value"] in page.inner_text("#legend")
    assert page.title() == "3 groups in 150 samples – viewfuse"
    assert page.locator("img, u, em").count() == 0
    assert page.locator("table:has(th):not(:has(thead))").count() == 0


@pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")
def test_a_comparison_names_its_measure_and_marks_the_best_also_on_paper(visit, tmp_path, fit_here):
    (values,), truth = planted(60, 3, (5,), separation=3)
    ids = pd.Index([f"p{i:02}" for i in range(60)], name="patient")
    pd.DataFrame(values, ids).add_prefix("gene").T.to_csv(tmp_path / "rna.csv")
    classes = np.where(np.arange(60) < 6, "unknown", np.array(["A", "B", "C"])[truth])
    data = vf.read(tmp_path / "rna.csv").with_labels(classes)
    result = vf.compare(data, methods={"two": KMeans(2), "three": KMeans(3)}, n_seeds=1)
    result.write(tmp_path / "out")
    page = visit(tmp_path / "out" / "report.html")
    answer = page.inner_text("#answer")
    assert "(ACC known), three matches the known labels best (100.0% right)" in answer
    assert '6 samples labelled "unknown"' in answer
    assert page.locator("tr:has-text('three') mark").all_inner_texts()[:2] == ["0.900", "1.000"]
    assert page.locator("tr:has-text('two') td:nth-child(3) mark").count() == 0
    assert "--samples-in rows" in page.locator("#notes code").all_inner_texts()
    assert "PeakMB" in printed(page)[0].partition("Allmeasures")[2].partition("two")[0]
    narrow = visit(tmp_path / "out" / "report.html", 400)
    assert narrow.locator(".hint").first.inner_text() == "Scroll sideways → for more"


def test_a_section_is_a_map_with_hover_markers_and_levels(visit, stripes):
    page, labels = visit(stripes.path), stripes.model.labels_
    spot = SPOT.replace("data.panels", "data.sections")
    (left, top), (right, bottom) = page.evaluate(spot, 0), page.evaluate(spot, 599)
    assert (right - left) / (bottom - top) == pytest.approx(29 / 19, rel=0.01)
    page.select_option("#coloring", "gene0 (z-score)")
    page.mouse.move(*page.evaluate(spot, 47))
    values, tip = stripes.data.views[0].values[:, 0], page.inner_text("#tip").splitlines()
    assert tip[:2] == ["row 47", f"cluster: {labels[47]}: left"]
    score = (values[47] - values.mean()) / values.std()
    assert float(tip[-1].split(": ")[1]) == pytest.approx(score, abs=0.06)
    page.mouse.click(*page.evaluate(spot, 47))
    assert shown(page)[2] == members(labels, labels[47])
    page.select_option("#level", "0")
    assert page.locator("#domains table tr").count() == 1 + len(set(stripes.model.levels_[:, 0]))
