import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from viewfuse.formulas import guard_formula
from viewfuse.store.csv_json import to_json, write_csv


def written(table):
    buffer = io.StringIO(newline="")
    write_csv(table, buffer)
    return list(csv.reader(io.StringIO(buffer.getvalue(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"])
def test_formulas_stay_text_in_cells_categories_and_headings(text):
    table = pd.DataFrame({text: [text], "kind": pd.Categorical([text]), "effect": [-1.5]})
    assert written(table) == [[f"'{text}", "kind", "effect"], [f"'{text}", f"'{text}", "-1.5"]]
    assert table.iloc[0, 0] == text


@pytest.mark.parametrize("text", ["007", "-12", "+1.5", "a=b", "TCGA-02", "'quoted'", 'é, "x"'])
def test_other_text_is_written_as_it_is(text):
    assert written(pd.DataFrame({"sample": [text], "cluster": [0]}))[1] == [text, "0"]


@given(st.lists(st.text("'=-1a\r\n,\" ", min_size=1), min_size=1, unique=True))
@example(["=a", "'=a", "a\r=1", "-1", "'-1"])
def test_different_ids_stay_different_and_the_documented_rule_restores_them(ids):
    cells = [row[0] for row in written(pd.DataFrame({"sample": ids, "cluster": 0}))[1:]]
    assert [cell[1:] if guard_formula(cell[1:]) == cell else cell for cell in cells] == ids


def test_json_is_strict():
    value = {1: np.array([np.nan, 1]), "b": (np.int64(2), np.True_, float("inf"))}
    assert json.loads(to_json(value)) == {"1": [None, 1.0], "b": [2, True, None]}
