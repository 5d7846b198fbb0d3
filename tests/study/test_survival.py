import numpy as np
import pandas as pd
import pytest
from scipy import stats

import viewfuse as vf
from viewfuse.study.survival import _log_rank_statistics
from viewfuse.study.survival_input import as_events, follow_up_columns

# Freireich's leukaemia trial of 1963, whose results are in every textbook. Negative is censored.
TREATED = [6, 6, 6, -6, 7, -9, 10, -10, -11, 13, 16, -17, -19, -20, 22, 23, -25, -32, -32, -34, -35]
PLACEBO = [1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23]


def cohort(n=300, ratio=2.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = (np.arange(n) % 5 < 2).astype(int)
    death, end = rng.exponential(1 / ratio**labels), rng.exponential(2, n)
    table = {"cluster": labels, "time": np.minimum(death, end), "event": death < end}
    return pd.DataFrame(table, [f"p{i}" for i in range(n)])


def test_a_textbook_trial_gives_its_published_numbers():
    weeks = np.array(TREATED + PLACEBO)
    found = vf.survival([0] * 21 + [1] * 21, np.abs(weeks), weeks > 0)
    assert found.statistic == pytest.approx(16.79, abs=0.01)
    assert found.n_permutations == 9999 and found.p_value < 5e-4
    assert found.hazard_ratios["median"].tolist() == [23, 8]
    ratio = found.hazard_ratios.loc[1, ["hazard_ratio", "lower", "upper"]]
    np.testing.assert_allclose(ratio, [4.817, 2.147, 10.81], rtol=1e-3)
    at_ten = found.curves.query("cluster == 0 and time == 10").iloc[0]
    np.testing.assert_allclose(
        at_ten[["survival", "lower", "upper"]], [0.7529, 0.5032, 0.8894], atol=1e-4
    )
    assert found.at_risk([0, 10, 30]).to_numpy().tolist() == [[21, 15, 4], [21, 8, 0]]


def test_a_large_cohort_agrees_with_scipy():
    table = cohort()
    found = vf.survival(table.cluster, table.time, table.event)
    groups = (
        stats.CensoredData.right_censored(x.time, ~x.event) for _, x in table.groupby("cluster")
    )
    assert found.p_value == pytest.approx(stats.logrank(*groups).pvalue)


def test_adjusting_removes_a_confounders_effect():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400)
    facts = pd.DataFrame({"age": rng.normal(60 + 10 * labels, 8), "sex": ["f", "m"] * 200})
    time = rng.exponential(np.exp(-(facts.age - 60) / 10))
    facts.loc[3, "age"] = np.nan
    with pytest.warns(vf.DataWarning, match="1 sample.s. lack a covariate"):
        found = vf.survival(labels, time, np.ones(400), facts)
    assert found.p_value < 1e-6 and found.adjusted_p_value > 0.05
    other = found.hazard_ratios.drop(found.reference).iloc[0]
    assert other.lower < 1 < other.upper


def test_series_are_matched_by_id_and_arrays_by_position():
    table = cohort()
    mixed, expected = table.sample(frac=1, random_state=0), vf.survival(*table.T.to_numpy()).p_value
    assert vf.survival(table.cluster, mixed.time, table.event[::-1]).p_value == expected
    with pytest.warns(vf.DataWarning, match="taken to be in the order of time"):
        assert vf.survival(mixed.cluster.to_numpy(), mixed.time, table.event).p_value == expected
    table = table.reset_index(drop=True)
    mixed = table.sample(frac=1, random_state=0)
    assert vf.survival(mixed.cluster.to_numpy(), mixed.time, mixed.event).p_value == expected
    assert vf.survival(table.cluster, mixed.time, mixed.event).p_value == expected
    assert vf.survival(mixed.cluster, table.time, table.event).p_value == expected


def test_samples_without_follow_up_are_left_out():
    table = cohort()
    time = table.time.astype(object).drop("p0").mask(lambda x: x.index == "p1", "[Not Available]")
    with pytest.warns(vf.DataWarning, match="2 of 300 samples lack"):
        found = vf.survival(table.cluster, time, table.event)
    assert found.p_value == vf.survival(*table[2:].T.to_numpy()).p_value


def test_what_cannot_be_estimated_is_nan():
    table = cohort()
    expected = vf.survival(*table[40:].T.to_numpy()).hazard_ratios.hazard_ratio[1]
    table.iloc[:40, 0], table.iloc[:40, 2] = 2, False
    with pytest.warns(vf.DataWarning, match="'2' have no hazard ratio"):
        found = vf.survival(table.cluster, table.time, table.event)
    np.testing.assert_allclose(found.hazard_ratios.hazard_ratio, [1, expected, np.nan], rtol=1e-4)
    with pytest.warns(vf.DataWarning, match="no hazard ratio"):
        found = vf.survival(table.cluster, table.time, table.event, table.cluster.astype(str))
    assert np.isnan(found.adjusted_p_value) and found.p_value < 0.001
    for labels, event in [(0 * table.cluster, table.event), (table.cluster, 0 * table.cluster)]:
        with pytest.warns(vf.DataWarning, match="not tested"):
            assert np.isnan(vf.survival(labels, table.time, event).p_value)


@pytest.mark.parametrize(
    "pair",
    [
        ("1:DECEASED", "0:LIVING"),
        ("1:Recurred/Progressed", "0:DiseaseFree"),
        ("1:DEAD WITH TUMOR", "0:ALIVE OR DEAD TUMOR FREE"),
        ("Dead", " alive"),
        ("TRUE", "FALSE"),
        (True, False),
        (1.0, 0.0),
        ("yes", "no"),
    ],
)
def test_the_usual_spellings_of_an_event(pair):
    np.testing.assert_array_equal(as_events(pd.Series([*pair, None])), [1, 0, np.nan])


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        ([1, 2], [1, 2], "unclear"),
        ([1, 2], ["good", "bad"], "unclear"),
        ([1, 2], ["1:LIVING", "0:DECEASED"], "unclear"),
        ([1, 2], pd.Series([0, 1], name="censor"), "unclear"),
        ([1, -2], [1, 0], "negative"),
        (["2020-01-01", "2021-01-01"], [1, 0], "as a number"),
        ([1, 2, 3], [1, 0, 1], "3 rows"),
        ("days", "dead", "a value for each sample"),
        ([np.nan, 1], [1, None], "No sample"),
    ],
)
def test_bad_input_is_refused(time, event, message):
    with pytest.raises(vf.InputError, match=message):
        vf.survival([0, 1], time, event)


@pytest.mark.parametrize(
    "name",
    ["CNSR", "OS_CNSR", "PFSCNSR", "censored", "isCensored", "alive_flag", "status (1=alive)"],
)
@pytest.mark.parametrize("pair", [(0, 1), (False, True), ("no", "yes")])
def test_a_column_that_marks_censoring_is_read_the_other_way_round(name, pair):
    table = cohort()
    censored = table.event.map({True: pair[0], False: pair[1]}).rename(name)
    with pytest.warns(vf.DataWarning, match="marks censored times"):
        found = vf.survival(table.cluster, table.time, censored)
    expected = vf.survival(table.cluster, table.time, table.event)
    pd.testing.assert_frame_equal(found.hazard_ratios, expected.hazard_ratios)


def test_every_reason_for_censoring_in_cnsr_counts_as_censored():
    with pytest.warns(vf.DataWarning, match="marks censored times"):
        assert as_events(pd.Series([0, 1, 2, 3], name="CNSR")).tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    "name", ["cens", "censorship", "OS Censor", "not_censored", "dead_or_alive", "disease_free"]
)
def test_a_header_that_may_mean_either_is_refused_until_the_event_is_named(name):
    column = pd.Series([0, 1], name=name)
    with pytest.raises(vf.InputError, match="unclear"):
        as_events(column)
    assert as_events(column, "0").tolist() == [1, 0]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Event (1=death, 0=censored)", [1, 0]),
        ("status (alive=0, dead=1)", [1, 0]),
        ("progression_free_status", [1, 0]),
        ("alive", ["Dead", "Alive"]),
    ],
)
def test_a_legend_or_words_outrank_the_name_of_a_column(name, values):
    assert as_events(pd.Series(values, name=name)).tolist() == [1, 0]


def test_times_of_the_dead_alone_are_refused():
    table = cohort()
    with pytest.raises(vf.InputError, match="last contact"):
        vf.survival(table.cluster, table.time.where(table.event), table.event)


def test_follow_up_is_known_by_its_headers():
    def found(*names):
        return follow_up_columns(pd.DataFrame({name: np.arange(20.0) for name in names}))

    times = "OS_days OS.time PFS_MONTHS Survival days_to_last_followup TTD futime survivalTime"
    assert found(*times.split()) == times.split()
    assert found("age", "time", "pseudotime", "dose", "days_to_birth", "year_of_diagnosis") == []
    table = pd.DataFrame({"time": np.arange(20.0), "status": [1, 2] * 10, "sex": [1, 2] * 10})
    assert follow_up_columns(table) == ["time", "status"]


@pytest.mark.parametrize("n_clusters", [2, 7])
def test_the_log_rank_test_is_that_of_statsmodels_in_every_permutation(rng, n_clusters):
    from statsmodels.duration.survfunc import survdiff

    times, groups = np.sort(rng.integers(1, 15, 50)), rng.permutation(np.arange(50) % n_clusters)
    events = (rng.random(50) < 0.6) | (times == times[0])
    groupings = np.array([groups, *(rng.permutation(groups) for _ in range(5))])
    slow = [survdiff(times, events, x)[0] for x in groupings]
    np.testing.assert_allclose(_log_rank_statistics(times, events, groupings)[0], slow)
    assert vf.survival(groups, times, events).statistic == pytest.approx(slow[0])
