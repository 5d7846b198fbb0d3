"""The few lines that `cluster`, `revise` and `predict` print at their end."""

import math
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from viewfuse.cli.terminal import aligned
from viewfuse.errors import examples
from viewfuse.store.folders import CLUSTER_NAMES
from viewfuse.study.answer import distinctness, flagged, level_counts, unknown_samples
from viewfuse.study.fitted import stability_text
from viewfuse.study.survival import log_rank_text
from viewfuse.study.validation import FAILS, UNKNOWN
from viewfuse.study.wording import counted, listed
from viewfuse.workflow.describe import counted_samples, placed_samples

_MAX_LISTED = 12
_MAX_NAMED = 40
_SCORES = {"accuracy": "ACC", "nmi": "NMI", "ari": "ARI", "purity": "purity", "f_score": "F-score"}


def findings(summary: dict[str, Any]) -> list[str]:
    """The headline, and a table of what else the summary of a run holds."""

    method, n_clusters = summary["method"], summary["n_clusters"]
    samples = counted_samples(summary)
    noun, groups = ("tissue domain", "domains") if summary["domains"] else ("cluster", "groups")
    clusters = counted(n_clusters, noun)
    if within := summary.get("within"):
        samples = f"the {samples} of cluster {within['cluster']} of {within['model']}"
    seconds = f"in {summary['seconds']:.1f} s"
    anyway = "To split them anyway, give -k."
    if summary.get("levels"):
        anyway = "The levels in labels.csv hold the best splits all the same; or give -k."
    if summary.get("no_structure"):
        headline = (
            f"{method} found no structure in {samples} {seconds}: the data gives no evidence of "
            f"separate {groups}, so all samples are in one cluster. {anyway}"
        )
    elif summary.get("too_few_samples"):
        headline = (
            f"{method} left {samples} in one cluster {seconds}: too few are distinct to tell "
            f"whether there are groups. {anyway}"
        )
    elif summary["command"] == "predict":
        headline = f"Assigned {samples} to the {clusters} of the {method} model {seconds}."
    elif summary["command"] == "revise":
        level = "" if summary.get("level") is None else f" (level_{summary['level']})"
        headline = (
            f"Revised {summary['revised']['results']} without a refit: {clusters}{level} in "
            f"{samples}."
        )
    else:
        chosen = ", a number that it chose," if summary["settings"]["n_clusters"] == "auto" else ""
        headline = f"{method} found {clusters}{chosen} in {samples} {seconds}."
        if summary.get("at_max_clusters"):
            headline += " That is all that max_clusters allows, and there may be more."

    rows = [("Cluster sizes", _listed(summary["cluster_sizes"], "{:,}".format))]
    if names := summary.get("cluster_names"):
        rows = _named_sizes(names, summary["cluster_sizes"])
    for name, merged in summary.get("revised", {}).get("merged", {}).items():
        rows.append(("Merged", f"{name}, from the earlier clusters {', '.join(map(str, merged))}"))
    if summary["domains"] and summary["positions"]:
        rows.append(("Positions", placed_samples(summary["positions"])))
    elif summary["positions"] and summary["command"] == "cluster":
        rows.append(("Positions", "not used by the fit; add --domains to find regions of tissue"))
    for name, encoder in summary["encoders"].items():
        rows.append(("Encoder", f"{encoder['model']} for {name}"))
    if summary["prose"] and summary["command"] == "cluster":
        advice = "--embed would compare what it means"
        rows.append(("Prose", f"{examples(summary['prose'])} counted by its words; {advice}"))
    if count := summary["n_without_data"]:
        lacked = "data or a position" if summary["domains"] else "data or links"
        rows.append(("No cluster", f"{count:,} without {lacked}, labelled -1"))
    if n_clusters > 1 and not all(map(math.isnan, summary.get("stability", ()))):
        rows.append(("Stability", _listed(summary["stability"], stability_text)))
    if "levels" in summary:
        rows += _levels_and_flags(summary)
    elif summary.get("n_outliers"):
        rows.append(("Outliers", f"{summary['n_outliers']:,} like no cluster"))
    if summary["command"] != "predict":
        weights = sorted(summary["view_weights"].items(), key=lambda pair: -pair[1])
        shown = [f"{name} {weight:.2f}" for name, weight in weights[:_MAX_LISTED]]
        rows.append(("View weights", ", ".join(shown + ["..."] * (len(weights) > len(shown)))))
    if covariates := summary.get("covariates"):
        names = [
            name + " (no effect found)" * (not row["removed"]) for name, row in covariates.items()
        ]
        rows.append(("Adjusted for", ", ".join(names)))
    if links := summary.get("links"):
        rows.append(("Metadata", _links(links)))
    if checked := summary.get("validation"):
        count = sum(row["replicated"] for row in checked)
        if any(row["verdict"] != UNKNOWN for row in checked):
            rows.append(("Replicated", f"{count:,} of {clusters}"))
        for title, verdict in (("Not replicated", FAILS), ("Cannot tell", UNKNOWN)):
            if reasons := [row["reason"] for row in checked if row["verdict"] == verdict]:
                why = "; ".join(dict.fromkeys(reasons))
                rows.append((title, f"{len(reasons):,} of {clusters}: {why}"))
    if found := summary.get("survival"):
        rows.append(("Survival", _survival(found)))
    if scores := summary["scores"]:
        labelled = f"{summary['n_labelled']:,} labelled samples in {summary['n_classes']:,} classes"
        rows += [("Scores", _scored(scores)), ("", f"against {labelled}")]
    if scores := summary.get("scores_without_unknown"):
        rows += [("", _scored(scores)), ("", f"without the {unknown_samples(summary)}")]
    if unseen := set(summary["notes"]) - set(summary["warnings"]):
        rows.append(
            ("Notes", f"{len(unseen)} on how the input was read; --json or inspect lists them")
        )
    return [headline, *(f"  {line}" for line in aligned(rows))]


def _named_sizes(names: Sequence[str], sizes: Sequence[int]) -> list[tuple[str, str]]:
    lines = aligned([(at, size, names[at]) for at, size in enumerate(sizes[:_MAX_NAMED])])
    if len(names) > _MAX_NAMED:
        lines.append(f"and {len(names) - _MAX_NAMED:,} more")
    return [("" if at else "Cluster, size, name", line) for at, line in enumerate(lines)]


def next_steps(summary: dict[str, Any], directory: Path) -> list[str]:
    """The commands that take another level of a result, and that name its clusters."""
    if CLUSTER_NAMES not in summary["files"] or "cluster_names" in summary:
        return []
    command, steps = f"  viewfuse revise {shlex.quote(str(directory))}", []
    now = summary.get("level")
    if others := [at for at in range(len(summary.get("levels", ()))) if at != now]:
        counts = [x["n_clusters"] for x in summary["levels"]]
        level = next((at for at in others if counts[at] > summary["n_clusters"]), others[-1])
        folder = shlex.quote(str(directory / f"level_{level}"))
        steps += ["To take another level:", f"{command} --level {level} -o {folder}"]
    if summary["n_clusters"] > 1:
        source = summary["names_suggested_by"]
        names, folder = (shlex.quote(str(directory / x)) for x in (CLUSTER_NAMES, "named"))
        edit = f"check the names from {source} in" if source else "fill in"
        steps += [
            f"To name or merge clusters, {edit} {CLUSTER_NAMES}, then:",
            f"{command} --names {names} -o {folder}",
        ]
    return steps


def _links(links: list[dict[str, Any]]) -> str:
    tested = [x for x in links if not x["untested"]]
    linked = [
        f"{x['column']} ({x['strength']:.2f})" for x in tested if x["verdict"] != "no evidence"
    ]
    parts = [f"linked with {listed(linked, 4)}"] if linked else []
    if n_unlinked := len(tested) - len(linked):
        parts.append(f"no link shows in {counted(n_unlinked, 'column')}")
    if n_untested := len(links) - len(tested):
        parts.append(f"{counted(n_untested, 'column')} not tested")
    return "; ".join(parts)


def _scored(scores: dict[str, float]) -> str:
    return ", ".join(f"{short} {scores[name]:.3f}" for name, short in _SCORES.items())


def _levels_and_flags(summary: dict[str, Any]) -> list[tuple[str, str]]:
    rows = []
    if summary["n_clusters"] > 1:
        rows.append(("Borders", distinctness(summary["distinct"])))
    if counts := [level["n_clusters"] for level in summary["levels"]]:
        rows.append(("Levels", level_counts(counts)))
    return rows + list(flagged(summary["n_outliers"], summary["n_conflicts"]).items())


def _survival(found: dict[str, Any]) -> str:
    if math.isnan(found["p_value"]):
        return "not tested"
    n_events = sum(row["n_events"] for row in found["clusters"])
    text = f"{log_rank_text(found['p_value'], found['n_permutations'])} from {n_events:,} events"
    if found["covariates"] and not math.isnan(found["adjusted_p_value"]):
        text += f"; adjusted p = {found['adjusted_p_value']:.2g}"
    return text


def _listed(values: Sequence[float], text: Callable[[float], str]) -> str:
    if len(values) > _MAX_LISTED:
        known = [value for value in values if not math.isnan(value)]
        return f"from {text(min(known))} to {text(max(known))}"
    return "  ".join(map(text, values))
