"""Survival by cluster: Kaplan–Meier curves, the log-rank test and Cox's hazard ratios."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, optimize, stats

from viewfuse.base.results import has_names, with_name_column
from viewfuse.errors import InputError, examples, warn
from viewfuse.preprocessing.covariates.encoding import describe, encode
from viewfuse.study.labelling import has_cluster
from viewfuse.study.survival_input import as_events, as_times, matched

# With fewer samples, or fewer expected events in a cluster, the chi-squared approximation gives p
# values that are too small.
_SMALL_COHORT = 100
_FEW_EVENTS = 10
_MAX_PERMUTATIONS = 9999
_PERMUTATIONS_AT_ONCE = 99
# Permutations stop once so many have reached the statistic (Besag and Clifford, 1991).
_HITS_TO_STOP = 200
# Samples times clusters, beyond which permutations would take minutes.
_MAX_PERMUTED = 20_000
# Cox's model loops over the distinct times, so more are rounded up to this many quantiles.
_MAX_TIMES = 2000
# A log hazard ratio with a larger standard error is on its way to infinity.
_MAX_ERROR = 20.0
_Z_95 = stats.norm.ppf(0.975)


@dataclass(frozen=True, eq=False)
class Survival:
    """What `viewfuse.survival` found.

    Attributes
    ----------
    p_value, statistic : float
        The log-rank test of equal survival in all clusters. NaN if there is nothing to compare.
    n_permutations : int
        The number behind `p_value`, or 0 if that comes from the chi-squared distribution.
    adjusted_p_value : float
        The likelihood-ratio test of the clusters in Cox's model, given the `covariates`.
    hazard_ratios : DataFrame
        A row per cluster: `n_samples`, `n_events`, `median` survival, and the `hazard_ratio` to
        the `reference`, with its 95% interval from `lower` to `upper` and its `p_value`. A ratio
        that cannot be estimated, as for a cluster without events, is NaN. A model with names adds
        the column `name`, here and in `curves`.
    reference : label
        The cluster that the hazard ratios compare with.
    curves : DataFrame
        A row per cluster and time: `cluster`, `time`, `at_risk`, `events`, `censored`, and
        `survival` with its 95% interval from `lower` to `upper`.
    time : str
        The name of the column of times.
    covariates : list of str
    given : dict
        The `time`, `event` and `covariates` of the call, with which to test other labels.
    """

    p_value: float
    statistic: float
    n_permutations: int
    adjusted_p_value: float
    hazard_ratios: pd.DataFrame = field(repr=False)
    reference: Any
    curves: pd.DataFrame = field(repr=False)
    time: str
    covariates: list[str]
    given: dict[str, Any] = field(default_factory=dict, repr=False)

    def at_risk(self, times: Any) -> pd.DataFrame:
        """Clusters by `times`: the samples that were still followed and had had no event."""
        rows = {
            cluster: np.append(curve["at_risk"], 0)[np.searchsorted(curve["time"], times)]
            for cluster, curve in self.curves.groupby("cluster")
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=times).rename_axis("cluster")


def survival(
    labels: Any, time: Any, event: Any, covariates: Any = None, *, reference: Any = None
) -> Survival:
    """Compare the survival of clusters.

    Series and frames are matched by sample ID if both sides have IDs, and else by position.
    Samples without a label, a time or an event are left out, with a warning.

    Parameters
    ----------
    labels : array-like, Series or a fitted viewfuse estimator
        An estimator stands for its labels with their sample IDs. Among clusters that are numbered
        from 0, the label -1 means that a sample is in none.
    time : array-like or Series
        The time to the event, or to the last contact.
    event : array-like or Series
        Whether the event happened: 1 and 0, True and False, Dead and Alive, 1:DECEASED and
        0:LIVING, and the like. A Series named CNSR, censored or alive is read the other way round.
        Any unclear coding, such as 1 and 2, is an error.
    covariates : DataFrame, optional
        What the hazard ratios are adjusted for. Text columns are categories.
    reference : label, optional
        The cluster to compare with; by default the largest that has events. In a validation, give
        the study's, so that the hazard ratios of both can be compared.

    Returns
    -------
    Survival

    Examples
    --------
    >>> found = survival([0, 0, 0, 1, 1, 1], [2, 5, 9, 1, 3, 4], [1, 1, 0, 1, 1, 1])
    >>> found.hazard_ratios["median"].tolist()
    [5.0, 3.0]
    """
    given = {"time": time, "event": event}
    given |= {} if covariates is None else {"covariates": covariates}
    names = labels.cluster_names_ if has_names(labels) else None
    labels, (time, event, *rest) = matched(labels, **given)
    times, events = as_times(time.iloc[:, 0]), as_events(event.iloc[:, 0])
    known = has_follow_up(times, events) & has_cluster(labels)
    if not known.any():
        raise InputError("No sample with follow-up has a label. Check the labels and their IDs.")
    if not known.all():
        warn(
            f"{np.sum(~known):,} of {len(known):,} samples lack a time, an event or a label "
            f"({examples(labels.index[~known])}), and are left out of the survival analysis."
        )
    groups, clusters = pd.factorize(labels[known].to_numpy(), sort=True)
    times, events = times[known], events[known]
    facts = rest[0][known].rename(columns=str) if rest else pd.DataFrame(index=range(len(times)))

    curves = [_kaplan_meier(times[groups == g], events[groups == g]) for g in range(len(clusters))]
    table = pd.DataFrame(
        {
            "n_samples": np.bincount(groups),
            "n_events": np.bincount(groups, events).astype(int),
            "median": [curve["time"][curve["survival"] <= 0.5 + 1e-9].min() for curve in curves],
        },
        pd.Index(clusters, name="cluster"),
    )
    base = _reference_row(table, reference)
    statistic, p_value, n_permutations = _log_rank(times, events, groups)
    ratios, adjusted = _cox(times, events, groups, base, facts)
    table[["hazard_ratio", "lower", "upper", "p_value"]] = ratios
    if np.isnan(p_value):
        warn(
            "Survival was not tested: that takes events, and two clusters that are at risk of them."
        )
    elif len(unknown := table.index[table["hazard_ratio"].isna()]):
        warn(
            f"Cluster(s) {examples(unknown, 10)} have no hazard ratio: they have no events, their "
            "events do not overlap the others' in time, or a covariate stands in for them. The "
            "curves and the log-rank test hold all the same."
        )
    joined = pd.concat(curves, keys=clusters, names=["cluster", None]).reset_index("cluster")
    if names is not None:
        table = with_name_column(table.reset_index(), names).set_index("cluster")
        joined = with_name_column(joined, names)
    return Survival(
        p_value,
        statistic,
        n_permutations,
        adjusted,
        table,
        table.index.tolist()[base],
        joined.reset_index(drop=True),
        str(time.columns[0]),
        list(facts.columns),
        given,
    )


def log_rank_text(p_value: float, n_permutations: int) -> str:
    """The p value in words. If no permutation reached the statistic, it is only a bound."""
    is_bound = n_permutations and p_value <= 1 / (n_permutations + 1)
    return (
        f"log-rank p {'<' if is_bound else '='} {p_value:.2g}" if p_value else "log-rank p < 1e-300"
    )


def has_follow_up(times: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Which samples have both a time and an event. It is an error if none does."""
    known = ~np.isnan(times + events)
    if not known.any():
        raise InputError(
            "No sample has both a follow-up time and an event. Check the columns and their IDs."
        )
    # As in the tables of TCGA, where days_to_death is empty for all who are alive.
    if (events == 0).any() and (events[known] == 1).all() and np.sum(events == 0) >= 5:
        raise InputError(
            f"None of the {np.sum(events == 0):,} censored samples has a follow-up time, so only "
            "those with an event would count. Fill in the time of their last contact."
        )
    return known


def _reference_row(table: pd.DataFrame, reference: Any) -> int:
    """The row of the `reference`, or of the largest cluster that has events."""
    has_events = table["n_events"] > 0
    if reference in table.index[has_events].tolist():
        return table.index.tolist().index(reference)
    row = int(np.argmax(table["n_samples"] * has_events))
    if reference is not None and has_events.any():
        warn(
            f"The reference, cluster {reference}, has no events in these samples, so the hazard "
            f"ratios compare with cluster {table.index[row]} instead."
        )
    return row


def _kaplan_meier(times: np.ndarray, events: np.ndarray) -> pd.DataFrame:
    """The estimate at every time of an event or of censoring, with Greenwood's log-log interval."""
    from statsmodels.duration.survfunc import SurvfuncRight

    distinct, at, counts = np.unique(times, return_inverse=True, return_counts=True)
    n_events = np.bincount(at, events).astype(int)
    with np.errstate(all="ignore"):
        fit = SurvfuncRight(times, events)
        step = np.searchsorted(fit.surv_times, distinct, side="right")
        share, error = np.append(1.0, fit.surv_prob)[step], np.append(0.0, fit.surv_prob_se)[step]
        share = np.where(share < 1e-12, 0, share)
        power = np.exp(_Z_95 * error / (share * -np.log(share)))
        lower, upper = (np.where(share > 0, share**x, np.nan) for x in (power, 1 / power))
    return pd.DataFrame(
        {
            "time": distinct,
            "at_risk": counts[::-1].cumsum()[::-1],
            "events": n_events,
            "censored": counts - n_events,
            "survival": share,
            "lower": lower,
            "upper": upper,
        }
    )


def _log_rank(
    times: np.ndarray, events: np.ndarray, groups: np.ndarray
) -> tuple[float, float, int]:
    """The statistic, its p value, and the number of permutations behind that."""
    # Sorted, so that the order of the rows does not matter. Samples that left before the first
    # event say nothing, and a cluster of only those would make the variance singular.
    first = times[events > 0].min(initial=np.inf)
    rows = np.lexsort((groups, events, times))[np.sum(times < first) :]
    times, events, groups = times[rows], events[rows], np.unique(groups[rows], False, True)[1]
    n_groups = groups.max(initial=0) + 1
    if n_groups < 2 or (events * (times == first)).all():
        return np.nan, np.nan, 0
    statistics, expected = _log_rank_statistics(times, events, groups[None])
    statistic = float(statistics[0])
    is_small = len(times) < _SMALL_COHORT or expected.min() < _FEW_EVENTS
    if not is_small or len(times) * n_groups > _MAX_PERMUTED:
        if is_small:
            warn("Some cluster has very few events, so the log-rank p value may be too small.")
        return statistic, float(stats.chi2.sf(statistic, n_groups - 1)), 0
    # The statistic is divided by its variance in every permutation, which keeps the test valid
    # when follow-up differs between the clusters (Neuhaus, 1993).
    rng, is_hit = np.random.default_rng(0), np.empty(0, bool)
    while is_hit.sum() < _HITS_TO_STOP and len(is_hit) < _MAX_PERMUTATIONS:
        shuffled = np.array([rng.permutation(groups) for _ in range(_PERMUTATIONS_AT_ONCE)])
        null = _log_rank_statistics(times, events, shuffled)[0]
        is_hit = np.append(is_hit, null >= statistic - 1e-9)
    is_hit = is_hit[: np.searchsorted(is_hit.cumsum(), _HITS_TO_STOP) + 1]
    return statistic, float((is_hit.sum() + 1) / (len(is_hit) + 1)), len(is_hit)


def _log_rank_statistics(
    times: np.ndarray, events: np.ndarray, groupings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `groupings`, the statistic and each group's expected number of events.

    No time precedes the first event. statsmodels' `survdiff` takes one grouping at a time, which
    costs seconds for the permutations of each level.
    """
    event_times, n_events = np.unique(times[events > 0], return_counts=True)
    last = np.searchsorted(event_times, times, side="right") - 1
    shape = len(groupings), len(event_times), groupings.max() + 1
    cells = np.ravel_multi_index((np.arange(shape[0])[:, None], last, groupings), shape)
    leaving = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
    at_risk = leaving[:, ::-1].cumsum(axis=1)[:, ::-1]
    totals = at_risk[0].sum(axis=1)
    shares = at_risk / totals[:, None]
    expected = n_events @ shares
    observed = np.array([np.bincount(x, events) for x in groupings])
    # The hypergeometric covariance. One group is left out, as the others determine it.
    weights, shares = n_events * (totals - n_events) / np.maximum(totals - 1, 1), shares[:, :, 1:]
    covariance = (weights @ shares)[:, None] * np.eye(shape[2] - 1)
    covariance -= shares.transpose(0, 2, 1) @ (weights[:, None] * shares)
    excess = (observed - expected)[:, 1:, None]
    return np.sum(excess * np.linalg.solve(covariance, excess), axis=(1, 2)), expected


def _cox(
    times: np.ndarray, events: np.ndarray, groups: np.ndarray, reference: int, facts: pd.DataFrame
) -> tuple[np.ndarray, float]:
    """For each group the ratio, its interval and its p value; and the test of all groups."""
    found = np.full((groups.max() + 1, 4), np.nan)
    found[reference, 0] = 1
    kept = facts.replace([np.inf, -np.inf], np.nan).notna().all(axis=1).to_numpy()
    if not kept.all():
        warn(
            f"{np.sum(~kept):,} sample(s) lack a covariate, and are left out of the hazard ratios."
        )
    times, events, groups = times[kept], events[kept], groups[kept]
    if not events[groups == reference].any() or (groups == reference).all():
        return found, np.nan
    if len(np.unique(times)) > _MAX_TIMES:
        times = np.searchsorted(np.quantile(times, np.linspace(0, 1, _MAX_TIMES)), times)
    others = np.setdiff1d(groups, reference)
    base = _design(facts[kept])
    design = np.column_stack([base, groups[:, None] == others])
    # A column that the earlier ones determine has no effect of its own.
    pivots = np.abs(linalg.qr(design - design.mean(axis=0), mode="raw")[1].diagonal())
    own = np.flatnonzero(pivots > 1e-8)
    is_group = own >= base.shape[1]
    if is_group.sum() < len(others):
        return found, np.nan
    logs, errors, likelihood = _fit_cox(times, events, design[:, own])
    logs, errors = logs[is_group], np.where(errors < _MAX_ERROR, errors, np.nan)[is_group]
    bounds = np.exp(logs[:, None] + errors[:, None] * [0, -_Z_95, _Z_95])
    found[others] = np.column_stack([bounds, 2 * stats.norm.sf(np.abs(logs / errors))])
    gain = likelihood - _fit_cox(times, events, design[:, own[~is_group]])[2]
    return found, float(stats.chi2.sf(2 * gain, len(others)))


def _design(facts: pd.DataFrame) -> np.ndarray:
    """Standardised numbers, and a 0/1 column for each category but the first."""
    described = describe(facts)
    columns = [
        x[:, None] if c.levels is None else x[:, None] == np.arange(1, len(c.levels))
        for c, x in zip(described, encode(facts, described).T, strict=True)
    ]
    return np.column_stack([np.empty((len(facts), 0)), *columns])


def _fit_cox(
    times: np.ndarray, events: np.ndarray, design: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The coefficients, their standard errors, and the partial log-likelihood."""
    from statsmodels.duration.hazard_regression import PHReg

    width = design.shape[1]
    model = PHReg(times, design if width else np.zeros((len(times), 1)), events, ties="efron")
    if not width:
        return np.empty(0), np.empty(0), model.loglike(np.zeros(1))
    # Newton's plain steps overshoot where a group has no events, and a trust region does not.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        best = optimize.minimize(
            lambda x: -model.loglike(x),
            np.zeros(width),
            method="trust-exact",
            jac=lambda x: -model.score(x),
            hess=lambda x: -model.hessian(x),
            options={"gtol": 1e-6, "max_trust_radius": 5},
        )
    variances = np.linalg.inv(best.hess + 1e-9 * np.eye(width)).diagonal()
    return best.x, np.sqrt(np.abs(variances)), -best.fun
