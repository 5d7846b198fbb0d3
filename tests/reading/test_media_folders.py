"""A folder of texts: which files are its samples, and what they say."""

import numpy as np
import pandas as pd
import pytest
from support import write_sentences

import viewfuse as vf

IDS = [f"d{number:02}" for number in range(12)]


@pytest.fixture
def folder(tmp_path, rng):
    (folder := tmp_path / "texts").mkdir()
    for name, text in zip(IDS, write_sentences(len(IDS), rng)[0], strict=True):
        (folder / f"{name}.txt").write_text(text)
    return folder


@pytest.mark.parametrize(
    ("text", "encoding", "option"),
    [
        ("Grüße aus Köln", "cp1252", None),
        ("naïf", "cp1252", None),
        ("5 m² à 3 €", "utf-8", None),
        ("你好世界", "utf-16", None),
        ("Привет, мир", "cp1251", "cp1251"),
    ],
)
def test_a_text_is_decoded_as_a_table_is(folder, text, encoding, option):
    (folder / "d00.txt").write_text(text, encoding)
    assert vf.read(folder, encoding=option).views[0].text["text"][0] == text


def test_a_file_of_labels_among_the_texts_is_no_sample(folder):
    pd.Series([0, 1] * 6, IDS, name="label").to_csv(folder / "classes.txt", index_label="id")
    data = vf.read(folder, labels=folder / "classes.txt")
    assert (list(data.sample_ids), list(data.labels)) == (IDS, [0, 1] * 6)


def test_documents_that_cannot_be_read_are_not_dropped_silently(folder):
    (folder / "more").mkdir()
    (folder / "more/d12.pdf").write_bytes(b"%PDF")
    with pytest.warns(vf.DataWarning, match=r"set aside 'd12\.pdf'"):
        assert list(vf.read(folder).sample_ids) == IDS


def test_select_reaches_a_folder_of_texts(folder, rng):
    np.save(folder / "numbers.npy", rng.normal(size=(12, 3)))
    assert vf.read(folder, select="numbers").names == ["numbers"]
    assert vf.read(folder, select="texts").names == ["texts"]


def test_short_letters_with_commas_are_no_tables(folder):
    for file in folder.iterdir():
        file.write_text(f"Dear Sir,\nAs I said, {file.read_text()}\nYours truly")
    assert list(vf.read(folder).sample_ids) == IDS


def test_many_wide_tables_are_no_texts(tmp_path, rng):
    for name in IDS[:10]:
        table = pd.DataFrame(rng.normal(size=(3, 400))).add_prefix(f"{name}_transcript_of_gene_")
        table.to_csv(tmp_path / f"{name}.txt", sep="\t", index=False)
    assert vf.read(tmp_path, samples_in="rows").names == IDS[:10]
