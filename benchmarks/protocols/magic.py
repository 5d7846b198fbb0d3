"""MAGIC under its own paper's protocol."""

from . import Protocol

PENALTIES = (0.01, 1, 10, 100, 1000)

PROTOCOLS = {
    "MAGIC": Protocol(
        grid=lambda dataset, k: [{"penalty": penalty} for penalty in PENALTIES], kmeans_runs=50
    ),
    # The paper gives no stopping rule. This is the other reading: that of SMVSC's program.
    "MAGIC, early stop": Protocol(
        method="MAGIC",
        grid=lambda dataset, k: [{"penalty": penalty, "tol": 1e-3} for penalty in PENALTIES],
        kmeans_runs=50,
        noted={
            "BBC": 83.4,
            "Wikipedia": 61.0,
            "Reuters": 48.9,
            "100Leaves": 76.4,
            "Cora-4view": 59.5,
            "Wiki_fea": 61.2,
        },
    ),
}
