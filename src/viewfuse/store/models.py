"""Save a fitted model, and open it again without running anything that the file says."""

import os
from pathlib import Path
from typing import Any

from viewfuse.base import MultiViewClusterer
from viewfuse.errors import InputError
from viewfuse.methods import METHODS
from viewfuse.store.model_file import ModelFile, open_model_file, write_model_file
from viewfuse.store.model_state import StateReader, StateWriter

# Every class that a model file may hold: estimators, dataclasses and named tuples. The names on
# the left are in users' files and never change; a class may move or be renamed on the right.
CLASSES = {
    **{method.class_name: f"{method.module}:{method.class_name}" for method in METHODS.values()},
    # From new samples to scaled views.
    "Intake": "viewfuse.preprocessing.preprocessor:Preprocessor",
    "PlaceholderLimits": "viewfuse.preprocessing.placeholders:PlaceholderLimits",
    "Profiles": "viewfuse.preprocessing.mean_profiles:Profiles",
    "Columns": "viewfuse.preprocessing.columns:Columns",
    "Counting": "viewfuse.preprocessing.depth:Counting",
    "Limits": "viewfuse.views.wild_cells:Limits",
    "Recipe": "viewfuse.scaling:Recipe",
    "ScaledMatrix": "viewfuse.core.scaled:ScaledMatrix",
    "Scaler": "viewfuse.preprocessing.scaler:Scaler",
    "TextColumn": "viewfuse.tables.text:TextColumn",
    "PretrainedEncoder": "viewfuse.views.embedding:Encoder",
    "ViewSchema": "viewfuse.preprocessing.schema:ViewSchema",
    # The removal of covariates.
    "Correction": "viewfuse.preprocessing.covariates.correction:Correction",
    "Covariate": "viewfuse.preprocessing.covariates.encoding:Covariate",
    "CovariateComponents": "viewfuse.preprocessing.covariates.correction:Components",
    "CovariateDesign": "viewfuse.preprocessing.covariates.correction:Design",
    "CovariateMixture": "viewfuse.preprocessing.covariates.mixture:Mixture",
    "RowScaling": "viewfuse.preprocessing.covariates.correction:RowScaling",
    # The smoothing of a tissue.
    "Tissue": "viewfuse.preprocessing.tissue.smoothing:Tissue",
    # The predictors, each followed by its parts.
    "AnchorPredictor": "viewfuse.anchor.predictor:AnchorPredictor",
    "Adapter": "viewfuse.anchor.adapt:Adapter",
    "Closeness": "viewfuse.anchor.aimc:Closeness",
    "Encoder": "viewfuse.anchor.sweep:Encoder",
    "Memberships": "viewfuse.anchor.sweep:Memberships",
    "Scores": "viewfuse.anchor.sweep:Scores",
    "BmvcPredictor": "viewfuse.anchor.bmvc:BmvcPredictor",
    "GaussianKernel": "viewfuse.anchor.bmvc:GaussianKernel",
    "CenterPredictor": "viewfuse.baseline.joined_kmeans:CenterPredictor",
    "LmvscPredictor": "viewfuse.anchor.lmvsc:LmvscPredictor",
    "RcaglPredictor": "viewfuse.anchor.rcagl:RcaglPredictor",
    "SfmcPredictor": "viewfuse.anchor.sfmc:SfmcPredictor",
    "VotePredictor": "viewfuse.graph.neighbor_vote:VotePredictor",
    "LevelPredictor": "viewfuse.auto.predictor:LevelPredictor",
    "Border": "viewfuse.auto.predictor:Border",
    "Conflict": "viewfuse.auto.conflict:Conflict",
    "Gaussians": "viewfuse.auto.predictor:Gaussians",
    "Grouping": "viewfuse.auto.predictor:Grouping",
    "LevelEvidence": "viewfuse.auto.evidence:LevelEvidence",
    "Spread": "viewfuse.core.spread:Spread",
    "ViewMap": "viewfuse.auto.components:ViewMap",
    "Space": "viewfuse.auto.space:Space",
    # AutoCluster's predictor of format 1, which stays with a model that is saved again.
    "VotingPredictor": "viewfuse.store.legacy.voting:VotingPredictor",
    "Discriminant": "viewfuse.store.legacy.voting:Discriminant",
    "Placement": "viewfuse.store.legacy.voting:Placement",
    "Projection": "viewfuse.store.legacy.voting:Projection",
}
_FITTED = ("labels_", "sample_ids_", "view_names_", "view_weights_", "n_clusters_")


def save(model: MultiViewClusterer, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file, whole or not at all. An existing file is replaced.

    Parameters
    ----------
    model : a fitted viewfuse estimator
    path : str or path
        By custom it ends in ".vf". The file holds the fitted samples' IDs and results, and for
        graph methods their data too, so share it as you would share those. A `random_state` that
        is a generator is saved as None.
    """
    if not _is_fitted(model):
        raise InputError(
            f"Only a fitted viewfuse estimator can be saved, which this {type(model).__name__} is "
            "not. Call fit first, then save(model, path)."
        )
    writer = StateWriter(CLASSES)
    write_model_file(Path(path).expanduser(), writer.encode(model), writer.members)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that `save` or `viewfuse cluster` wrote. No code from the file is run.

    Raises
    ------
    InputError
        If the file is damaged or edited, is no model, or needs a later release of viewfuse.
    """
    with open_model_file(Path(path).expanduser()) as file:
        if file.version > 1:
            model = _decode(file, CLASSES)
            if hasattr(model, "levels_") and not hasattr(model, "_evidence"):
                from viewfuse.store.legacy.old_levels import add_level_evidence

                add_level_evidence(model)
            return model
        # The upgrade imports every method, which a current file need not wait for.
        from viewfuse.store.legacy import version1

        model = _decode(file, CLASSES | version1.RECORDS)
        version1.upgrade(model)
        return model


def _decode(file: ModelFile, classes: dict[str, str]) -> Any:
    model = StateReader(file, classes).decode(file.model)
    if not _is_fitted(model):
        raise ValueError("it holds no fitted estimator")
    return model


def _is_fitted(model: Any) -> bool:
    return isinstance(model, MultiViewClusterer) and all(hasattr(model, name) for name in _FITTED)
