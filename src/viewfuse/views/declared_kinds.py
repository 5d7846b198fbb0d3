"""Tell the kinds that a user gives for views from those for columns, and check their names."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches

from viewfuse.errors import InputError, examples
from viewfuse.tables.column_kinds import COLUMN_KINDS, SYNONYMS
from viewfuse.views.kinds import KINDS

_COLUMNS_SHOWN = 12


def split_kinds(
    kinds: Mapping[str, str] | None, views: Collection[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The kinds of views, and those of columns. A name of both means the view, if the kind can."""
    if not isinstance(kinds, Mapping | None):
        raise InputError(f"kinds={kinds!r} must be a dict, such as {{'postcode': 'categorical'}}.")
    given = {str(name): SYNONYMS.get(kind, kind) for name, kind in (kinds or {}).items()}
    of_views = {name: kind for name, kind in given.items() if name in views and kind in KINDS}
    of_columns = {n: k for n, k in given.items() if n not in of_views and k in COLUMN_KINDS}
    return of_views, of_columns


def check_kinds(
    kinds: Mapping[str, str] | None, views: Collection[str], columns: Collection[str]
) -> None:
    """Refuse a name that no view or column has, and a kind that it cannot have."""
    of_views, of_columns = split_kinds(kinds, views)
    for key, kind in (kinds or {}).items():
        name = str(key)
        if name in of_views or (name in of_columns and name in columns):
            continue
        if name in views or name in columns:
            what, choices = ("View", KINDS) if name in views else ("Column", COLUMN_KINDS)
            raise InputError(
                f"{what} {name!r} cannot be of kind {kind!r}. Choose from: {', '.join(choices)}."
            )
        closest = dict.fromkeys([*get_close_matches(name, columns), *columns])
        raise InputError(
            f"There is no view or column {name!r}. Choose from: {', '.join(views)}"
            + (f", or the columns {examples(closest, _COLUMNS_SHOWN)}." if closest else ".")
        )
