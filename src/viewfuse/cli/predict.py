"""`viewfuse predict`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from viewfuse.cli.flags import GUESS, Device, Files, Reading, Scheduler, placed
from viewfuse.cli.output import DEFAULT_OUTPUT, Output


def predict(
    model: Path,
    /,
    *files: Files,
    ignore_fit_options: Annotated[bool, Parameter(show_default=False)] = False,
    device: Device = None,
    scheduler: Scheduler = None,
    output: Output = DEFAULT_OUTPUT,
    reading: Reading = GUESS,
) -> None:
    """Assign new samples to the clusters of a saved model.

    Columns are matched by name, and a view may be absent. The files are read with the flags that
    the fit was given, unless you give others. Writes labels.csv and summary.json. Example:

        viewfuse predict results/model.vf new/rna.csv -o new-results

    Parameters
    ----------
    model
        A model.vf, or the results folder that holds it.
    ignore_fit_options
        Do not reuse the reading flags of the fit.
    """
    from viewfuse.workflow import run

    path = model / "model.vf" if model.is_dir() else model
    with placed(reading.source(files), scheduler) as source:
        output.deliver(
            lambda: run.predict(path, source, reuse_options=not ignore_fit_options, device=device),
            [path, *source.files],
        )
