"""Take another level of a result, or name and merge its clusters, without a refit."""

import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from viewfuse import __version__
from viewfuse.base.results import clustered, has_names
from viewfuse.errors import InputError, warn
from viewfuse.preprocessing.schema import match_schema
from viewfuse.progress import stage
from viewfuse.store.folders import SUMMARY, model_path, read_summary
from viewfuse.store.legacy.old_results import add_covariate_codes, event_value, flags_of_release
from viewfuse.store.models import load
from viewfuse.study.answer import NO_EVIDENCE, level_counts
from viewfuse.study.fitted import cluster_sizes, level_sizes
from viewfuse.views import Views
from viewfuse.workflow.checksums import checksums
from viewfuse.workflow.follow_up import Endpoint, without_follow_up
from viewfuse.workflow.inputs import Source, as_in_fit
from viewfuse.workflow.names import read_names
from viewfuse.workflow.relocate import relocate
from viewfuse.workflow.result import Result
from viewfuse.workflow.run import read_with_metadata
from viewfuse.workflow.study import Study
from viewfuse.workflow.summary import recorded_warnings

_NEEDED = ("cluster_sizes", "paths", "read_options", "inputs", "views", "versions")
_OF_THE_FIT = ("within", "fit_warnings")


class Revision:
    """The result in a folder with the files that it was made from, and the changes to make."""

    def __init__(self, results: Path, level: int | None, names: Path | None) -> None:
        is_part = results.name in (SUMMARY, "model.vf") and results.is_file()
        self.results = results.parent if is_part else results
        self.level, self.names = level, names
        self.summary = _summary_in(self.results)
        self.model = load(model_path(self.results))
        if cluster_sizes(self.model).tolist() != self.summary["cluster_sizes"]:
            raise InputError(
                f"The model.vf and the {SUMMARY} in {self.results} are of different results. Put "
                "the right one back, or cluster again."
            )
        self.fitted_with = self.summary.get("revised", {}).get(
            "fitted_with", self.summary["versions"]["viewfuse"]
        )
        self._check_level()
        self.source, self.metadata = self._inputs()

    @property
    def files(self) -> list[Path]:
        """All that the new result must not replace."""
        tables = [path for path in (self.metadata, self.names) if path is not None]
        return [*self.source.files, *tables, *(self.results / x for x in self.summary["files"])]

    def refuse_output(self, directory: Path | None) -> None:
        place = directory and directory.resolve()
        if place is not None and place.exists() and place.samefile(self.results):
            raise InputError(
                f"{directory} is the result to revise, which is never replaced. Choose another "
                "folder with -o."
            )

    def run(self) -> Result:
        summary = self.summary
        with recorded_warnings() as heard:
            start = time.perf_counter()
            model, merged = self._revised()
            seconds = time.perf_counter() - start
            study = self._study()
            add_covariate_codes(model, study.covariates)
            for message in summary.get("fit_warnings", []):
                is_outdated = "all are in one cluster" in message and model.n_clusters_ > 1
                warn(NO_EVIDENCE if is_outdated else message)
            record: dict[str, Any] = {key: summary[key] for key in _OF_THE_FIT if key in summary}
            record["revised"] = {
                "results": str(self.results),
                "level": self.level,
                "names": self.names and str(self.names),
                "merged": merged,
                "fitted_with": self.fitted_with,
            }
            return study.result("revise", model, seconds, record, heard)

    def _check_level(self) -> None:
        counts = [len(sizes) for sizes in level_sizes(clustered(self.model))]
        if self.level is None or self.level < len(counts):
            return
        if not counts:
            raise InputError(
                f"{self.results} has no levels. Leave out --level, or cluster with another -k."
            )
        raise InputError(
            f"{self.results} has no level {self.level}. It has {level_counts(counts)}."
        )

    def _inputs(self) -> tuple[Source, Path | None]:
        """The source and the metadata of the run, where they lie now."""
        summary = self.summary
        if not summary["paths"]:
            from viewfuse.datasets import load_digits

            return Source(reader=load_digits), None

        def found(path: str) -> Path:
            return relocate(Path(path), self.results, summary)

        options = dict(summary["read_options"])
        if "labels" in options:
            options["labels"] = found(options["labels"])
        if options.get("stream") == "dask":
            options["stream"] = True
        embedded, _ = options.pop("embed", None), options.pop("device", None)
        source = Source(tuple(map(found, summary["paths"])), options)
        # A later release may guess otherwise than the one that read the files for the fit, and a
        # later download may be another revision of an encoder.
        if self.fitted_with != __version__ or embedded:
            source = as_in_fit(self.model, source)
        return source, found(summary["metadata"]) if summary["metadata"] else None

    def _revised(self) -> tuple[Any, dict[str, list[int]]]:
        """The new model, and by name the clusters that were merged."""
        with stage("Revising the clusters"):
            model = self.model if self.level is None else self.model.at_level(self.level)
            if self.names is None:
                if has_names(self.model) and not has_names(model):
                    warn(f"The names in {self.results} are not those of a level, and are left out.")
                return model, {}
            names, members = read_names(self.names, model), defaultdict(list)
            for cluster, name in enumerate(model.cluster_names_):
                members[names.get(cluster, name)].append(cluster)
            return model.relabel(names), {name: x for name, x in members.items() if len(x) > 1}

    def _study(self) -> Study:
        """The samples of the fit, read as they were then."""
        source, data, facts, inputs = read_with_metadata(self.source, self.metadata)
        endpoint, followed = None, self.summary.get("survival")
        if followed:
            meaning, adjust = followed.get("event_value"), followed["covariates"]
            endpoint = Endpoint(followed["time"], followed["event"], meaning, adjust)
        data, facts = without_follow_up(data, facts, endpoint)
        if self.fitted_with != __version__:
            # Text may be encoded otherwise by now. What cannot be matched is refused below.
            with suppress(InputError):
                data = match_schema(data, self.model.preprocessor_.schemas, self.summary["method"])
        rows = self._fitted_rows(data)
        if not np.array_equal(rows, np.arange(len(data))):
            data, facts = data[rows], None if facts is None else facts.iloc[rows]
        if endpoint and followed and facts is not None and "event_value" not in followed:
            endpoint = endpoint._replace(meaning=event_value(followed, facts, self.model.labels_))
        inputs += checksums([self.names] if self.names else [])
        return Study(source, inputs, data, facts, self.metadata, self.summary["adjust"], endpoint)

    def _fitted_rows(self, data: Views) -> np.ndarray:
        """The rows of the model's samples, which after --within are only some."""
        rows = pd.Index(data.sample_ids).get_indexer(self.model.sample_ids_)
        now, then = (
            [(x.name, x.n_features, np.asarray(x.feature_names).tolist()) for x in views]
            for views in (data.views, self.model.preprocessor_.schemas)
        )
        if now != then or (rows < 0).any():
            raise InputError(
                f"The files no longer read as they did for {self.results}: they give {data!r}, "
                "with other samples or features than the fit had. Cluster them again."
            )
        return rows


def _summary_in(results: Path) -> dict[str, Any]:
    summary = read_summary(results / SUMMARY)
    if summary and summary.get("command") not in ("cluster", "revise"):
        raise InputError(
            f"{results} was written by `viewfuse {summary.get('command')}`, and holds no model. "
            "Give the results of `viewfuse cluster`."
        )
    if not all(key in summary for key in _NEEDED):
        raise InputError(
            f"{results} holds no {SUMMARY} of viewfuse, or a damaged one. Give the folder that "
            "`viewfuse cluster` wrote."
        )
    return summary if "adjust" in summary else summary | flags_of_release(summary)
