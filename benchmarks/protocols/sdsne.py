"""SDSNE with the settings that its authors tuned for each set and each way to assign labels."""

from . import Protocol

_NAMES = ("n_neighbors", "fusion_weight", "penalty", "learning_rate")
_SETTINGS = {
    "spectral": {
        "BBCSport": (14, 2 / 3, 0.769, 1e-4),
        "MSRC-v1": (16, 1 / 1.769, 0.769, 1e-4),
        "100Leaves": (12, 1 / 1.3, 0.3, 1e-4),
        "3Sources": (16, 1 / 1.769, 0.769, 1e-4),
        "Scene-15": (7, 1 / 1.769, 0.769, 1e-5),
    },
    "kmeans": {
        "BBCSport": (59, 2 / 3, 0.1, 1e-4),
        "MSRC-v1": (15, 1.0, 0.769, 1e-5),
        "100Leaves": (14, 1 / 1.2, 0.769, 1e-4),
        "3Sources": (40, 2 / 3, 0.1, 1e-4),
        "Scene-15": (12, 1 / 4, 0.769, 1e-5),
    },
}


def _protocol(assign_labels, noted=(), **fixed):
    tuned = _SETTINGS[assign_labels]

    def grid(dataset, k):
        # Where we do not know the authors' settings, those of `as_published` stand.
        settings = dict(zip(_NAMES, tuned.get(dataset, ()), strict=False))
        return [{**settings, "assign_labels": assign_labels, **fixed}]

    return Protocol(grid=grid, noted=dict(zip(tuned, noted, strict=False)), method="SDSNE")


PROTOCOLS = {
    "SDSNE-sc": _protocol("spectral", noted=(98.5, 93.3, 92.9, 93.5)),
    "SDSNE-km": _protocol("kmeans", noted=(85.1, 92.9, 90.3, 75.7)),
    "SDSNE-sc, implicit": _protocol("spectral", solver="implicit"),
    "SDSNE-km, implicit": _protocol("kmeans", solver="implicit"),
}
