"""`viewfuse inspect`."""

from typing import Any

from viewfuse.cli.flags import GUESS, Files, Json, Reading
from viewfuse.cli.terminal import aligned, printable, reporting, tell
from viewfuse.errors import examples
from viewfuse.progress import stage

# A table of more columns gets a line for each kind, which names so many of them.
_MAX_COLUMN_LINES = 40
_NAMED_OF_KIND = 6


def inspect(*files: Files, json: Json = False, reading: Reading = GUESS) -> None:
    """Show how your files are understood, and how each view and column would be scaled.

    Nothing is clustered or written. Example:

        viewfuse inspect rna.csv methylation.csv --labels subtypes.csv
    """
    from viewfuse.store.csv_json import to_json
    from viewfuse.workflow.decisions import describe_decisions
    from viewfuse.workflow.inputs import with_places
    from viewfuse.workflow.summary import recorded_warnings

    with reporting(), recorded_warnings(show=False) as heard:
        source = reading.source(files)
        data = source.read()
        data, _ = with_places(source, data, data.metadata)
        with stage("Judging the columns"):
            found = describe_decisions(data, source.options.get("kinds"))
    for warning in heard:
        if warning not in found["notes"]:
            tell(f"Warning: {warning}")
    print(to_json(found) if json else printable("\n".join(_lines(found))))


def _lines(found: dict[str, Any]) -> list[str]:
    from viewfuse.workflow.describe import counted_samples, placed_samples

    by_position = "" if found["first_sample_ids"] else " without IDs, matched by position"
    labels = f"{found['n_classes'] or 0:,} classes, known for {found['n_labelled']:,} samples"
    overview = [
        ("Samples", counted_samples(found) + by_position),
        ("Labels", labels if found["n_classes"] else "none"),
    ]
    if found["positions"]:
        overview.append(("Positions", placed_samples(found["positions"])))
    heading = ("View", "Features", "Kind", "Samples lacking it", "Missing cells", "First features")
    keys = ("name", "n_features", "kind", "n_missing", "n_missing_cells")
    views = [
        (*(view[key] for key in keys), examples(view["first_features"] or []))
        for view in found["views"]
    ]
    lines = [*aligned(overview), "", *aligned([heading, *views])]
    for view in found["views"]:
        lines += _decisions(view)
    for title, key in (("A fit would report", "warnings"), ("Notes", "notes")):
        lines += ["", title, *(f"- {note}" for note in found[key])] if found[key] else []
    return lines


def _decisions(view: dict[str, Any]) -> list[str]:
    """A line for an assay, and one for each column that is judged on its own or set aside."""
    columns, assay = view["columns"] + view["set_aside"], view["assay"]
    if not columns and not assay:
        return []
    what = f"{view['kind']} ({assay['evidence']}). {assay['treatment']}." if assay else "by column"
    groups: dict[Any, list[dict[str, Any]]] = {}
    for at, column in enumerate(columns):
        alike = (column["kind"], "weight" in column, column.get("weight") == 0)
        groups.setdefault(at if len(columns) <= _MAX_COLUMN_LINES else alike, []).append(column)
    rows = aligned([_column_row(group) for group in groups.values()]) if groups else []
    return ["", f"{view['name']}: {what}", *(f"  {row}" for row in rows)]


def _column_row(group: list[dict[str, Any]]) -> tuple[str, str, str]:
    """The kind, the treatment and the names of one column, or of several that are treated alike."""

    def extent(key: str, digits: int) -> str:
        values = sorted(column[key] for column in group)
        ends = (f"{float(f'{value:.{digits}g}'):g}" for value in (values[0], values[-1]))
        return " to ".join(dict.fromkeys(ends))

    first = group[0]
    if "weight" not in first:
        treatment = "set aside"
    elif first["weight"] == 0 or first["kind"] == "constant":
        treatment = "does not count"
    elif first["weight"] is not None:
        treatment = f"weight {extent('weight', 2)}"
    elif all(column["cofactor"] for column in group):
        treatment = f"arcsinh, cofactor {extent('cofactor', 3)}"
    else:
        treatment = {"prose": "words", "categorical": "categories"}.get(first["kind"], "linear")
    names = examples((column["name"] for column in group), _NAMED_OF_KIND)
    return first["kind"], treatment, f"{len(group):,} columns: {names}" if group[1:] else names
