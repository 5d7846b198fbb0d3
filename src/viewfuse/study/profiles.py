"""Each cluster in the data's own units, beside the whole."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from viewfuse.base.results import clustered_samples, fitted_views, in_cluster
from viewfuse.base.settings import check_number
from viewfuse.blocks.stored import is_sparse
from viewfuse.core.sampling import random_rows
from viewfuse.preprocessing.contrasts import contrast
from viewfuse.preprocessing.covariates.encoding import value_name
from viewfuse.study.labelling import as_model, as_table, is_given, with_given_labels, with_names
from viewfuse.study.markers import compared_views
from viewfuse.study.relations import MAX_SHOWN_VALUES, Relation, relations
from viewfuse.study.sentences import sentences
from viewfuse.study.words import has_features, with_words
from viewfuse.tables.text import cells_of, is_category, n_terms
from viewfuse.views import View, Views
from viewfuse.views.facts import in_sample_order, indexed_by_ids
from viewfuse.views.kinds import dense

MAX_FEATURES = 200
METADATA = "metadata"
COLUMNS = (
    *("cluster", "view", "feature", "kind", "median", "q1", "q3", "mean", "share"),
    *("median_all", "q1_all", "q3_all", "mean_all", "share_all"),
    *("effect", "p_value", "n_samples", "n_all", "summary", "typical_samples"),
)
# Larger data is described from a random part, within these bounds.
_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 50_000, 5000, 20_000_000
# A row of a wide sparse view is taken to hold this many values.
_SPARSE_WIDTH = 2000
# Each cluster has this many rows in that part, so that a rare one is still described.
_ROWS_PER_CLUSTER = 200
_WORDS_PER_CLUSTER = 10
_MAX_FACTS = 50
_N_TYPICAL, _N_RANKED = 3, 50
# A sample's oddness is its mean squared distance in ranks from its cluster's profile. In an
# embedding, the sample that is farthest from its cluster's mean gets this much.
_MAX_EMBEDDING_ODDNESS = 0.1
# An unknown value counts as one that is half the range away.
_UNKNOWN_ODDNESS = 0.25


class Profiles(NamedTuple):
    """The `table` of `profiles`, and each cluster's sentence and most typical sample IDs.

    Beside `COLUMNS`, the table has each feature's `place` in it, the `header` of its column, its
    category or word as `value`, whether it `is_fact`, and `z`, which is its effect in standard
    errors. `centrality` is 1 less the ratio of the cluster's distance from the median rank to that
    of the rest. `ranked` has each cluster's most typical rows, among the samples in a cluster.
    """

    table: pd.DataFrame
    sentences: list[str]
    typical: list[list[str]]
    note: str
    ranked: list[np.ndarray]


# A feature's name, its kind, the header of its column, and its category or word.
_Feature = tuple[str, str, str, str]


class _Part(NamedTuple):
    """Some `features` of one view, and their `values` in the described rows. NaN is unknown."""

    features: pd.DataFrame
    values: np.ndarray


def profiles(
    model: Any, data: Any, *, metadata: Any = None, max_features: int = MAX_FEATURES
) -> pd.DataFrame:
    """Describe each cluster in the data's own units, beside the whole.

    Nothing is scaled or adjusted. Missing values are left out, and so are those that a fit takes
    for missing. Above 50,000 samples, or fewer if they are wide, a random part is described.

    Parameters
    ----------
    model : a fitted viewfuse estimator, or any labels as in `markers`
    data : what the model was fitted on, or what the labels belong to
    metadata : DataFrame, optional
        Further facts, matched by sample ID; by default ``data.metadata``. They form the view
        "metadata", with the categories that a table has set aside.
    max_features : int, default=200
        A wider view keeps the features that set its clusters apart most.

    Returns
    -------
    DataFrame
        A row for each `cluster`, `view` and `feature`, and `name` if the model has names. Columns
        that end in `_all` describe the whole. ``attrs["note"]`` says what was left out.

        - `kind`: "amount", "category" (as in "payment=invoice") or "word" ("review: late"),
          which may be a phrase. Embedded texts are described by words too. Pictures get no rows.
        - `median`, `q1`, `q3`, `mean`: of an amount. Half of the samples lie from `q1` to `q3`.
        - `share`: of the samples with that category or word, or with an amount above 0. NaN for
          signed amounts.
        - `effect`: Cliff's delta against the other samples, from -1 (always lower) to 1 (always
          higher). For a category or a word it is the difference of the shares.
        - `p_value`: for metadata, the test that the column is alike in all clusters (G test or
          Kruskal-Wallis), multiplied by the number of columns tested. For tissue domains, the
          samples of a patch count as one.
        - `n_samples`, `n_all`: how many values the row rests on.
        - `summary`: the cluster in one sentence, the same in all its rows.
        - `typical_samples`: the IDs of the three samples that are nearest to its profile.

    Examples
    --------
    >>> table = pd.DataFrame({"income": [20, 25, 30, 70, 80, 90]})
    >>> profiles(["a", "a", "a", "b", "b", "b"], table)[["cluster", "median", "median_all"]]
      cluster  median  median_all
    0       a    25.0        50.0
    1       b    80.0        50.0
    """
    check_number("max_features", max_features, low=1, integer=True)
    model, data = as_model(model, data)
    views = fitted_views(model, data)
    if metadata is not None:
        metadata = indexed_by_ids(as_table("covariates", metadata), model.sample_ids_)
    facts = views.metadata if metadata is None else metadata
    if is_given(model) and facts is not None:
        facts = _without_labels(in_sample_order(facts, model.sample_ids_), model.labels)
    return with_given_labels(profile_table(model, views, facts, max_features), model)


def _without_labels(facts: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """The column that the labels were taken from would only describe itself."""
    rows = slice(None, None, 1 + len(labels) // _MIN_ROWS)
    texts = list(map(str, labels.iloc[rows]))
    return facts.loc[:, [list(map(str, x.iloc[rows])) != texts for _, x in facts.items()]]


def profile_table(
    model: Any, data: Views, metadata: pd.DataFrame | None, max_features: int = MAX_FEATURES
) -> pd.DataFrame:
    """The table of `profiles`, with the clusters as numbers."""
    found = describe_clusters(model, data, metadata, max_features)
    clusters = found.table["cluster"].to_numpy(int)
    table = found.table.assign(
        summary=np.array(found.sentences, dtype=object)[clusters],
        typical_samples=np.array([", ".join(ids) for ids in found.typical], dtype=object)[clusters],
    )
    table = with_names(table[list(COLUMNS)], model)
    table.attrs["note"] = found.note
    return table


def describe_clusters(
    model: Any,
    data: Views,
    metadata: pd.DataFrame | None,
    max_features: int = MAX_FEATURES,
    max_rows: int | None = None,
) -> Profiles:
    """All that is said of the clusters, in a table and in words."""
    if metadata is not None:
        metadata = in_sample_order(metadata, model.sample_ids_)[in_cluster(model)]
    model, data = clustered_samples(model, data)
    rows, is_even = _described_rows(model.labels_, data, max_rows or _MAX_ROWS)
    labels, n_clusters = model.labels_[rows], int(model.labels_.max()) + 1
    some = with_words(data.take(rows, load=True))
    views = compared_views(model, some)
    parts = [_view_part(view, model, labels, max_features) for view in views]
    cut = [v.name for v, x in zip(views, parts, strict=True) if len(x.features) < v.n_features]
    parts += _fact_parts(relations(model, _facts(data, metadata))[:_MAX_FACTS], rows)

    embedded = {view.name: view for view in some.views if view.kind == "embedding"}
    tables, oddness = [], sum((_oddness(x, labels) for x in embedded.values()), np.zeros(len(rows)))
    for at, part in enumerate(parts):
        table, distances = _measured(part, labels, n_clusters, is_even)
        tables.append(table)
        oddness += distances * (at < len(views) and views[at].name not in embedded)
    table = (
        pd.concat(tables) if tables else _measured(_no_part(rows), labels, n_clusters, is_even)[0]
    )
    table = table.sort_values("cluster", kind="stable", ignore_index=True)
    said = sentences(table, np.bincount(labels), sum(view.n_features for view in views))
    table = table[table["kind"] != "end"].reset_index(drop=True)
    table["place"] = table.groupby("cluster").cumcount()
    order = np.argsort(oddness, kind="stable")[: None if views or embedded else 0]
    ranked = [rows[order[labels[order] == cluster][:_N_RANKED]] for cluster in range(n_clusters)]
    typical = [[str(x) for x in model.sample_ids_[own[:_N_TYPICAL]]] for own in ranked]
    notes = [
        len(rows) < len(data)
        and f"The profiles rest on {len(rows):,} of the {len(data):,} samples, taken at random.",
        cut and f"Of {', '.join(cut)}, only the most telling features or words are described.",
        is_given(model)
        and table["is_fact"].any()
        and "A p value holds only if its column had no part in making the labels.",
    ]
    return Profiles(table, said, typical, " ".join(note for note in notes if note), ranked)


def _oddness(view: View, labels: np.ndarray) -> np.ndarray:
    """By the rank of each sample's distance from its cluster's mean in an embedding."""
    points, distances = np.asarray(view.values), np.full(len(labels), np.nan)
    for cluster in np.unique(labels[view.observed]):
        own = view.observed & (labels == cluster)
        distances[own] = np.linalg.norm(points[own] - points[own].mean(axis=0), axis=1)
    ranks = pd.Series(distances).groupby(labels).rank(pct=True).to_numpy()
    return np.nan_to_num(_MAX_EMBEDDING_ODDNESS * ranks, nan=_UNKNOWN_ODDNESS)


def _described_rows(
    labels: np.ndarray, data: Views, max_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to read, and which of them are an even sample of the whole."""
    width = sum(
        min(view.n_features, _SPARSE_WIDTH) if is_sparse(view.values) else view.n_features
        for view in data.views
    )
    limit = int(np.clip(_MAX_CELLS // width, _MIN_ROWS, max_rows))
    rng, n_clusters = np.random.default_rng(0), int(labels.max()) + 1
    even = rng.choice(len(labels), min(limit, len(labels)), replace=False)
    each = max(min(_ROWS_PER_CLUSTER, limit // n_clusters), 1)
    sizes = np.bincount(labels[even], minlength=n_clusters)
    rare = np.flatnonzero((sizes < each)[labels])
    n_more = each * int(np.sum(sizes < each))
    more = random_rows(len(rare), n_more, rng, groups=labels[rare], per_group=each)
    rows = np.union1d(even, rare[more])
    return rows, np.isin(rows, even)


def _features(view: str, rows: Sequence[_Feature]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=["feature", "kind", "header", "value"], dtype=object)
    return table.assign(view=view, p_value=np.nan, is_fact=False)


def _no_part(rows: np.ndarray) -> _Part:
    return _Part(_features("", []), np.empty((len(rows), 0)))


def _view_part(view: View, model: Any, labels: np.ndarray, max_features: int) -> _Part:
    """The view's amounts, and 0 or 1 for each of its categories and words."""
    n_numbers = view.n_features - n_terms(view.encoding)
    terms = [
        (name, "word" if how.is_prose else "category", how.header, term)
        for how in view.encoding
        for name, term in zip(how.feature_names, how.terms, strict=False)
    ]
    is_word = np.array([False] * n_numbers + [term[1] == "word" for term in terms])
    columns = np.arange(view.n_features)
    if is_word.any() or view.n_features > max_features:
        none = np.empty((len(labels), 0))
        scores = contrast(view, model.preprocessor_, labels, [], none).effects.scores
        words = _most_telling(scores, columns[is_word], max_features, _WORDS_PER_CLUSTER)
        others = _most_telling(scores, columns[~is_word], max_features, max_features)
        columns = np.union1d(words, others)
    values: Any = view.values[:, columns]
    values = dense(values).astype(float, copy=False)
    values[:, is_word[columns]] = values[:, is_word[columns]] > 0
    values[~view.observed] = np.nan

    scales: dict[str, Any] = {x.header: x for x in view.encoding if x.ranks is not None}
    codes = _code_columns(view, model)
    found: list[tuple[_Feature, np.ndarray]] = []
    for column, own in zip(columns, values.T, strict=True):
        if column >= n_numbers:
            scale = scales.get((term := terms[column - n_numbers])[2])
            found += [(term, own)] if scale is None else _scale_steps(scale, own)
            continue
        name = str(column if view.feature_names is None else view.feature_names[column])
        header = f"column {name} of {view.name}" if view.feature_names is None else name
        if column in codes and len(steps := np.unique(own[~np.isnan(own)])) <= MAX_SHOWN_VALUES:
            texts = [f"{step:.15g}" for step in steps]
            found += [
                ((f"{name}={text}", "category", header, text), _among(own, step))
                for step, text in zip(steps, texts, strict=True)
            ]
        else:
            found.append(((name, "amount", header, ""), own))
    cells = np.reshape([x for _, x in found], (-1, len(labels))).T
    return _Part(_features(view.name, [feature for feature, _ in found]), cells)


def _code_columns(view: View, model: Any) -> set[int]:
    """The numbers that a fit took for categories, such as postcodes, or a sex of 1 or 2."""
    preprocessor = model.preprocessor_
    scaler = dict(zip(preprocessor.used_names, preprocessor.scalers, strict=False)).get(view.name)
    if scaler is None or scaler.recipe != "table" or is_sparse(view.values):
        return set()
    kinds = scaler.columns.kinds[: view.n_features - n_terms(view.encoding)]
    values: Any = view.values
    # A flag of 0 or 1 has its share as an amount.
    flags = [at for at in np.flatnonzero(kinds == "flag") if 0 not in values[:, at]]
    return set(map(int, [*np.flatnonzero(kinds == "code"), *flags]))


def _scale_steps(scale: Any, ranks: np.ndarray) -> list[tuple[_Feature, np.ndarray]]:
    """A rank is no unit of the file, so a scale is described by the shares of its steps.

    The two steps at either `end` are also counted together, for the sentences alone.
    """
    steps, first = np.unique(scale.ranks, return_index=True)
    terms = scale.terms[first]
    named = [("category", term, step) for term, step in zip(terms, steps, strict=True)]
    for end in (slice(None, 2), slice(-2, None)) if len(steps) > 3 else ():
        named.append(("end", "” or “".join(terms[end]), steps[end]))
    return [
        ((f"{scale.header}={text}", kind, scale.header, text), _among(ranks, some))
        for kind, text, some in named
    ]


def _among(values: np.ndarray, some: Any) -> np.ndarray:
    return np.where(np.isnan(values), np.nan, np.isin(values, some))


def _most_telling(scores: np.ndarray, columns: np.ndarray, most: int, each: int) -> np.ndarray:
    """At most `most` columns, and `each` for a cluster. The clusters choose in turns."""
    turns = np.argsort(np.argsort(-np.nan_to_num(scores[:, columns]), axis=1), axis=1).min(axis=0)
    best = np.argsort(turns, kind="stable")[:most]
    return columns[best[turns[best] < each]]


def _facts(data: Views, metadata: pd.DataFrame | None) -> pd.DataFrame:
    """The metadata that are no features, and the categories that the views have set aside."""
    facts = {} if metadata is None else {str(h): x.array for h, x in metadata.items()}
    for view in data.views:
        for header, column in () if view.text is None else view.text.items():
            if header not in facts and column.nunique() <= MAX_SHOWN_VALUES and is_category(column):
                cells = cells_of(column)
                facts[str(header)] = np.where(cells == "", np.array(None), cells)
    for view in data.views:
        names = () if view.feature_names is None or not has_features(view) else view.feature_names
        for name in facts.keys() & {*names, *(how.header for how in view.encoding)}:
            del facts[name]
    return pd.DataFrame(facts, index=data.sample_ids)


def _fact_parts(related: Sequence[Relation], rows: np.ndarray) -> Iterator[_Part]:
    for relation in related:
        name, column = relation.name, relation.values.iloc[rows]
        n_values = column.nunique()
        is_amount = relation.is_number or (column.dtype.kind == "f" and n_values > MAX_SHOWN_VALUES)
        # The median of censored times would mislead, and IDs have no shares.
        if relation.is_follow_up or not n_values or not (is_amount or is_category(column)):
            continue
        if is_amount:
            features, values = [(name, "amount", name, "")], column.to_numpy(float)[:, None]
        else:
            codes, found = pd.factorize(column, sort=True)
            common = np.sort(np.argsort(-np.bincount(codes[codes >= 0]))[:MAX_SHOWN_VALUES])
            texts = [value_name(found[code]) for code in common]
            features = [(f"{name}={text}", "category", name, text) for text in texts]
            values = np.where(codes[:, None] < 0, np.nan, codes[:, None] == common)
        table = _features(METADATA, features).assign(p_value=relation.p_value, is_fact=True)
        yield _Part(table, values)


@np.errstate(divide="ignore", invalid="ignore")
def _measured(
    part: _Part, labels: np.ndarray, n_clusters: int, is_even: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """The part's rows of the table, and how far each sample is from its cluster's profile."""
    values, kinds = part.values, part.features["kind"].to_numpy()
    n_known = np.sum(~np.isnan(values), axis=0)
    # Ranks from -0.5 to 0.5, which make all units and all kinds of feature comparable.
    ranks = (pd.DataFrame(values).rank().to_numpy() - 0.5) / n_known - 0.5
    variance = np.nansum(ranks**2, axis=0) / n_known
    away = np.abs(ranks)
    total = np.nansum(away, axis=0)
    spread = variance - (total / n_known) ** 2
    is_signed = np.sum(values < 0, axis=0) > 0
    whole = _statistics(values[is_even], kinds == "amount", is_signed)
    found, distances = [], np.zeros(len(labels))
    for cluster in range(n_clusters):
        own = np.flatnonzero(labels == cluster)
        row = _statistics(values[own], kinds == "amount", is_signed)
        center = np.nansum(ranks[own], axis=0) / row["n"]
        rest = 1 - row["n"] / n_known
        row["effect"] = np.where(rest > 0, 2 * center / rest, np.nan)
        row["z"] = np.where(rest > 0, center / np.sqrt(variance * rest / row["n"]), np.nan)
        inside = np.nansum(away[own], axis=0)
        outside = (total - inside) / (n_known - row["n"])
        row["centrality"] = 1 - inside / row["n"] / outside
        row["centrality_z"] = (outside - inside / row["n"]) * np.sqrt(rest * row["n"] / spread)
        found.append(row)
        # Most texts lack most words, so a typical one is one that has its cluster's words.
        apart = np.where(kinds == "word", -center * ranks[own], (ranks[own] - center) ** 2)
        distances[own] = np.nan_to_num(apart, nan=_UNKNOWN_ODDNESS).sum(axis=1) / max(len(kinds), 1)
    columns = {name: np.concatenate([row[name] for row in found]) for name in found[0]}
    columns |= {f"{name}_all": np.tile(x, n_clusters) for name, x in whole.items()}
    table = part.features.iloc[np.tile(np.arange(len(kinds)), n_clusters)]
    table = table.assign(cluster=np.repeat(np.arange(n_clusters), len(kinds)), **columns)
    return table.rename(columns={"n": "n_samples"}), distances


def _statistics(
    values: np.ndarray, is_amount: np.ndarray, is_signed: np.ndarray
) -> dict[str, np.ndarray]:
    """For each column. The quartiles are NumPy's, for which `nanquantile` would loop in Python."""
    n, ordered = np.sum(~np.isnan(values), axis=0), np.sort(values, axis=0)
    places = np.outer([0.5, 0.25, 0.75], np.maximum(n - 1, 0))
    low, high = (np.take_along_axis(ordered, f(places).astype(int), 0) for f in (np.floor, np.ceil))
    amounts = [*(low + (high - low) * (places % 1)), np.nansum(values, axis=0) / n]
    found = dict(
        zip(("median", "q1", "q3", "mean"), np.where(is_amount, amounts, np.nan), strict=True)
    )
    return found | {"share": np.where(is_signed, np.nan, np.sum(values > 0, axis=0) / n), "n": n}
