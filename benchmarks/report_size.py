"""The size of report.html, and the time that it adds to the fit that it describes.

    python benchmarks/report_size.py [N_SAMPLES ...]

The data is planted: 10 groups in three views, with sample IDs, known labels, a metadata table and
a tenth of the samples lacking one view. The first row includes loading Matplotlib.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import hardware, print_table, timed

import viewfuse as vf
from viewfuse.datasets import make_planted


def measure(n_samples: int) -> list[object]:
    rng, planted = np.random.default_rng(0), make_planted(n_samples, 10)
    ids = pd.Index([f"AAACCTGAGAAACCAT-{row}" for row in range(n_samples)])
    planted[planted.names[-1]][rng.random(n_samples) < 0.1] = np.nan
    tables = {name: pd.DataFrame(planted[name], ids, copy=False) for name in planted.names}
    data = vf.Views(tables, labels=planted.labels)
    facts = {"batch": rng.choice(list("ABCD"), n_samples), "age": rng.normal(60, 9, n_samples)}
    metadata = pd.DataFrame(facts, ids)
    fit_seconds, model = timed(lambda: vf.AutoCluster(random_state=0).fit(data))

    def write(path: Path) -> int:
        from viewfuse.report import write_report

        write_report(model, data, path, metadata=metadata)
        return path.stat().st_size

    with tempfile.TemporaryDirectory() as folder:
        seconds, size = timed(lambda: write(Path(folder, "report.html")))
    return [f"{n_samples:,}", fit_seconds, seconds, seconds / fit_seconds, size / 1e6]


if __name__ == "__main__":
    warnings.simplefilter("ignore", vf.DataWarning)
    print(hardware(), end="\n\n")
    sizes = [int(text) for text in sys.argv[1:]] or [200, 2_000, 1_000_000]
    print_table(["Samples", "Fit, s", "Report, s", "Ratio", "Page, MB"], map(measure, sizes), 2)
