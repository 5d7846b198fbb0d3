"""Each column of a table has its kind, and a discrete one counts as far as others bear it out."""

import numpy as np
import pandas as pd
import pytest

import viewfuse as vf
from viewfuse.preprocessing.discrete import _explained_shares, fit_scalers, table_columns

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")


@pytest.fixture
def table(rng):
    group = rng.integers(2, size=400)
    columns = {
        "height": rng.normal(5 * group),
        "weight": rng.normal(5 * group),
        "income": rng.lognormal(group, 1.5),
        "member": group,
        "coin": rng.integers(2, size=400),
        "grade": rng.integers(1, 6, 400),
        "area": rng.choice([10001, 10002, 60601, 94105], 400),
        "fee": np.full(400, 3),
    }
    return pd.DataFrame(columns)


def judged(table, **options):
    view = vf.Views({"t": table}, **options).views[0]
    return pd.DataFrame(table_columns([view], ["auto"])[0]._asdict(), view.feature_names)


def test_each_column_gets_its_kind(table):
    kinds = ["continuous"] * 2 + ["skewed", "flag", "flag", "ordered", "code", "constant"]
    assert list(judged(table).kinds) == kinds


def test_a_discrete_column_counts_only_if_others_predict_it(table):
    weights = judged(table).weights
    assert (weights[["height", "weight", "income"]] == 1).all()
    assert weights["member"] > 0.1
    assert (weights[["coin", "grade", "area"]] == 0).all()


def test_another_view_can_bear_a_column_out(table, rng):
    assay = rng.normal(table[["member"]], size=(400, 60))
    data = vf.Views({"t": table[["member", "coin"]], "assay": assay})
    member, coin = table_columns(data.views, ["auto"] * 2)[0].weights
    assert member > 0.1 and coin == 0


def test_neither_the_order_of_rows_or_columns_nor_a_unit_changes_a_decision(table):
    wanted = judged(table)
    other = judged(table.iloc[::-1, ::-1].assign(income=lambda t: t.income * 1000)).loc[
        wanted.index
    ]
    assert list(other.kinds) == list(wanted.kinds)
    np.testing.assert_allclose(other.weights, wanted.weights, atol=1e-5)
    assert other.cofactors["income"] == pytest.approx(1000 * wanted.cofactors["income"])


def test_a_large_table_is_judged_from_the_same_rows_in_any_order(rng):
    table = pd.DataFrame(rng.lognormal(size=(9000, 3))).add_prefix("amount")
    pd.testing.assert_frame_equal(judged(table), judged(table.iloc[rng.permutation(9000)]))


@pytest.mark.parametrize("kind", ["continuous", "skewed", "flag", "ordered"])
@pytest.mark.parametrize("column", ["income", "coin", "grade", "fee"])
def test_any_kind_can_be_declared_for_any_column(table, column, kind):
    assert judged(table, kinds={column: kind}).kinds[column] == kind
    views = vf.Views({"t": table}, kinds={column: kind}).views
    assert np.isfinite(fit_scalers(views, ["auto"])[0][1].toarray()).all()


def test_a_column_that_is_declared_continuous_counts_fully_and_as_it_stands(table):
    found = judged(table, kinds={"coin": "continuous", "income": "continuous"})
    assert found.weights["coin"] == 1 and found.cofactors["income"] == np.inf


def test_explained_shares_are_those_of_ridge_regressions_without_the_sample(rng):
    points = rng.normal(size=(60, 1)) + rng.normal(size=(60, 4))
    points -= points.mean(axis=0)
    design, penalty, errors = np.c_[points[:, 1:], np.ones(60)], np.diag([4, 4, 4, 0]), []
    for row in range(60):
        x, y = np.delete(design, row, axis=0), np.delete(points[:, 0], row)
        errors.append(points[row, 0] - design[row] @ np.linalg.solve(x.T @ x + penalty, x.T @ y))
    share = 1 - np.sum(np.square(errors)) / np.sum(points[:, 0] ** 2)
    found = _explained_shares(points, np.ones((60, 4), dtype=bool), [np.array([0])])
    assert found[0] == pytest.approx(share - 5 / 60)
