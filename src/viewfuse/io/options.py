"""The options that override a reader's guesses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Every field is a keyword of `viewfuse.read` and a flag of the command line. None means guess.

    Attributes
    ----------
    select : list of str
        The variables, sheets, modalities or files that are views; the rest is set aside.
    label_column : str
        The column, variable or `obs` column that holds the known classes; "none" for no labels.
    samples_in : {"rows", "columns"}, or a dict of those by view name
    mask : str
        The variable that says which sample has which view; "none" to ignore any.
    layer : str, or a dict of those by view name
        The AnnData layer or `obsm` entry to read in place of `X`.
    """

    select: Sequence[str] | None = None
    label_column: str | None = None
    samples_in: str | Mapping[str, str] | None = None
    mask: str | None = None
    layer: str | Mapping[str, str] | None = None


def for_view(option: str | Mapping[str, str] | None, name: str) -> str | None:
    """The value for one view of an option that is given once for all, or by view name."""
    return option.get(name) if isinstance(option, Mapping) else option
