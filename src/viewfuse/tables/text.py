"""Encode a column of text as numbers: 0/1 for each category, a scale's rank, or tf-idf for prose.

A category has up to 50 values, or short values that recur, and its 200 most frequent become
features. Two different values lie 0.7 times as far apart as two typical values of a measurement.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.tables.notation import UNKNOWN, single_spaced
from viewfuse.tables.prose import has_sentences, learn_words, weigh_words
from viewfuse.tables.scales import MAX_STEPS, is_no_answer, rank_steps
from viewfuse.tables.table import as_text, composed

# A column with up to this many values is a category, however long they are.
_MAX_LEVELS = 50
# A handful of samples may each have another value.
_FEW_LEVELS = 5
# Of short values that recur, such as countries, only the most frequent get a feature.
_MAX_CATEGORIES = 200


@dataclass(frozen=True, eq=False)
class TextColumn:
    """How one column is encoded.

    Attributes
    ----------
    header : str
    terms : ndarray of str
        Its categories or its words, each of which becomes a feature, or the steps of its scale.
    idf : ndarray or None
        The inverse document frequency of each word; None for categories.
    ignores_case : bool
        Whether a cell counts as the category that it differs from only in case.
    ranks : ndarray or None
        The place of each term on a scale, from 1. The column then makes one feature, the rank.
    any_script : bool
        Whether prose is split by `split_words`, and not only into runs of letters and digits.
    unknown : str
        A further spelling of a missing cell. Models of release 0.1 have none.
    """

    header: str
    terms: np.ndarray
    idf: np.ndarray | None = None
    ignores_case: bool = False
    ranks: np.ndarray | None = None
    any_script: bool = False
    unknown: str = ""

    @property
    def kind(self) -> str:
        """One of "categorical", "ordered" and "prose"."""
        return "prose" if self.is_prose else "categorical" if self.ranks is None else "ordered"

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.terms) if self.ranks is None else 1

    @property
    def is_prose(self) -> bool:
        return self.idf is not None

    @property
    def feature_names(self) -> list[str]:
        """Such as "stage=IV" for a category and "notes: fever" for a word, or a scale's header."""
        if self.ranks is not None:
            return [self.header]
        mark = ": " if self.is_prose else "="
        return [f"{self.header}{mark}{term}" for term in self.terms]

    def cells(self, column: pd.Series) -> np.ndarray:
        """The column as stripped text, with "" for a missing cell."""
        return cells_of(column, self.unknown)

    def encode(self, column: pd.Series) -> Any:
        """A row for each cell. A word or category that is not among the terms adds nothing."""
        cells = self.cells(column)
        if self.idf is not None:
            return weigh_words(cells, self.terms, self.idf, any_script=self.any_script)
        if self.ranks is not None:
            return self.rank(cells)[:, None]
        flags = self.places(cells)[:, None] == np.arange(len(self.terms))
        return np.where((cells == "")[:, None], np.nan, flags)

    def rank(self, cells: np.ndarray) -> np.ndarray:
        """The rank of each cell, also of a step that is not among the terms, or NaN."""
        assert self.ranks is not None
        codes, distinct = pd.factorize(cells)
        ranks = np.append(self.ranks, np.nan)[self.places(distinct)]
        steps, new = list(self.terms), np.isnan(ranks)
        # Words cannot place a new step in an order that the data declared otherwise.
        if new.any() and np.array_equal(rank_steps(steps), self.ranks):  # type: ignore[arg-type]
            ranks[new] = rank_steps(steps, list(distinct[new]))
        return ranks[codes]

    def places(self, cells: np.ndarray) -> np.ndarray:
        """The place of each cell among the categories, or -1."""
        spell = _caseless if self.ignores_case else str
        codes, distinct = pd.factorize(cells)
        return pd.Index(map(spell, self.terms)).get_indexer([*map(spell, distinct)])[codes]


def _caseless(cell: str) -> str:
    """The genotypes AA, Aa and aa differ in nothing but case, and so keep it."""
    folded = single_spaced(cell).casefold()
    return cell if len(folded) == 2 and folded[0] == folded[1] else folded


def cells_of(column: pd.Series, unknown: str = "") -> np.ndarray:
    """A column as stripped text, with "" for a cell that is missing or says `unknown`."""
    codes, distinct = pd.factorize(column)
    texts = composed([*(as_text(value).strip() for value in distinct), ""])
    return np.where(texts == unknown, "", texts)[codes]


def has_few_values(column: pd.Series) -> bool:
    """Whether a column has few enough values to give each a feature."""
    return column.nunique() <= min(_MAX_LEVELS, max(len(column) // 2, _FEW_LEVELS))


def is_prose(column: pd.Series) -> bool:
    """Whether a column has many different values of several words."""
    return not has_few_values(column) and has_sentences(column)


def is_category(column: pd.Series) -> bool:
    """Whether a column has few values, or short ones that recur."""
    recurs = 2 * column.nunique() <= column.count()
    return has_few_values(column) or (recurs and not is_prose(column))


def learn_scale(header: str, column: pd.Series) -> TextColumn | None:
    """The steps of a column, if its type or its words put them in order."""
    if getattr(column.dtype, "ordered", False):
        labels = cells_of(pd.Series(column.cat.categories))
    elif column.nunique() <= 2 * MAX_STEPS:  # a step may have several spellings
        labels = np.unique(cells_of(column.drop_duplicates()))
    else:
        return None
    spellings = {_caseless(label): label for label in labels if not is_no_answer(label)}
    steps = np.array(list(spellings.values()), dtype=object)
    if getattr(column.dtype, "ordered", False) and len(steps) > 1:
        return TextColumn(header, steps, ignores_case=True, ranks=np.arange(len(steps)) + 1.0)
    if (ranks := rank_steps(list(steps))) is None:
        return None
    order = np.argsort(ranks, kind="stable")
    return TextColumn(header, steps[order], ignores_case=True, ranks=ranks[order])


def learn_column(header: str, column: pd.Series, kind: str | None = None) -> TextColumn:
    """The scale or the categories of a column, or else its words that occur in several cells.

    `kind` insists on "categorical" or "prose".
    """
    if kind is None and (scale := learn_scale(header, column)):
        return scale
    cells = cells_of(column, UNKNOWN)
    if kind == "categorical" or (kind is None and is_category(column)):
        sizes = pd.Series(cells[cells != ""]).value_counts().sort_index()
        # Each category is spelled as most of its cells are.
        spellings = sizes.groupby(_caseless)
        terms = spellings.idxmax()[spellings.sum().nlargest(_MAX_CATEGORIES).index]
        return TextColumn(
            header, np.sort(terms.to_numpy(object)), ignores_case=True, unknown=UNKNOWN
        )
    return TextColumn(header, *learn_words(cells), any_script=True)


def n_terms(encoding: Sequence[TextColumn] | None) -> int:
    """The number of features that encoded columns make."""
    return sum(column.width for column in encoding or ())
