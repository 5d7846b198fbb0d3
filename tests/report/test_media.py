"""Clusters of texts and pictures, in words and in pictures. The embeddings are made up."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from support import draw_pictures

import viewfuse as vf
from viewfuse.reading.layout.media_columns import pending_view
from viewfuse.report import media
from viewfuse.tables.prose import learn_phrases, learn_words
from viewfuse.views.embedding import Encoder
from viewfuse.workflow.decisions import describe_decisions

GROUPS = np.arange(90) % 3
TOPICS = ("visual studio", "bank of england", "olive oil")
TEXTS = [f"We had some of the {TOPICS[g]}, and then item{at}." for at, g in enumerate(GROUPS)]


def embedded(medium, content):
    """Three groups, whose samples 3, 4 and 5 lie at the centres."""
    noise = np.random.default_rng(0).normal(size=(len(content), 12))
    noise[3:6] = 0
    encoder = Encoder(medium, "body", "some/encoder", "abcdef123456")
    ids = np.array([f"s{at}" for at in range(len(content))], dtype=object)
    view = pending_view("body", encoder, np.array([*map(str, content)], dtype=object), ids, "x")
    names = np.array([f"body: {at}" for at in range(12)], dtype=object)
    return vf.Views([replace(view, values=noise + 9 * np.eye(12)[GROUPS], feature_names=names)])


def page_of(data, folder):
    model = vf.AutoCluster(3, random_state=0).fit(data)
    vf.report.write_report(model, data, folder / "report.html")
    page = (folder / "report.html").read_text("utf-8")
    return page, json.loads(re.search(r'id="map-data">(.*?)</script>', page)[1])


@pytest.mark.filterwarnings("ignore:.*encoded 1 text column")
@pytest.mark.parametrize("is_embedded", [True, False])
def test_texts_are_described_by_words_and_phrases(is_embedded):
    table = pd.DataFrame({"price": np.random.default_rng(0).lognormal(size=90), "body": TEXTS})
    data = embedded("text", TEXTS) if is_embedded else table
    markers, profiles = vf.markers(GROUPS, data), vf.profiles(GROUPS, data)
    assert not markers["feature"].str.fullmatch(r"body: \d+").any()
    row = markers.set_index(["cluster", "feature"]).loc[1, "body: bank of england"]
    assert (row["share"], row["share_rest"]) == (1, 0)
    assert profiles.groupby("cluster")["summary"].first().tolist() == [
        f"Typical words in body are “{topic}” (100%)." for topic in TOPICS
    ]


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        ("Red wine, green  tea. The end", ["green tea", "red wine"]),
        ("机器学习", ["器学习", "机器学", "机器学习"]),
        ("красное вино", ["красное вино"]),
    ],
)
def test_phrases_are_as_written_and_end_at_punctuation(text, phrases):
    cells = np.array([text] * 3, dtype=object)
    words = np.setdiff1d(learn_words(cells)[0], ["the"])
    assert learn_phrases(cells, words).tolist() == phrases


def test_the_page_quotes_texts_as_text_and_names_the_encoder(tmp_path):
    texts = [*TEXTS[:3], "</script><b>bold</b>", "字" * 5000, *TEXTS[5:]]
    page, maps = page_of(embedded("text", texts), tmp_path)
    assert '<q dir="auto">&lt;/script&gt;&lt;b&gt;bold' in page and "<b>bold" not in page
    assert maps["texts"][0][:4] == texts[:4] and len(json.dumps(maps["texts"][0][4])) <= 500
    assert "olive oil" in (table := re.search(r'id="clusters".*?</table>', page, re.S)[0])
    assert "body: " not in table
    assert "texts encoded by some/encoder (revision abcdef12)" in page
    assert not re.search(r"body: \d", page)


def test_pictures_get_contact_sheets_even_if_one_has_gone(tmp_path):
    paths, _ = draw_pictures(tmp_path, 90, np.random.default_rng(0))
    paths[7].write_bytes(b"damaged")
    data = embedded("image", paths)
    page, maps = page_of(data, tmp_path)
    first = re.findall(r'<div class="sheet"><img src="[^"]+" alt="(\w+)', page)[:3]
    assert sorted(first) == ["img3", "img4", "img5"]
    assert len(maps["pictures"]) == 89 and "1 of their pictures are left out" in page
    assert vf.markers(GROUPS, data).empty and vf.profiles(GROUPS, data).empty
    assert "No single column" not in page and not re.search(r"body: \d", page)

    ax = vf.report.plot_pictures(np.array([*"abc"])[GROUPS], data, ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == [*"abc"]
    assert ax.images[0].get_array().shape == (3 * 136, 8 * 136, 3)
    with pytest.raises(vf.InputError, match="has no pictures"):
        vf.report.plot_pictures(GROUPS, embedded("text", TEXTS))


def test_a_thumbnail_of_noise_is_small(tmp_path):
    noise = 255 * np.random.default_rng(0).integers(2, size=(88, 88, 3), dtype=np.uint8)
    Image.fromarray(noise).save(path := tmp_path / "noise.png", icc_profile=bytes(9000))
    assert 100 < len(media.thumbnails([str(path)])[0]) < 1650


def test_inspect_names_the_encoder_and_no_dimension():
    (view,) = describe_decisions(embedded("text", TEXTS))["views"]
    assert view["assay"]["evidence"] == "90 texts, encoded by some/encoder"
    assert view["first_features"] is None
