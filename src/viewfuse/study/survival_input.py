"""Follow-up times and events: which columns hold them, how they are spelled, and whose they are."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.errors import InputError, examples, warn
from viewfuse.preprocessing.covariates.encoding import value_name
from viewfuse.study.labelling import as_table, label_column
from viewfuse.tables.frame import has_default_index, id_strings
from viewfuse.views.facts import in_sample_order, indexed_by_ids

_HAPPENED = re.compile(
    r"1|true|t|yes|y|dead( with tumou?r)?|deceased|died( of disease)?|death|dod|expired|event"
    r"|(relapse|progress|recurr|churn|fail)(e?d|ion|ence|ure)?|recurred/progressed"
)
_CENSORED = re.compile(
    r"0|false|f|no|n|alive( with disease)?|living|censor(ed)?|ned|awd|lost to follow.?up"
    r"|no.?(event|relapse|progression|recurrence)|(disease|event|progression|relapse).?free"
)
_UNKNOWN = re.compile(
    r"\[?(|na|n/a|nan|null|unknown|not (available|applicable|reported|evaluated)|'?-+|[.?])\]?"
)
# These match headers as `_words` spells them.
_ENDPOINT = "os|pfs|pfi|dfs|dfi|dss|rfs|efs|dmfs|mfs|ffs|bcr|ttt|ttd|ttp|ttr|tte|ttft|fu|surv"
_SPAN = "time|days?|weeks?|months?|mos?|years?|yrs?|duration"
_OUTCOME = "death|died|dead|deceased|relapsed?|recurr(ed|ence)|progress(ed|ion)|events?"
_TIME = re.compile(
    rf"\b({_ENDPOINT})({_SPAN})\b|^({_ENDPOINT})$|\bsurvival|\bfollow ?up|\blast (contact|follow)"
    rf"|\b({_SPAN}) (to|until) (?!birth)|^(?=.*\b({_ENDPOINT}|{_OUTCOME})\b).*\b({_SPAN})\b"
)
_BARE_TIME = re.compile(rf"(t|stime|tenure|{_SPAN})( (in )?({_SPAN}))?")
_EVENT = re.compile(
    rf"\b({_ENDPOINT}|{_OUTCOME}|survival|survived|vital|alive|cens(or(ed|ing)?)?|churn(ed)?)\b"
    r"|cnsr|^(e|status|fustat|outcome|treated after)$"
)
# Under such a header, 1 means that the event did not happen. CNSR is CDISC's name for it.
_NO_EVENT_HEADER = re.compile(r"cnsr\b|(?<!un)censored\b|\b(is)?(alive|living|survived)\b")
# Under `censor` or `cens`, 1 means the event in some studies and its absence in others.
_CENSORING_HEADER = re.compile(rf"{_NO_EVENT_HEADER.pattern}|censor|cens\b|\bfree$|^no ")
# These words turn a header around, or name both states, as in `dead_or_alive`.
_CONTRARY = re.compile(rf"\b(not?|non|un|or|{_OUTCOME})\b")
# A header may explain its own codes, as in "status (0=alive, 1=dead)" or "dead=1".
_LEGEND = re.compile(r"\b([01])\s*[=:]\s*([a-z]{4,})|([a-z]{4,})\s*=\s*([01])\b")


def follow_up_columns(table: pd.DataFrame) -> list[Any]:
    """The columns that seem to hold follow-up times, and the events that go with them.

    >>> follow_up_columns(pd.DataFrame({"age": [7, 8, 9], "OS.time": [3, 1, 4], "OS": [1, 0, 1]}))
    ['OS.time', 'OS']
    """
    columns = [(name, _words(name), column) for name, column in table.items()]
    events = [name for name, words, x in columns if _EVENT.search(words) and x.nunique() <= 3]
    times = [
        name
        for name, words, x in columns
        if (_TIME.search(words) and _is_measured(x, 3))
        # A time course has a few points in time, and follow-up has many.
        or (events and _BARE_TIME.fullmatch(words) and _is_measured(x, 11))
    ]
    return list(dict.fromkeys(times + events)) if times else []


def _words(header: Any) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(header).rpartition(":")[2])
    return " ".join(re.findall(r"[a-z\d]+", spaced.lower()))


def _is_measured(column: pd.Series, fewest_values: int) -> bool:
    with suppress(InputError):
        return _numbers(column).nunique() >= fewest_values
    return False


def _numbers(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "m":
        return column / pd.Timedelta(days=1)
    if column.dtype.kind in "iuf":
        return column.astype(float)
    cells = column.astype(str).str.strip().str.lower().where(column.notna(), "")
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    if wrong := [x for x in cells[numbers.isna()].unique() if not _UNKNOWN.fullmatch(x)]:
        raise InputError(
            f"The follow-up time {column.name!r} holds {examples(wrong)}. Give the time from the "
            "start to the event or the last contact as a number, and leave unknown ones empty."
        )
    return numbers


def as_times(column: pd.Series) -> np.ndarray:
    """Follow-up times as numbers, and NaN where they are unknown."""
    times = _numbers(column).to_numpy()
    if (wrong := (times < 0) | np.isinf(times)).any():
        raise InputError(
            f"The follow-up time {column.name!r} is negative or infinite for {wrong.sum():,} "
            f"sample(s): {examples(column.index[wrong])}. Correct these, or leave them empty."
        )
    return times


def as_events(column: pd.Series, meaning: str | None = None) -> np.ndarray:
    """1 for an event, 0 for a censored time, and NaN if unknown.

    If `meaning` is given, that value is the event and every other known one is censored. If not, a
    column of flags whose header says that they mark censoring is read the other way round.

    >>> as_events(pd.Series(["1:DECEASED", "Alive", "TRUE", None]))
    array([ 1.,  0.,  1., nan])
    """
    codes, values = pd.factorize(column)
    cells = [value_name(value).strip().lower().removesuffix(".0") for value in values]
    known = [cell for cell in cells if not _UNKNOWN.fullmatch(cell)]
    if meaning is None:
        found = _events_by_value(known, str(column.name))
    elif meaning.lower() in known:
        found = {cell: float(cell == meaning.lower()) for cell in known}
    else:
        raise InputError(f"{column.name!r} is never {meaning!r}. It holds {examples(values, 6)}.")
    if None in found.values():
        raise InputError(
            f"It is unclear which values of {column.name!r} mean that the event happened: it holds "
            f"{examples(map(value_name, values), 6)}. Name the value, as in `--survival "
            f"TIME,{column.name}=VALUE`, or give a column called event with 1 for an event and 0 "
            "for a censored time."
        )
    return np.array([*(found.get(cell, np.nan) for cell in cells), np.nan], float)[codes]


def _events_by_value(cells: list[str], header: str) -> dict[str, float | None]:
    found = {cell: _event(cell) for cell in cells}
    if not all(re.fullmatch(r"\d+|[tfyn]|true|false|yes|no", cell) for cell in cells):
        return found
    if (is_event := _flag_is_event(header)) is None:
        return dict.fromkeys(cells)
    if is_event:
        return found
    if "cnsr" in header.lower():
        # CDISC numbers the reasons for censoring from 1.
        found |= {cell: 1.0 for cell in cells if cell.isdigit() and int(cell)}
    if None in found.values():
        return found
    warn(f"By its name, {header!r} marks censored times, so 0 or false is read as the event.")
    return {cell: float(not flag) for cell, flag in found.items()}


def _flag_is_event(header: str) -> bool | None:
    """Whether 1 means the event in a column with this header, or None if that is unclear."""
    legend = {
        _event(word or word_first) == int(code or code_last)
        for code, word, word_first, code_last in _LEGEND.findall(header.lower())
        if _is_known_word(word or word_first) and (word or word_first) not in ("true", "false")
    }
    if legend:
        return legend.pop() if len(legend) == 1 else None
    words = _words(header.replace(":", " "))
    if not _CENSORING_HEADER.search(words):
        return True
    return False if _NO_EVENT_HEADER.search(words) and not _CONTRARY.search(words) else None


def _event(cell: str) -> float | None:
    # cBioPortal writes the code before the word, as in "0:ALIVE OR DEAD TUMOR FREE".
    parts = [part.strip() for part in cell.split(":", 1)]
    says = [float(bool(_HAPPENED.fullmatch(x))) for x in parts if _is_known_word(x)]
    return says[0] if _is_known_word(parts[0]) and len(set(says)) == 1 else None


def _is_known_word(word: str) -> bool:
    return bool(_HAPPENED.fullmatch(word) or _CENSORED.fullmatch(word))


def matched(labels: Any, **others: Any) -> tuple[pd.Series, list[pd.DataFrame]]:
    """The labels, and each other argument as a frame with the same rows."""
    tables = {name: as_table(name, values) for name, values in others.items()}
    is_series = isinstance(labels, pd.Series) or hasattr(labels, "sample_ids_")
    labels = label_column(labels)
    keyed = [name for name, table in tables.items() if not has_default_index(table)]
    if keyed and has_default_index(labels) and len(ids := tables[keyed[0]].index) == len(labels):
        is_text = ids.dtype.kind not in "iu"
        if is_text:
            warn(
                f"The labels have no sample IDs, so they are taken to be in the order of "
                f"{keyed[0]}. To match by ID, give a Series, or a model that was fitted with IDs."
            )
        # Between two Series, shuffled row numbers still say which sample is which.
        if is_text or not (is_series and ids.isin(labels.index).all()):
            labels = labels.set_axis(ids)
    return labels, [_in_order(name, table, labels.index) for name, table in tables.items()]


def _in_order(name: str, table: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    if table.index.equals(ids):
        return table
    if len(table) == len(ids) and table.index.is_unique and ids.isin(table.index).all():
        return table.reindex(ids)
    is_numbered = ids.equals(pd.RangeIndex(len(ids)))
    names = ids.to_numpy() if is_numbered else np.array(id_strings(ids, "labels"), dtype=object)
    table = indexed_by_ids(table, names) if name == "covariates" else table
    return in_sample_order(table, names, name).set_axis(ids)
