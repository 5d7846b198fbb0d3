"""Technical causes are named if they are what tells clusters apart, and otherwise not."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import viewfuse as vf
from viewfuse.cli import main
from viewfuse.study.artefacts import artefacts

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.errors.DataWarning")
GROUP = np.arange(200) % 2


def causes(*views):
    """What is found if the clusters are the two groups."""
    data = vf.Views(list(views))
    model = vf.JoinedKMeans(2, random_state=0).fit(data)
    model.labels_ = GROUP
    return artefacts(model, data)


def counts(rng, depths, difference=0.0):
    profiles = rng.lognormal(0, 1.2, 300) * rng.lognormal(0, difference, (2, 300))
    shares = profiles / profiles.sum(axis=1, keepdims=True)
    return rng.poisson(shares[GROUP] * np.array(depths)[GROUP, None]).astype(float)


@pytest.mark.parametrize(
    ("form", "depth"), [(np.array, 500), (sparse.csr_array, 500), (np.sign, 30)]
)
def test_one_profile_at_two_depths_is_named(rng, form, depth):
    (found,) = causes(form(counts(rng, [3 * depth, depth])))
    assert (found.cause, found.clusters) == ("depth", (1, 0))
    assert found.strength > 0.95 and found.rest < 0.7


def test_types_that_also_differ_in_depth_are_not(rng):
    assert causes(counts(rng, [2000, 500], difference=0.4)) == []
    assert causes(counts(rng, [2000, 500]), rng.normal(size=(200, 5)) + 2 * GROUP[:, None]) == []


def test_one_defining_mutation_is_no_panel_but_many_untested_genes_are(rng):
    calls = 1.0 * (rng.random((200, 60)) < 0.003)
    calls[:, 0], calls[:, 1] = 1, GROUP
    assert causes(calls) == []
    calls[:, 1:20] = (rng.random((200, 19)) < 0.3) * GROUP[:, None]
    assert [found.cause for found in causes(calls)] == ["panel"]


def test_equally_large_panels_show_in_the_pattern_of_gaps(rng):
    values = rng.normal(size=(200, 30))
    assert causes(np.where(rng.random(values.shape) < 0.3, np.nan, values)) == []
    values[GROUP == 0, :10] = values[GROUP == 1, 20:] = np.nan
    (found,) = causes(values)
    assert (found.cause, found.strength) == ("missing", 1)
    assert found.amounts == pytest.approx((1 / 3, 1 / 3))


def test_gaps_that_follow_from_real_differences_are_not_named(rng):
    values = rng.normal(size=(2, 60))[GROUP] + rng.normal(size=(200, 60))
    assert causes(np.where(values < -1.5, np.nan, values)) == []


def test_a_panel_is_named_in_the_terminal_the_summary_and_on_the_first_screen(
    rng, tmp_path, capsys
):
    mutated = rng.random((200, 300)) < np.r_[np.full(40, 0.2), np.full(260, 0.08)]
    mutated[GROUP == 1, 40:] = False
    table = pd.DataFrame(mutated.astype(int)).add_prefix("gene").rename(index="t{}".format)
    table.rename_axis("sample").to_csv(tmp_path / "calls.csv")
    out = tmp_path / "out"
    assert main(["cluster", str(tmp_path / "calls.csv"), "-k", "2", "-o", str(out)]) == 0
    (found,) = json.loads((out / "summary.json").read_text("utf-8"))["artefacts"]
    assert (found["cause"], found["view"]) == ("panel", "calls")
    assert "different panels" in capsys.readouterr().err
    screen = (out / "report.html").read_text("utf-8").partition("</dl>")[0]
    assert screen.count("different panels") == 1
