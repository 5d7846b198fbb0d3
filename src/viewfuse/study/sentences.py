"""One plain sentence for each cluster, made only of what its profile measures."""

import re
from itertools import islice
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from viewfuse.study.wording import amount_text, capitalized, share_text
from viewfuse.tables.prose import split_words

# A feature is named from this effect on. Even a typical word is in few of a cluster's texts.
_MIN_EFFECT, _MIN_WORD_EFFECT = 0.25, 0.05
# Below this effect, an amount is named only if its two numbers lie visibly apart.
_LARGE_EFFECT = 0.5
_MAX_CLAUSES, _MAX_WORDS = 3, 5
# A phrase stands for a word if it accounts for this much of the texts that have the word.
_PHRASE_SHARE = 0.6
# A ratio of medians is put into these words if it is within a twentieth of theirs.
_RATIOS = {2: "twice", 1 / 2: "half", 1 / 3: "a third of", 1 / 4: "a quarter of"}
# Smaller numbers may be logarithms, ranks or ratings, of which "twice" would say nothing.
_MIN_FOR_RATIO = 20
# A cluster is "middling" if its samples lie this much nearer to the median than the others do.
_MIN_CENTRALITY = 0.5
# A header that is a phrase or a question needs quotation marks within a sentence.
_PHRASE = re.compile(r"[?!;,]|\. |(\S+ ){3}")
_AGE = re.compile(r"age([ _.(]+(in[ _.])?(years|yrs)\)?)?", re.IGNORECASE)


def sentences(table: pd.DataFrame, sizes: np.ndarray, n_features: int) -> list[str]:
    """A sentence for each cluster of `Profiles.table`, which was chosen from `n_features`."""
    if len(sizes) == 1:
        return ["All samples are in this one cluster."]
    is_middling = (
        (table["kind"] == "amount")
        & (table["centrality"] >= np.maximum(table["effect"].abs(), _MIN_CENTRALITY))
        & (table["centrality_z"] > _z_limit(table, n_features, level=0.005))
    )
    named = table.assign(is_middling=is_middling)[stands_out(table, n_features) | is_middling]
    # What is known of less than half of a cluster does not describe it.
    named = named[2 * named["n_samples"] >= sizes[named["cluster"].to_numpy(int)]]
    # Of two categories of one column, the one that a cluster has says more.
    lacks = (named["kind"] != "amount") & (named["effect"] < 0)
    strength = named["effect"].abs() * np.where(lacks, 0.5, 1)
    strength = strength.mask(named["is_middling"], named["centrality"] / 2)
    named = named.iloc[np.argsort(-strength.to_numpy(), kind="stable")]
    own = dict(list(named.groupby("cluster")))
    nothing = "No single column sets this cluster clearly apart." * bool(n_features)
    return [_sentence(own.get(at, named.iloc[:0])) or nothing for at in range(len(sizes))]


def stands_out(table: pd.DataFrame, n_features: int = 0) -> pd.Series:
    """Which rows differ from the other samples by enough to be named, and by more than chance."""
    is_large = np.where(
        table["kind"] == "word",
        (table["effect"] >= _MIN_WORD_EFFECT),
        table["effect"].abs() >= _MIN_EFFECT,
    )
    return (table["z"].abs() > _z_limit(table, n_features)) & is_large


def _z_limit(table: pd.DataFrame, n_features: int, level: float = 0.025) -> float:
    """Bonferroni's one-sided limit over the features of one cluster."""
    n_tests = max(n_features, len(table) // max(table["cluster"].nunique(), 1), 1)
    return float(stats.norm.isf(level / n_tests))


def _sentence(rows: pd.DataFrame) -> str:
    """The strongest columns of the views, and then the strongest of the metadata."""
    said: list[str] = []
    for is_fact, room in ((False, _MAX_CLAUSES), (True, 1)):
        columns = rows[rows["is_fact"] == is_fact].groupby(["view", "header"], sort=False)
        said += islice(filter(None, (_clause(column) for _, column in columns)), room)
    return f"{capitalized('; '.join(said))}." if said else ""


def _clause(rows: pd.DataFrame) -> str | None:
    """What one column says. Every clause starts with a number or with a word of our own."""
    row = SimpleNamespace(**rows.iloc[0])
    # The header of a feature without a name is our own.
    is_phrase = row.feature.startswith(row.header) and _PHRASE.search(row.header)
    header = f"“{row.header}”" if is_phrase else row.header
    if row.kind == "word":
        words = _telling_words(dict(zip(rows["value"], rows["share"], strict=True)))
        listed = ", ".join(f"“{word}” ({share_text(share)})" for word, share in words)
        return f"typical words in {header} are {listed}"
    if row.kind == "amount":
        return _middling_clause(row, header) if row.is_middling else _amount_clause(row, header)
    what = f"“{row.value}” for {header}" if is_phrase else f"{header} “{row.value}”"
    return _share_clause(row.share, row.share_all, what)


def _telling_words(shares: dict[str, float]) -> list[tuple[str, float]]:
    """The first that repeat no earlier one, with "visual studio" in place of "visual"."""
    found, said = [], set[str]()
    for word, share in shares.items():
        whole = [x for x, own in shares.items() if word in x and own >= _PHRASE_SHARE * share]
        phrase = max(whole, key=lambda x: (len(split_words(x)), x == word))
        if said.isdisjoint(parts := {word, *split_words(phrase)}):
            found.append((phrase, shares[phrase]))
            said |= parts
    return found[:_MAX_WORDS]


def _share_clause(share: float, whole: float, what: str) -> str | None:
    if share_text(share) == share_text(whole):
        return None
    who = f"only {share_text(share)}" if share < min(whole, 0.5) else share_text(share)
    who = "none" if share == 0 else "all" if share == 1 else who
    return f"{who} have {what} ({share_text(whole)} overall)"


def _middling_clause(row: Any, header: str) -> str | None:
    low, high = (amount_text(x, row.q3_all - row.q1_all) for x in (row.q1, row.q3))
    # The commonest value may also be the lowest, as where most samples have 0.
    if not row.q1_all < row.median < row.q3_all:
        return None
    within = f"typically {low}" if low == high else f"half lie from {low} to {high}"
    return f"middling {header} ({within})"


def _amount_clause(row: Any, header: str) -> str | None:
    has_zero, is_higher = not np.isnan(row.share), row.effect > 0
    if has_zero and 0 in (row.median, row.median_all) and (row.share > row.share_all) == is_higher:
        if is_higher:
            return _share_clause(row.share, row.share_all, f"{header} above 0")
        return _share_clause(1 - row.share, 1 - row.share_all, f"{header} at 0")
    spread = row.q3_all - row.q1_all
    # The medians of a few whole numbers often tie where the means do not.
    for how, own, whole in (
        ("typically", row.median, row.median_all),
        ("on average", row.mean, row.mean_all),
    ):
        texts = [amount_text(x, spread) for x in (own, whole)]
        is_visible = abs(row.effect) >= _LARGE_EFFECT or abs(own - whole) >= spread / 4
        if is_visible and texts[0] != texts[1] and (own > whole) == is_higher:
            ratio = own / whole if has_zero and whole > _MIN_FOR_RATIO else np.nan
            compared = _compared(header, is_higher, ratio)
            return f"{compared} ({how} {texts[0]}, against {texts[1]} overall)"
    return None


def _compared(header: str, is_higher: bool, ratio: float) -> str:
    if _AGE.fullmatch(header):
        return "older" if is_higher else "younger"
    for near, words in _RATIOS.items():
        if abs(ratio / near - 1) <= 0.05:
            return f"{words} the {header}"
    if ratio > 2:
        return f"{amount_text(ratio, 0)} times the {header}"
    return f"{'higher' if is_higher else 'lower'} {header}"
