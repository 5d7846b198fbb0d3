"""Results as text: CSV that is safe to open in a spreadsheet, and strict JSON."""

import csv
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from viewfuse.formulas import guard_formula


def write_csv(table: pd.DataFrame, target: Path | IO[str]) -> None:
    """Write the columns of a table, not its index, in UTF-8."""
    table = table.rename(columns=guard_formula)
    texts = [*table.columns]
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            cells = [guard_formula(cell) for cell in table.iloc[:, position]]
            table.isetitem(position, np.array(cells, dtype=object))
            texts += cells
    # Before Python 3.13 a lone carriage return is not quoted, and would start a row of its own.
    has_return = any(isinstance(text, str) and "\r" in text for text in texts)
    quoting = csv.QUOTE_NONNUMERIC if has_return else csv.QUOTE_MINIMAL
    table.to_csv(
        target, index=False, lineterminator="\n", quoting=quoting, errors="backslashreplace"
    )


def json_ready(value: Any) -> Any:
    """Plain lists, dicts, text and numbers. JSON has no NaN or infinity, so those become None."""
    if isinstance(value, np.ndarray | np.generic):
        return json_ready(value.tolist())
    if isinstance(value, Mapping | pd.Series):
        return {str(key): json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [json_ready(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, bool | int | str) else str(value)


def to_json(value: Any) -> str:
    """Indented JSON in ASCII, which any parser and any terminal can take."""
    return json.dumps(json_ready(value), indent=2)
