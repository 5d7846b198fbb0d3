"""The answer in plain words: how many groups, how sure, which views, what to watch out for."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from viewfuse.base.results import (
    IN_CONFLICT,
    at_max_clusters,
    found_nothing,
    is_revised,
    revision_of,
    too_few_to_tell,
)
from viewfuse.study.domains import are_domains
from viewfuse.study.fitted import (
    DISSOLVED,
    STABLE,
    candidates,
    cluster_sizes,
    finding,
    has_levels,
    level_sizes,
)
from viewfuse.study.relations import Relation
from viewfuse.study.wording import capitalized, cluster_list, counted, listed, share_text, short

KNOWN_LABELS = "the known labels"
DISTINCTNESS = {True: "distinct", False: "part of a continuum"}
NO_EVIDENCE = "The fit found no evidence of separate groups. These are merely its best splits."
_NO_PATTERN = "Neighbours are no more alike than other samples of their section"
_LINKS = ("strong", "moderate", "weak")
_MIN_GROUP_SIZE = 5
_MAX_NAMED = 40
# Another number of clusters is a rival if it has this share of the chosen one's support. The score
# would not do, since any cut that resembles the best one scores high. It serves only for models of
# format version 1, which have no support.
_MIN_RIVAL_SHARE = {"support": 0.25, "score": 0.7}
# The relative change of the objective in a step, below which a fit has converged.
_MAX_SETTLED_CHANGE = 1e-3
_ADVICE = {
    "Outliers": "Such a sample still has a label, which means little.",
    "Conflicts": "Check for a mix-up of samples between the views.",
}


def distinctness(distinct: Sequence[bool], names: Sequence[str] = ()) -> str:
    """
    >>> distinctness([True, False, False])
    'cluster 0 is distinct; clusters 1 and 2 are part of a continuum'
    """
    parts = []
    for value, words in DISTINCTNESS.items():
        numbers = np.flatnonzero(np.equal(distinct, value))
        if len(numbers) == len(distinct):
            return f"every cluster is {words}"
        named = cluster_list(numbers, names, _MAX_NAMED)
        named = named if len(numbers) <= _MAX_NAMED else counted(len(numbers), "cluster")
        parts.append(f"{named} {'are' if len(numbers) > 1 else 'is'} {words}")
    return "; ".join(parts)


def level_counts(counts: Sequence[int]) -> str:
    """
    >>> level_counts([2, 5])
    '2 clusters in level_0 and 5 in level_1'
    """
    amounts = [counted(counts[0], "cluster"), *(f"{count:,}" for count in counts[1:])]
    return listed(f"{amount} in level_{at}" for at, amount in enumerate(amounts))


def flagged(n_outliers: int, n_conflicts: int) -> dict[str, str]:
    """A heading and a phrase for each kind of doubtful sample that there is."""
    kinds = {
        "Outliers": (n_outliers, "like no cluster (column outlier)"),
        "Conflicts": (
            n_conflicts,
            f"whose views point to different clusters (column conflict above {IN_CONFLICT})",
        ),
    }
    return {name: f"{counted(n, 'sample')} {text}" for name, (n, text) in kinds.items() if n}


def headline(model: Any) -> str:
    samples = counted(len(model.labels_), "sample")
    if too_few_to_tell(model):
        return f"Too little data to tell groups in {samples}"
    if found_nothing(model):
        return f"No {'domains' if are_domains(model) else 'separate groups'} in {samples}"
    if are_domains(model) and model.preprocessor_.tissue.time:
        return f"{counted(model.n_clusters_, 'tissue domain')} in {samples}"
    # Any data can be cut into clusters. They are called groups if a gap sets one apart.
    noun = "group" if has_levels(model) and model.distinct_.any() else "cluster"
    return f"{counted(model.n_clusters_, noun)} in {samples}"


def first_answers(model: Any) -> dict[str, str]:
    """The questions that a reader has first, each with its answer."""
    found = {"How many groups": _how_many(model)}
    if not has_levels(model) and model.n_clusters_ > 1:
        found["How clear-cut"] = (
            f"Not tested: {type(model).__name__} does not check for gaps between its clusters. "
            "AutoCluster does."
        )
    if has_levels(model):
        if model.n_clusters_ > 1:
            borders = distinctness(model.distinct_, model.cluster_names_)
            found["How clear-cut"] = f"{capitalized(borders)}."
        found["Which levels"] = f"{level_counts([len(sizes) for sizes in level_sizes(model)])}."
    return found | {"How sure": _how_sure(model), "Which views mattered": _which_views(model)}


def cautions(model: Any) -> list[str]:
    """What the model alone gives reason to doubt."""
    sizes, names, found = cluster_sizes(model), model.cluster_names_, []
    if are_domains(model) and not model.preprocessor_.tissue.time and len(sizes) > 1:
        found.append(f"{_NO_PATTERN}, so these clusters are no domains.")
    stability = finding(model, "stability_")
    if stability is not None and len(weak := np.flatnonzero(stability < DISSOLVED)):
        found.append(
            f"Draw no conclusions from {cluster_list(weak, names)} (stability below {DISSOLVED}) "
            "without other evidence."
        )
    if len(sizes) > 1 and len(tiny := np.flatnonzero(sizes < _MIN_GROUP_SIZE)):
        found.append(
            f"There are fewer than {_MIN_GROUP_SIZE} samples in {cluster_list(tiny, names)}. "
            "They may be outliers rather than a group."
        )
    if len(sizes) > 1 and sizes.max() > 0.9 * sizes.sum():
        share = sizes.max() / sizes.sum()
        largest = capitalized(cluster_list([int(sizes.argmax())], names))
        found.append(f"{largest} holds nearly all samples ({share:.1%}).")
    if has_levels(model):
        doubts = flagged(model.outliers_.sum(), np.sum(model.conflict_ > IN_CONFLICT))
        found += [f"{name}: {text}. {_ADVICE[name]}" for name, text in doubts.items()]
    if (n_fitted := fitted_part(model)) is not None:
        how = (
            "The components and the rare regions were learned from all samples, but the graph was "
            f"built on {n_fitted:,} landmarks, so a very rare group close to a large one"
            if has_levels(model)
            else f"{n_fitted:,} samples were clustered and the others assigned to those clusters, "
            "so a very rare group"
        )
        found.append(f"{how} may be missed. Raise max_samples to look for one.")
    if stopped_early(model):
        found.append(
            f"The fit was still improving at its limit of {counted(model.max_iter, 'iteration')}. "
            "A larger max_iter may change the clusters."
        )
    return found


def fitted_part(model: Any) -> int | None:
    """How many samples were fitted, if that was not all of them."""
    n_fitted = getattr(model, "choices_", {}).get("max_samples", len(model.labels_))
    return n_fitted if n_fitted < len(model.labels_) else None


def stopped_early(model: Any) -> bool:
    """Whether the objective was still moving when the iterations ran out."""
    history, limit = finding(model, "objective_history_"), getattr(model, "max_iter", None)
    if history is None or not isinstance(limit, int) or getattr(model, "n_iter_", 0) < limit:
        return False
    if len(history) < 2:
        return True
    return abs(history[-1] - history[-2]) > _MAX_SETTLED_CHANGE * abs(history[-2])


def unknown_samples(run: Mapping[str, Any]) -> str:
    """
    >>> unknown_samples({"unknown_labels": {"unknown": 190, "?": 2}})
    '192 samples labelled "unknown" or "?"'
    """
    names = " or ".join(f'"{short(name)}"' for name in run["unknown_labels"])
    return f"{counted(sum(run['unknown_labels'].values()), 'sample')} labelled {names}"


def unknown_cautions(run: Mapping[str, Any]) -> list[str]:
    if "scores_without_unknown" not in run:
        return []
    return [
        f"The accuracy of {run['scores']['accuracy']:.1%} treats {unknown_samples(run)} as a "
        f"class to be found. Without them it is {run['scores_without_unknown']['accuracy']:.1%}."
    ]


def what_they_match(related: Sequence[Relation]) -> str:
    """The metadata that go with the clusters."""
    parts = [
        f"{verdict}ly with {listed(names, 5)}"
        for verdict in _LINKS
        if (names := [short(r.name) for r in related if r.verdict == verdict])
    ]
    text = f"The clusters go {'; '.join(parts)}."
    if not parts:
        tested = [short(r.name) for r in related if not r.untested]
        text = f"No link shows between the clusters and {listed(tested)}." if tested else ""
    linked = [r for r in related if r.verdict in _LINKS and r.name != KNOWN_LABELS]
    if unsure := [short(r.name) for r in related if r.is_linked and r.p_value >= 0.05]:
        text += (
            f" The link to {listed(unsure)} is not proven by a test that counts each patch of "
            "neighbours only once."
        )
    if inside := [short(r.name) for r in linked if r.feature_of]:
        text += f" But the views hold {listed(inside)} too, so that is no independent check."
    if any(r.verdict == "strong" and not (r.feature_of or r.is_technical) for r in linked):
        text += " If a strong link is to how the samples were handled, suspect a batch effect."
    if untested := [f"{short(r.name)} ({r.untested})" for r in related if r.untested]:
        text += f" Not tested: {listed(untested, 3)}."
    return text.strip()


def _how_many(model: Any) -> str:
    sizes, method = cluster_sizes(model), type(model).__name__
    if found_nothing(model):
        reason = (
            "There are too few distinct samples to tell whether there are groups"
            if too_few_to_tell(model)
            else f"{method} found no evidence of separate groups"
        )
        if are_domains(model) and not model.preprocessor_.tissue.time:
            return (
                f"{_NO_PATTERN}, so all samples are in one cluster. Check that the positions "
                "belong to the samples. For cell types, cluster without domains."
            )
        anyway = "To split them anyway, give a number of clusters."
        if has_levels(model):
            anyway += " Or see the levels, which hold the best splits all the same."
        return f"{reason}, so all samples are in one cluster. {anyway}"
    low, high = sizes[sizes > 0].min(), sizes.max()
    spread = f"{low:,} to {high:,} samples" if low < high else counted(high, "sample")
    found = f"{counted(model.n_clusters_, 'cluster')} of {spread}"
    if are_domains(model) and model.preprocessor_.tissue.time:
        found += ", which are regions of the tissue rather than cell types"
    if is_revised(model):
        level, is_merged = revision_of(model)
        if not is_merged:
            return f"{found}. They are those of level_{level}."
        some = "some" if level is None else f"some of level_{level}"
        return f"{found}, after {some} were merged by hand."
    if model.n_clusters != "auto":
        others = "" if has_levels(model) else ", and other numbers were not tried"
        return f"{found}. You asked for {model.n_clusters:,}{others}."
    if at_max_clusters(model):
        return f"{found}. That is all that max_clusters allows, and the data may hold more."
    return f"{found}. {method} chose that number from the data{_other_numbers(model)}."


def _other_numbers(model: Any) -> str:
    """How the chosen number of clusters stands in `candidates_`, as the end of a sentence."""
    table = candidates(model)
    if table is None or len(table) < 2 or not table["chosen"].any():
        return ""
    own, others = table[table["chosen"]].iloc[0], table[~table["chosen"]].set_index("n_clusters")
    if others["score"].max() > own["score"]:
        best = others["score"].idxmax()
        return f": gaps or valleys set these apart, although {best} clusters have the best score"
    measure = "support" if "support" in table else "score"
    least = _MIN_RIVAL_SHARE[measure] * own[measure]
    rivals = others[measure][others[measure] >= least].nlargest(3)
    if rivals.empty:
        return f", and no other number comes close in {measure}"
    if rivals.max() > own[measure]:
        return f" by its score, but {rivals.idxmax()} clusters have more support"
    return (
        f", but {listed(sorted(rivals.index)).replace(' and ', ' or ')} clusters are plausible too"
    )


def _how_sure(model: Any) -> str:
    if model.n_clusters_ == 1:
        return "With one cluster there is no split to test."
    stability = finding(model, "stability_")
    if stability is None:
        return (
            f"Not measured: this {type(model).__name__} run did not test whether its clusters "
            "recur. AutoCluster does by default. You can also compare seeds or methods."
        )
    names = model.cluster_names_
    stable, weak = stability >= STABLE, stability < DISSOLVED
    share = cluster_sizes(model)[stable].sum() / len(model.labels_)
    again = "when a random part of the samples is clustered again"
    if are_domains(model):
        again = "when patches of the tissue get random weights and are clustered again"
    if stable.all():
        return f"Stable. All {len(stable)} clusters come back {again}."
    if not (stability < STABLE).any():
        unknown = cluster_list(np.flatnonzero(~stable), names)
        return f"Not measured for {unknown}. All others come back {again}."
    verdict = "Mostly stable" if share >= 0.75 else "Partly stable" if share >= 0.3 else "Unsure"
    text = f"{verdict}. No cluster comes back intact {again}."
    if stable.any():
        text = (
            f"{verdict}. {stable.sum()} of the {len(stable)} clusters, with {share_text(share)} "
            f"of the samples, come{'s' * int(stable.sum() == 1)} back {again}."
        )
    if len(loose := np.flatnonzero((stability < STABLE) & ~weak)):
        text += f" The borders of {cluster_list(loose, names)} shift."
    if weak.any():
        who = capitalized(cluster_list(np.flatnonzero(weak), names))
        text += f" {who} dissolve{'s' * int(weak.sum() == 1)}."
    if len(untested := np.flatnonzero(np.isnan(stability))):
        text += f" It was not measured for {cluster_list(untested, names)}."
    return text


def _which_views(model: Any) -> str:
    weights = pd.Series(model.view_weights_, [short(name) for name in model.view_names_])
    if len(weights) == 1:
        return f"There was only one, {weights.index[0]}."
    used = weights[weights > 0].sort_values(ascending=False, kind="stable")
    if len(used) == 1:
        text = f"Only {used.index[0]} counted."
    elif used.max() - used.min() < 0.005:
        text = f"Equal weight went to {listed(used.index)}."
    else:
        text = f"The weight went to {listed(f'{v} ({w:.0%})' for v, w in used.items())}."
    if len(used) < len(weights):
        text += f" The result does not rest on {listed(weights.index[weights == 0])}."
    if getattr(model, "view_weights", None) is not None:
        text += " The weights were set beforehand, not learned."
    separation = finding(model, "separation_")
    if separation is not None and separation.shape[1] > 1 and model.n_clusters_ > 1:
        mean = separation.mean().sort_values(ascending=False)
        if mean.iloc[0] - mean.iloc[1] > 0.1:
            text += f" On its own, {short(mean.index[0])} sets the clusters apart best."
    return text
