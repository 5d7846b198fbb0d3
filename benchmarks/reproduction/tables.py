"""The tables of docs/paper-tables.md, as text."""

from collections.abc import Mapping, Sequence

import pandas as pd

from reproduction import plan
from reproduction.published import POSTER, TABLE_2, TABLE_3, sets_of
from reproduction.results import Results
from reproduction.scores import METRICS
from viewfuse.store.markup import markdown_table
from viewfuse.workflow.compare.ranks import ranking

TOLERANCE = 3
_BESIDE = ["JoinedKMeans", "JoinedSpectral"]
_NONE = "–"


def all_tables(results: Results, sets: Sequence[str], absent: Mapping[str, str]) -> dict[str, str]:
    """Markdown by the table's name. `sets` are the data sets that are at hand."""

    def having(names: Sequence[str]) -> list[str]:
        return [name for name in names if name in sets]

    magic_sets = having(plan.MAGIC_SETS)
    in_poster = [*POSTER, "SDSNE-km, implicit", "SDSNE-sc, implicit", "SNF", "WNN", *_BESIDE]
    by_metric = {
        x: _beside(results, TABLE_2, [*TABLE_2, *(_BESIDE if x == "ACC" else [])], magic_sets, x)
        for x in METRICS
    }
    tables = {
        "Table 2": pd.concat(by_metric, names=["Score"]).reset_index(level=0),
        "Table 2, ranks": _ranks_three_ways(results, magic_sets),
        "Table 3": _beside(results, TABLE_3, list(TABLE_3), having(sets_of(TABLE_3))),
        "Orthogonal anchors": _anchors(results, magic_sets),
        "Cora": _coras(results, having(plan.CORAS)),
        "MAGIC's protocol": _protocol_steps(results, magic_sets),
        "SDSNE's table": _beside(results, POSTER, in_poster, having(plan.SDSNE_SETS)),
        "Defaults": _defaults(results, having(plan.PAPER_SETS)),
        "Reference figures": _references(results),
        "Not run": _not_run(results, absent),
    }
    return {name: markdown_table(table) for name, table in tables.items() if not table.empty}


def _number(value: float, style: str = ".1f") -> str:
    return _NONE if pd.isna(value) else format(value, style)


def _text(table: pd.DataFrame, style: str = ".1f") -> pd.DataFrame:
    return table.map(_number, style=style).astype(object)


def _titled(table: pd.DataFrame, title: str = "Method") -> pd.DataFrame:
    return table.rename_axis(index=title, columns=None).reset_index()


def _columns(
    results: Results, paper: pd.DataFrame, rows: list[str], sets: list[str], metric: str
) -> dict[str, pd.DataFrame]:
    found = {
        "published": paper.loc[metric].T,
        "tuned†": results.table("tuned", metric),
        "defaults": results.table("defaults", metric),
    }
    return {name: table.reindex(index=rows, columns=sets) for name, table in found.items()}


def _beside(
    results: Results, paper: pd.DataFrame, rows: list[str], sets: list[str], metric: str = "ACC"
) -> pd.DataFrame:
    """Methods by data sets. A cell has our tuned figure, and the published one in brackets."""
    found = _columns(results, paper, rows, sets, metric)
    brackets = found["published"].map(lambda x: "" if pd.isna(x) else f" ({x:.1f})")
    return _titled(_text(found["tuned†"]) + brackets) if sets else pd.DataFrame()


def _ranks_three_ways(results: Results, sets: list[str]) -> pd.DataFrame:
    parts = {}
    for name, table in _columns(results, TABLE_2, list(TABLE_2), sets, "ACC").items():
        if not (found := ranking(table, "MAGIC")).empty:
            parts[f"ACC {name}, {found['sets'].iloc[0]} sets"] = found["mean"].map(_number)
            parts[f"Rank {name}"] = found["rank"].map(_number)
            parts[f"p {name}"] = found["p"].map(lambda p: _number(p, ".2f"))
    return _titled(pd.DataFrame(parts).reindex(TABLE_2.columns).dropna(how="all").fillna(_NONE))


def _anchors(results: Results, sets: list[str]) -> pd.DataFrame:
    rows = ["SMVSC", "SMVSC-orthogonal", "SMVSC-MMA"]
    table = results.table("tuned").reindex(index=rows, columns=sets)
    gains = table.diff().iloc[1:].set_axis(["Gain from weights and λ", "Gain from the anchors"])
    return _titled(pd.concat([_text(table), _text(gains, "+z.1f")]), "ACC tuned†")


def _coras(results: Results, versions: list[str]) -> pd.DataFrame:
    """Each method of Table 2 on each version of Cora, and how far that is from the paper."""
    published = TABLE_2.loc[("ACC", plan.CORAS[0])]
    ours = results.table("tuned").reindex(index=published.index, columns=versions).T
    ours["Mean distance"] = (ours - published).abs().mean(axis=1, skipna=False)
    if (ours := ours.dropna(how="all")).empty:
        return ours
    return _titled(_text(pd.concat([published.to_frame("Published").T, ours])), "ACC tuned†")


def _protocol_steps(results: Results, sets: list[str]) -> pd.DataFrame:
    tuned = results.table("tuned").reindex(["MAGIC", "MAGIC, early stop"])
    curves = {name: results.curve("tuned", "MAGIC", name, "penalty") for name in sets}
    own = {name: curve.loc[10, "own ACC"] for name, curve in curves.items() if not curve.empty}
    table = pd.DataFrame(
        {
            "Published": TABLE_2.loc["ACC"]["MAGIC"],
            "Tuned†": tuned.loc["MAGIC"],
            "Stopped early (tol=0.001), tuned†": tuned.loc["MAGIC, early stop"],
            "λ = 10 and the k-means run of lowest inertia, no labels": pd.Series(own, dtype=float),
        }
    )
    return _titled(_text(table.reindex(sets).T), "MAGIC as published")


def _defaults(results: Results, sets: list[str]) -> pd.DataFrame:
    table = results.table("defaults").reindex(index=plan.CLASSES, columns=sets).dropna(how="all")
    found = ranking(table, "AutoCluster").sort_values("rank")
    if found.empty:
        return found
    styles = {
        "mean": (f"Mean of {found['sets'].iloc[0]}", ".1f"),
        "rank": ("Rank", ".1f"),
        "wins": ("Wins", ".0f"),
        "p": ("p", ".3f"),
        "holm": ("Holm", ".3f"),
    }
    shown = _text(table.loc[found.index])
    for name, (heading, style) in styles.items():
        shown[heading] = _text(found[[name]], style)[name]
    return _titled(shown)


def gap(ours: float, noted: float | tuple[float, float]) -> float:
    """How far a figure lies above (positive) or below a reference figure or range."""
    low, high = noted if isinstance(noted, tuple) else (noted, noted)
    return ours - min(max(ours, low), high)


def _references(results: Results) -> pd.DataFrame:
    """How many reference figures each method meets, and those that it misses."""
    tuned, lines = results.table("tuned"), []
    for row, protocol in plan.PROTOCOLS.items():
        found = tuned.reindex([row]).iloc[0].dropna()
        gaps = {x: gap(found[x], protocol.noted[x]) for x in protocol.noted if x in found}
        far = [f"{name} {off:+.1f}" for name, off in gaps.items() if abs(off) > TOLERANCE]
        if gaps:
            lines.append((row, f"{len(gaps) - len(far)} of {len(gaps)}", ", ".join(far)))
    return pd.DataFrame(lines, columns=["Method", "Within 3 points", "Ours less theirs"])


def _not_run(results: Results, absent: Mapping[str, str]) -> pd.DataFrame:
    lines = [
        (", ".join(name for name in absent if absent[name] == reason), f"Not available: {reason}")
        for reason in dict.fromkeys(absent.values())
    ]
    for (row, name), kept in plan.SHORTCUTS.items():
        if (row, name) in results.shortened:
            only = ", ".join(f"{key} = {value:g}" for key, value in kept.items())
            lines.append((name, f"{row} tuned† ran only with {only}. --full runs the rest."))
    for fit in results.failures.drop_duplicates(["column", "row", "dataset"]).itertuples():
        lines.append((fit.dataset, f"{fit.row} ({fit.column}) was refused: {fit.error}"))
    return pd.DataFrame(lines, columns=["Data set", "Reason"])
