"""The report in headless Chromium, loaded from a local file."""

import base64
import hashlib
import json
import os
import shutil
import subprocess

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1000,2000"),
]
# It does what a reader would, after the page's own script, and writes down what it saw.
READER = """
const seen = {}, panel = data.panels[0], box = panel.canvas.getBoundingClientRect();
const inked = ({ canvas }) => canvas.getContext("2d")
  .getImageData(0, 0, canvas.width, canvas.height)
  .data.filter((x, at) => at % 4 == 3 && x > 200).length;
const [x, y] = position(panel, 0), at = { clientX: box.left + x, clientY: box.top + y };
seen.ink = data.panels.map(inked);
panel.canvas.dispatchEvent(new MouseEvent("mousemove", at));
seen.tip = byId("tip").hidden ? null : byId("tip").innerText;
panel.canvas.dispatchEvent(new MouseEvent("click", at));
seen.picked = data.panels.map(inked);
for (const option of byId("coloring").options) {
  option.selected = true;
  byId("coloring").dispatchEvent(new Event("change"));
  seen[option.text] = byId("legend").innerText;
}
byId("search").value = "P007";
byId("search").dispatchEvent(new Event("input"));
seen.found = byId("found").innerText;
seen.title = document.title;
seen.strays = document.querySelectorAll("img, u, em").length;
seen.overflow = document.documentElement.scrollWidth > innerWidth;
Object.assign(add(document.body, "section", JSON.stringify(seen)), { id: "seen" });
"""


@pytest.fixture(scope="module")
def seen(study, tmp_path_factory, parse):
    browser = next(filter(None, map(shutil.which, BROWSERS)), None)
    if browser is None:
        pytest.skip("needs chromium on the PATH")
    folder = tmp_path_factory.mktemp("browser")
    # The page's policy stays in force, so its own script runs only if its digest is right.
    digest = base64.b64encode(hashlib.sha256(READER.encode()).digest()).decode()
    source = study.page.source.replace("script-src ", f"script-src 'sha256-{digest}' ")
    source = source.replace("</body>", f"<script>{READER}</script></body>")
    (folder / "page.html").write_text(source, "utf-8")
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = [browser, *FLAGS, *["--no-sandbox"] * as_root, f"--user-data-dir={folder / 'user'}"]
    command += ["--dump-dom", (folder / "page.html").as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return json.loads(parse(done.stdout).text["seen"])


def test_every_map_is_drawn_and_the_page_fits_the_window(seen):
    assert len(seen["ink"]) == 3
    assert min(seen["ink"]) > 2000
    assert not seen["overflow"]


def test_pointing_at_a_sample_shows_its_id_and_cluster(seen, study):
    assert seen["tip"].splitlines()[:2] == [study.odd["id"], f"cluster: {study.model.labels_[0]}"]


def test_a_click_fades_the_other_clusters_in_every_map(seen):
    assert all(0 < now < 0.7 * then for now, then in zip(seen["picked"], seen["ink"], strict=True))


def test_samples_can_be_found_and_coloured_by_metadata(seen, study):
    assert seen["found"] == f"p007, cluster: {study.model.labels_[7]}"
    assert "May" in seen["Batch"]


def test_names_run_nothing_and_make_no_elements(seen, study):
    assert study.odd["value"] in seen[study.odd["column"]]
    assert (seen["title"], seen["strays"]) == ("3 groups in 150 samples – viewfuse", 0)
