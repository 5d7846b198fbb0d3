"""The papers' figures in per cent. The CSV files beside this one are their three tables."""

from pathlib import Path

import pandas as pd


def _read(name: str) -> pd.DataFrame:
    # OOM is the paper's mark for a program that ran out of memory.
    path = Path(__file__).with_name(f"{name}.csv")
    return pd.read_csv(path, index_col=["metric", "set"], na_values="OOM")


TABLE_2, TABLE_3, POSTER = map(_read, ("magic_table2", "magic_table3", "sdsne_table"))


def sets_of(table: pd.DataFrame) -> list[str]:
    return list(table.index.unique("set"))
