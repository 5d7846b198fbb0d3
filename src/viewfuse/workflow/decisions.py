"""What a fit with the default scaling would decide about each view and column, without a fit."""

import shlex
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, collected_warnings
from viewfuse.preprocessing.blanks import has_any_view, without_blanks
from viewfuse.preprocessing.columns import DISCRETE, Columns, column_headers, judge_columns
from viewfuse.preprocessing.depth import learn_counting
from viewfuse.preprocessing.discrete import table_columns
from viewfuse.preprocessing.graph_views import with_square_graphs
from viewfuse.preprocessing.preprocessor import Preprocessor
from viewfuse.preprocessing.screening import views_in_use
from viewfuse.preprocessing.streaming import prepare_stored
from viewfuse.preprocessing.wild import find_wild
from viewfuse.scaling import RECIPE_OF_KIND
from viewfuse.tables.column_kinds import ASIDE_KINDS
from viewfuse.tables.text import cells_of
from viewfuse.tables.vocabulary import DATE, names_dates, names_events
from viewfuse.views import View, Views
from viewfuse.views.counts import span
from viewfuse.views.embedding import TEXT
from viewfuse.views.kinds import judged_rows
from viewfuse.workflow.describe import describe_data

_WILD_CELLS_LISTED = 20
_TREATMENTS = {
    "skewed": "Roots are taken, and each column is standardised",
    "assay": "The values keep their unit, and columns that barely vary count for little",
    "histogram": "Roots are taken, and columns keep a part of their differences in spread",
    "components": "The values are only centred",
    "embedding": "The values are only centred",
    "graph": "They are taken for similarities of the samples",
}


def describe_decisions(data: Views, declared: Mapping[str, str] | None = None) -> dict[str, Any]:
    """The output of `viewfuse inspect --json`. `declared` are the kinds that the user gave."""
    found, decided, cohorts = describe_data(data), dict[int, dict[str, Any]](), list[str]()
    with collected_warnings() as heard:
        try:
            decided, cohorts = _decide(data)
        except InputError as error:
            # How the files were read is what the user needs to see in order to mend them.
            heard.append("It stops: " + error.message)
    for v, (view, described) in enumerate(zip(data.views, found["views"], strict=True)):
        described |= {"recipe": None, "assay": None, "columns": []}
        described |= {"n_wild_cells": 0, "wild_cells": []} | decided.get(v, {})
        described["set_aside"] = _set_aside(view, declared or {})
    return found | {"cohorts": cohorts, "warnings": heard}


def _decide(whole: Views) -> tuple[dict[int, dict[str, Any]], list[str]]:
    """The decisions by the place of each view in use, and the views that mark cohorts."""
    if whole.is_stored:
        whole = prepare_stored(whole, "AutoCluster", streams=True)
    whole = with_square_graphs(whole)
    in_use = views_in_use(whole, None)
    data = without_blanks(whole, has_any_view(whole.observed[:, in_use]))
    started, used = Preprocessor.of("AutoCluster", whole, in_use).start_fit(data, None)
    with collected_warnings():
        tables = table_columns(used.views, started.recipes)
    decided = {}
    for at, (v, view) in enumerate(zip(in_use, used.views, strict=True)):
        wild = np.empty((0, 3))
        if at in started.limits and view.values is not data.views[v].values:
            wild = find_wild(data.views[v], started.limits[at])
            wild = wild[view.observed[wild[:, 0].astype(int)]]
        numbers, headers = view.numbers_only(), column_headers(view)
        is_assay = at not in tables and numbers.observed.any()
        decided[v] = {
            "recipe": RECIPE_OF_KIND[view.kind],
            "assay": _assay(numbers) if is_assay else None,
            "columns": describe_columns(view, tables.get(at)),
            "n_wild_cells": len(wild),
            "wild_cells": [
                {"sample": data.sample_ids[int(row)], "column": headers[int(j)], "value": value}
                for row, j, value in wild[:_WILD_CELLS_LISTED]
            ],
        }
    return decided, [used.names[at] for at in started.cohorts]


def describe_columns(view: View, columns: Columns | None) -> list[dict[str, Any]]:
    """A record for each column of a table, or without `columns` for the text beside an assay."""
    if columns is None:
        return [
            {"name": text.header, "kind": text.kind, "cofactor": None, "weight": None}
            for text in view.encoding
        ]
    widths = [text.width for text in view.encoding]
    widths = [1] * (view.n_features - sum(widths)) + widths
    headers, (kinds, cofactors, weights) = column_headers(view), columns
    return [
        {
            "name": headers[at],
            "kind": str(kinds[at]),
            "cofactor": float(cofactors[at]) if np.isfinite(cofactors[at]) else None,
            "weight": float(weights[at]) if kinds[at] in DISCRETE else None,
        }
        for at in np.cumsum([0, *widths[:-1]])
    ]


def _set_aside(view: View, declared: Mapping[str, str]) -> list[dict[str, str]]:
    encoded = {column.header for column in view.encoding}
    return [
        {"name": header, "kind": _aside_kind(view.text[header], declared.get(header))}
        for header in (() if view.text is None else view.text)
        if view.text is not None and header not in encoded
    ]


def _aside_kind(column: pd.Series, declared: str | None) -> str:
    if declared in ASIDE_KINDS:
        return declared
    if column.dtype.kind in "iuf":
        return "date" if names_dates(str(column.name)) or names_events(str(column.name)) else "code"
    first = cells_of(column.dropna().iloc[:1])
    return "date" if column.dtype.kind == "M" or any(map(DATE.fullmatch, first)) else "text"


def _assay(view: View) -> dict[str, Any]:
    """What was measured on a view of numbers that is no table, and what is done to it."""
    if view.encoder:
        what = "texts" if view.encoder.medium == TEXT else "pictures"
        evidence = f"{view.observed.sum():,} {what}, encoded by {view.encoder.model}"
        return {
            "evidence": evidence,
            "treatment": _TREATMENTS[view.kind],
            "counts": None,
            "cofactor": None,
        }
    block = judged_rows(view.values, view.observed)
    block = block[:, ~np.isnan(block).all(axis=0)]
    filled = np.count_nonzero(np.nan_to_num(block)) / np.sum(~np.isnan(block))
    seen = [f"values from {_number(np.nanmin(block))} to {_number(np.nanmax(block))}"]
    seen += [f"{100 * filled:.3g}% of them not zero"] * bool(filled < 1)
    counts, cofactor, treatment = None, None, _TREATMENTS.get(view.kind)
    if view.kind in ("counts", "sparse"):
        counts, signs, treatment = _counts(view, np.nan_to_num(block))
        seen += signs
    elif view.kind == "histogram":
        seen.append(_totals(np.nan_to_num(block)))
    elif view.kind in ("intensities", "assay"):
        treatment = _TREATMENTS["assay"]
        if view.kind == "intensities":
            found = judge_columns(view, as_assay=True).cofactors[0]
            cofactor = float(found) if np.isfinite(found) else None
        if cofactor is not None:
            block = np.arcsinh(block / cofactor)
            treatment = f"Each value becomes arcsinh(x / {_number(cofactor)})"
        spreads = np.nanstd(block, axis=0)
        if spreads.any():
            seen.append(
                f"{'once transformed, ' * bool(cofactor)}nine in ten columns' spreads within a "
                f"factor of {_number(span(spreads[spreads > 0]))}"
            )
    rows = f"in {len(block):,} of the rows, " * bool(len(block) < view.observed.sum())
    return {
        "evidence": rows + ", ".join(seen),
        "treatment": treatment,
        "counts": counts,
        "cofactor": cofactor,
    }


def _counts(view: View, block: np.ndarray) -> tuple[str, list[str], str]:
    """The form in which counts come, the signs of it, and what is done about depth."""

    def flag(kind: str) -> str:
        return f"`--kind {shlex.quote(f'{view.name}={kind}')}`"

    removed = f"A row's total is removed as depth; {flag('skewed')} keeps it"
    if (learned := learn_counting(view)) is None:
        return "estimated", ["no raw counts to recover", _totals(block)], removed
    counting = learned[0]
    if counting.strata is not None:
        return "presence", ["only 0 and 1", _totals(block)], removed
    if not counting.normalised:
        return "raw", ["raw counts", _totals(block)], removed
    form = "normalised" if counting.base is None else "logged"
    base = "" if counting.base is None else f" (base {counting.base:.4g})"
    return (
        form,
        [f"raw counts recovered from {form} values{base}", _totals(counting.counts(block))],
        f"A row's total is removed as depth; {flag('assay')} takes the values as they are",
    )


def _totals(block: Any) -> str:
    totals = block.sum(axis=1)
    return f"row totals from {_number(totals.min())} to {_number(totals.max())}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
