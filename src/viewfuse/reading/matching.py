"""Help sample IDs to match across files: a pattern to compare them by, and a rule for repeats."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pandas as pd
from scipy import sparse

from viewfuse.blocks.stored import Stored
from viewfuse.errors import InputError, Message, Option, examples, warn
from viewfuse.reading.options import ReadOptions
from viewfuse.tables.frame import id_strings
from viewfuse.tables.notation import PUNCTUATION
from viewfuse.tables.shared_names import plain
from viewfuse.views import View
from viewfuse.views.embedding import FILE_NAME, IMAGE, TEXT_SUFFIXES
from viewfuse.views.pictures import SUFFIXES

_WHOLE_ID, _NO_LEADING_ZEROS = ".+", "0*(.+)"
_IDS_JUDGED = 20_000
# The two digits after the patient in a barcode of TCGA or TARGET are the type of sample.
_BARCODE = re.compile(r"(?i)(?:TCGA|TARGET)[\W_]\w\w[\W_][^\W_]{4,6}(?:[\W_](\d\d)(?!\d))?")
_PRIMARY_TUMOURS = (1, 3, 9)
_NORMALS_AND_CONTROLS = range(10, 30)
ANY_PATTERN = Message("To compare a part of each ID, say ", Option("id_pattern", "REGEX"), ".")


class Respeller:
    """Cuts IDs down to what a pattern matches. IDs that then agree get the first one's spelling.

    If the views keep their IDs whole, `parts` has the part of each, such as a sample's patient.
    If some of the `views` are folders, the name or path of a file stands for its sample.
    """

    def __init__(self, pattern: str | None, views: Sequence[View] = ()) -> None:
        folders = (view.sample_ids for view in views if view.id_column == FILE_NAME)
        self._files = {name for ids in folders if ids is not None for name in ids}
        try:
            self._pattern = None if pattern is None else re.compile(pattern)
        except re.error as error:
            raise InputError(
                Option("id_pattern", pattern), f" is not a regular expression: {error}."
            ) from error
        self._spellings: dict[str, str] = {}
        self.parts: pd.Series | None = None

    def learn(self, ids: np.ndarray) -> None:
        """Adopt the IDs of views that were read with this pattern."""
        if self._pattern is not None:
            self._spellings.update((plain(name), name) for name in ids)
            with suppress(InputError):  # a pattern need not match what it has cut
                if len(set(parts := self(ids, ""))) < len(ids):
                    self.parts = pd.Series(parts, pd.Index(ids, dtype=object))

    def __call__(self, ids: np.ndarray, title: str) -> np.ndarray:
        if self._files:
            ids = np.array([self._of_file(name) for name in ids], dtype=object)
        if self._pattern is None:
            return ids
        return np.array([self._respell(self._pattern, name, title) for name in ids], dtype=object)

    def _of_file(self, name: str) -> str:
        if name in self._files or not name.lower().endswith((*SUFFIXES, *TEXT_SUFFIXES)):
            return name
        parts = name.rpartition(".")[0].replace("\\", "/").split("/")
        tails = ("/".join(parts[at:]) for at in range(len(parts)))
        return next((tail for tail in tails if tail in self._files), parts[-1])

    def lost_type(self, name: str) -> int:
        """The sample type of a TCGA barcode if the pattern cuts it off, and otherwise 0."""
        barcode = self._pattern and _BARCODE.search(name)
        if not (self._pattern and barcode and barcode[1] and (match := self._pattern.search(name))):
            return 0
        spans = map(match.span, range(1, self._pattern.groups + 1) or [0])
        return 0 if any(a < barcode.end() <= b for a, b in spans) else int(barcode[1])

    def _respell(self, pattern: re.Pattern[str], name: str, title: str) -> str:
        match = pattern.search(name)
        part = "-".join(filter(None, match.groups() or [match[0]])) if match else ""
        if not part:
            raise InputError(
                f"{title}: the sample ID {name!r} does not match ",
                Option("id_pattern", pattern.pattern),
                ". The pattern must fit every ID.",
            )
        return self._spellings.setdefault(plain(part), part)


def respell_views(views: list[View], respell: Respeller, duplicates: str | None) -> list[View]:
    """Apply the ID pattern, unless it would merge samples that the views match without it."""
    respelled = [_respell_view(view, respell) for view in views]
    whole, cut = (
        [view.sample_ids for view in some if view.sample_ids is not None]
        for some in (views, respelled)
    )
    if all(map(np.array_equal, whole, cut)):
        return respelled
    if duplicates is not None or (not _repeat(cut) and _in_all(whole) < _in_all(cut)):
        return [_respell_view(_tumours_of(view, respell), respell) for view in views]
    if not _repeat(cut) or _repeat(whole) or _in_all(whole) < max(1, _in_all(cut) / 2):
        return respelled
    respell.learn(pd.unique(np.concatenate(whole)))
    return views


def _tumours_of(view: View, respell: Respeller) -> View:
    if view.sample_ids is None or view.kind == "graph":
        return view
    rows, notes = _one_type_each(view.sample_ids, respell, view.title)
    return replace(view.take(rows), notes=(*view.notes, *notes)) if notes else view


def _one_type_each(ids: np.ndarray, respell: Respeller, title: str) -> tuple[np.ndarray, list[str]]:
    """The rows that stand for TCGA patients, and notes on the others.

    A primary tumour comes before a later one. Normals count only in a file without tumours.
    """
    types = np.array([respell.lost_type(name) for name in ids], dtype=int)
    if not types.any():
        return np.arange(len(ids)), []
    normal = np.isin(types, _NORMALS_AND_CONTROLS)
    normal &= types[~normal].any()
    ranks = pd.Series(types + 100 * ~np.isin(types, _PRIMARY_TUMOURS)).mask(normal)
    keep = (ranks == ranks.groupby(respell(ids, title)).transform("min")).to_numpy()
    reasons = {
        "normal or control sample(s), since a patient's tumour stands for the patient": normal,
        "sample(s) of a patient's second type, such as a metastasis": ~keep & ~normal,
    }
    return np.flatnonzero(keep), [
        f"{title}: set aside {rows.sum():,} {reason}: {examples(ids[rows])}. To keep the sample "
        "types apart, use a pattern that includes them."
        for reason, rows in reasons.items()
        if rows.any()
    ]


def _repeat(lists: Sequence[np.ndarray]) -> bool:
    return any(len(set(ids)) < len(ids) for ids in lists)


def _respell_view(view: View, respell: Respeller) -> View:
    if view.sample_ids is None:
        return view
    ids, columns = respell(view.sample_ids, view.title), view.feature_names
    if view.kind == "graph" and columns is not None and set(columns) == set(view.sample_ids):
        columns = respell(columns, view.title)
    return replace(view, sample_ids=ids, feature_names=columns)


def merge_repeats(view: View, duplicates: str | None) -> View:
    """Apply the rule for rows that share an ID."""
    ids = view.sample_ids
    # A graph has a column for each sample too, so its rows cannot be merged on their own.
    if duplicates is None or ids is None or view.kind == "graph":
        return view
    groups, distinct = pd.factorize(ids)
    if len(distinct) == len(ids):
        return view
    first = np.unique(groups, return_index=True)[1]
    merged = view.take(first) if duplicates == "first" else _averaged(view, groups, distinct)
    action = "kept the first row" if duplicates == "first" else "averaged the rows"
    repeated = distinct[np.bincount(groups) > 1]
    note = f"{view.title}: {action} of {len(repeated):,} repeated ID(s): {examples(repeated)}."
    return replace(merged, notes=(*view.notes, note))


def _averaged(view: View, groups: np.ndarray, ids: np.ndarray) -> View:
    if isinstance(view.values, Stored):
        raise InputError(
            f"{view.title} is streamed, so rows that share an ID cannot be averaged. Say ",
            Option("duplicates", "first"),
            ".",
        )
    sizes = np.bincount(groups, weights=view.observed)
    if sparse.issparse(view.values):
        shares = (view.observed / np.maximum(sizes, 1)[groups]).astype(view.values.dtype)
        values = sparse.csr_array((shares, (groups, np.arange(len(groups))))) @ view.values
        values.sort_indices()
    else:
        values = np.array(pd.DataFrame(view.values).groupby(groups).mean(), order="C")
    text = None if view.text is None else view.text.groupby(groups).first()
    if view.encoder is not None:
        # The mean of several texts is that of the parts of one. Of pictures, the first counts.
        contents = pd.Series(view.content).where(view.observed).groupby(groups)
        merged = contents.first() if view.encoder.medium == IMAGE else contents.agg(_joined)
        view = replace(view, content=merged.fillna("").to_numpy(object))
    return replace(view, values=values, observed=sizes > 0, sample_ids=ids, text=text)


def _joined(texts: pd.Series) -> str:
    return "\n".join(texts.dropna())


def match_rows(
    rows: pd.DataFrame, title: str, respell: Respeller, duplicates: str | None
) -> pd.DataFrame:
    """The same for labels or metadata. Repeats that agree need no rule, and words have no mean."""
    ids, parts = id_strings(rows.index, title), respell.parts
    if parts is not None:
        spellings = {plain(name): name for name in parts.index}
        whole = np.array([spellings.get(plain(name), name) for name in ids], dtype=object)
        if parts.index.isin(whole).any():
            return _one_row_each(rows, whole, title, duplicates)
    elif duplicates is not None:
        kept, notes = _one_type_each(ids, respell, title)
        rows, ids = rows.iloc[kept], ids[kept]
        for note in notes:
            warn(note)
    rows = _one_row_each(rows, respell(ids, title), title, duplicates)
    if parts is None or (parts := parts[parts.isin(rows.index)]).empty:
        return rows
    # Each sample of a patient gets the patient's row.
    return rows.loc[parts.to_numpy()].set_axis(parts.index)


def _one_row_each(
    rows: pd.DataFrame, ids: np.ndarray, title: str, duplicates: str | None
) -> pd.DataFrame:
    rows = rows.set_axis(pd.Index(ids, dtype=object))
    if rows.index.is_unique:
        return rows
    disputed = rows.groupby(level=0, sort=False).nunique(dropna=False) > 1
    if duplicates is None and disputed.any(axis=None):
        raise InputError(
            f"{title} repeats sample IDs with different values: "
            f"{examples(disputed.index[disputed.any(axis=1)])}. Keep one row for each, or say ",
            Option("duplicates", "first"),
            ".",
        )
    firsts = rows[~rows.index.duplicated()]
    return firsts.mask(disputed) if duplicates == "mean" else firsts


def advice(views: Sequence[View], options: ReadOptions) -> str:
    """The options that would let the views be matched, as sentences to add to an error."""
    lists = [view.sample_ids for view in views if view.sample_ids is not None]
    sentences: list[str] = []
    if len(lists) > 1 and not _in_all(lists):
        pattern = None if options.id_pattern else _best_pattern(lists, _patterns(lists))
        if pattern is None:
            sentences.append(ANY_PATTERN)
            if any(view.turned for view in views):
                sentences.append(
                    Message(
                        "Columns were taken for samples. If they are features, say ",
                        Option("samples_in", "rows"),
                        ".",
                    )
                )
            if len(views) > 2:
                sentences.append(
                    Message(
                        "If a sheet or file is no view, list the views: ",
                        Option("select", "NAME"),
                        ".",
                    )
                )
        else:
            shown = examples((ids[0] for ids in lists), 4)
            lists = _cut(lists, pattern)
            sentences.append(
                Message(
                    f"The files spell their IDs differently ({shown}): with ",
                    Option("id_pattern", pattern),
                    f", {_in_all(lists):,} are in every view.",
                )
            )
    if options.duplicates is None and _repeat(lists):
        sentences.append(
            Message("For repeated IDs, say ", Option("duplicates", "mean"), ", or first.")
        )
        if (barcode := _BARCODE.fullmatch(lists[0][0])) and not barcode[1]:
            sentences.append("Either keeps a patient's tumour, and sets the normal samples aside.")
        if any(view.n_features == 1 for view in views):
            sentences.append("If it is a long table, head its columns sample, feature and value.")
    in_step = len({len(view.observed) for view in views}) == 1
    if lists and _in_all(lists):  # IDs that match show whether the orders do
        in_step &= all(np.array_equal(ids, lists[0]) for ids in lists)
    if sentences and in_step and not any(view.turned for view in views):
        sentences.append(
            Message(
                "If the rows are in the same order everywhere, say ",
                Option("id_column", "none"),
                ".",
            )
        )
    return Message(*(" " + sentence for sentence in sentences))


def pattern_advice(sample_ids: np.ndarray, ids: np.ndarray, options: ReadOptions) -> str | None:
    """The pattern that matches labels or metadata with the samples, if one is found."""
    lists = [ids, sample_ids]
    pattern = None if options.id_pattern else _best_pattern(lists, _patterns(lists), n_apart=1)
    if pattern is None:
        return None
    own, samples = _cut(lists, pattern)
    matched = int(pd.Index(samples).isin(own).sum())
    return Message(
        "With ", Option("id_pattern", pattern), f", {matched:,} of {len(samples):,} samples match."
    )


def warn_of_near_misses(lists: list[np.ndarray]) -> None:
    """Warn if only some IDs match because 007 became 7, or a hyphen a dot, in one file."""
    if (pattern := _best_pattern(lists, [_WHOLE_ID, _NO_LEADING_ZEROS])) is not None:
        warn(
            Message(
                "Some sample IDs differ between the files only in case, punctuation or leading "
                "zeros, and count as different samples. To match them, say ",
                Option("id_pattern", pattern),
                ".",
            )
        )


def _in_all(lists: Sequence[np.ndarray]) -> int:
    return len(set.intersection(*map(set, lists)))


def _cut(lists: Sequence[np.ndarray], pattern: str) -> list[np.ndarray]:
    respell = Respeller(pattern)
    return [respell(ids, "") for ids in lists]


def _patterns(lists: Sequence[np.ndarray]) -> list[str]:
    """Ways to drop a suffix or a prefix from IDs, the mildest first."""
    shortest = min((ids[0] for ids in lists), key=len)
    ends = [len(shortest), *[mark.start() for mark in PUNCTUATION.finditer(shortest)][:8][::-1]]
    # S1 is not the start of S12.
    names = [name for ids in lists for name in ids[:_IDS_JUDGED]]
    ends = [end for end in ends if not any(re.match(r"\d\d", x[end - 1 :]) for x in names)]
    starts = [f"^.{{{end}}}" for end in ends]
    tokens = ["^[^-_.]+", "[^-_.]+$", "^X?(.+)"]
    return [_WHOLE_ID, _NO_LEADING_ZEROS, *starts, *_wrappings(lists), *tokens]


def _wrappings(lists: Sequence[np.ndarray]) -> list[str]:
    """Patterns that take off what one file puts around another's IDs, as in bam/S1.sorted.bam."""
    patterns = []
    for long, short in permutations(lists[:4], 2):
        inner = set(short[:_IDS_JUDGED])
        for name in long[:20]:
            marks = list(PUNCTUATION.finditer(name[:200]))
            spans = product(
                [0, *(m.end() for m in marks)], [*(m.start() for m in marks), len(name)]
            )
            if found := [(b - a, a, b) for a, b in spans if name[a:b] in inner]:
                _, start, end = max(found)
                before, after = (re.escape(part) for part in (name[:start], name[end:]))
                before = r".*[/\\]" if name[:start].endswith(("/", "\\")) else before
                before, after = (part and f"(?:{part})?" for part in (before, after))
                patterns.append(f"^{before}(.+?){after}$")
                if "/" in name[end:]:  # a folder for each sample
                    patterns.append(patterns[-1].replace(r".*[/\\]", re.escape(name[:start])))
                break
    return patterns


def _best_pattern(
    lists: Sequence[np.ndarray], patterns: list[str], n_apart: int | None = None
) -> str | None:
    """The pattern that matches the most IDs across lists while it keeps them apart within each.

    With `n_apart`, only the first lists must stay apart: a patient can have several samples.
    """
    lists = [ids[:_IDS_JUDGED] for ids in lists]
    best, most = None, _in_all(lists)
    for pattern in patterns:
        with suppress(InputError):
            cut = _cut(lists, pattern)
            pairs = zip(cut, lists[:n_apart], strict=False)
            apart = all(len(set(a)) > 0.9 * len(set(b)) for a, b in pairs)
            # Many of TCGA's patients have both a tumour and a normal sample.
            apart |= all(_BARCODE.fullmatch(ids[0]) for ids in cut)
            if apart and _in_all(cut) > most:
                best, most = pattern, _in_all(cut)
    return best
