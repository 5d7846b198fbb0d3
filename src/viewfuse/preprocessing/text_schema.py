"""Encode the text columns of new samples as those of the fitted samples were."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from viewfuse.blocks.stored import map_rows
from viewfuse.errors import InputError, examples, warn
from viewfuse.tables.column_kinds import as_amounts
from viewfuse.tables.scales import is_no_answer
from viewfuse.tables.text import TextColumn, cells_of, has_few_values
from viewfuse.tables.vocabulary import DATE
from viewfuse.views import View
from viewfuse.views.view import join_columns


def with_fitted_numbers(view: View, names: Collection[str]) -> View:
    """The view with the dates and codes that it has set aside, if the fit had them as numbers."""
    if view.text is None:
        return view
    amounts = {}
    for header in view.text.columns.intersection(list(names)):
        column = view.text[header]
        try:
            amounts[header] = as_amounts(column, view.title)
        except InputError:
            # Other words in place of fitted numbers make a missing column, with a warning.
            if any(map(DATE.fullmatch, cells_of(column))):
                raise
    if not amounts:
        return view
    numbers, added = view.numbers_only(), np.column_stack(list(amounts.values()))
    own = range(numbers.n_features) if numbers.feature_names is None else numbers.feature_names
    return replace(
        numbers,
        values=map_rows(join_columns, numbers.values, added),
        observed=numbers.observed | ~np.isnan(added).all(axis=1),
        feature_names=np.array([*map(str, own), *amounts], dtype=object),
    )


def fitted_text(view: View, encoding: Sequence[TextColumn]) -> pd.DataFrame:
    """The view's cells under each fitted header that it has, however they were read."""
    columns, numbers = {}, view.numbers_only()
    names = [] if numbers.feature_names is None else list(numbers.feature_names)
    for column in encoding:
        header = column.header
        if view.text is not None and header in view.text:
            columns[header] = view.text[header]
        elif header == view.id_column:  # among a few samples, any text may look like IDs
            columns[header] = pd.Series(view.sample_ids).where(view.observed)
        elif header in names:  # no cell is filled, or the categories happen to be numbers
            columns[header] = pd.Series(numbers.values[:][:, names.index(header)])
        if header in columns and not column.is_prose:
            _warn_of_new_categories(view, column, columns[header])
    return pd.DataFrame(columns, pd.RangeIndex(len(view.observed)))


def _warn_of_new_categories(view: View, column: TextColumn, cells: pd.Series) -> None:
    written = column.cells(cells)
    if column.kind == "ordered":
        unplaced = set(written[np.isnan(column.rank(written))])
        if new := sorted(label for label in unplaced if not is_no_answer(label)):
            warn(
                f"{view.title}: column {column.header!r} has value(s) that are not on the fitted "
                f"scale ({examples(column.terms)}): {examples(new)}. They count as missing."
            )
    elif new := sorted(set(written[column.places(written) < 0]) - {""}):
        warn(
            f"{view.title}: column {column.header!r} has value(s) that the fit did not have: "
            f"{examples(new)}. They count as none of the fitted ones ({examples(column.terms)})."
        )


def with_own_categories(view: View) -> View:
    """The view for a model that stores no encoding, and knows categories by feature name alone.

    Such a model has seen only the numbers of a table, or only its categories if it had no numbers.
    """
    numbers = view.numbers_only()
    if numbers.n_features or view.text is None:
        return numbers
    flags = [
        pd.get_dummies(column, prefix=str(header), prefix_sep="=", dtype=float).mask(column.isna())
        for header, column in view.text.items()
        if has_few_values(column)
    ]
    table = pd.concat([view.text[[]], *flags], axis=1)
    return replace(
        numbers,
        values=table.to_numpy(np.float64),
        observed=table.notna().any(axis=1).to_numpy(),
        feature_names=table.columns.to_numpy(object),
    )
