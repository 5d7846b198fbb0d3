import errno
from pathlib import Path

import numpy as np
import pytest

import viewfuse as vf

MAGIC = "cluster rna.csv protein.csv -k 3 --method magic"


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("clster", "cluster"),
        ("cluster", "FILE"),
        ("predict rna.csv", "FILE"),
        ("predict rna.csv protein.csv", "rna.csv is not a viewfuse model"),
        ("predict absent.vf rna.csv", "absent.vf"),
        ("inspect absent.csv", "absent.csv"),
        ("inspect ~$book.xlsx", "~$book.xlsx"),
        ("inspect rna.csv --kind graph", "VIEW=graph"),
        ("inspect rna.csv --layer a --layer b", "VIEW=VALUE"),
        ("inspect rna.csv --samples-in up", "'rows', 'columns'"),
        ("cluster rna.csv --method magic", "MAGIC cannot choose the number of clusters"),
        ("cluster rna.csv --method magic -k auto", "Give it with -k"),
        ("cluster rna.csv -k 3 --as-published", "AutoCluster has no published recipe"),
        ("cluster rna.csv -k 0", "at least 1"),
        ("cluster rna.csv -k 2.5", "whole number"),
        ("cluster rna.csv -k 500", "only 120 samples"),
        ("cluster rna.csv -k 3 --method best", "Choose from"),
        (f"{MAGIC} --frobnicate", "viewfuse cluster --help"),
        (f"{MAGIC} --seed x", "--seed"),
        (f"{MAGIC} --seed -1", "--seed"),
        (f"{MAGIC} --labels absent.csv", "absent.csv"),
        (f"{MAGIC} --set penalty", "NAME=VALUE"),
        (f"{MAGIC} --set penalti=1", "Did you mean penalty? Choose from: "),
        (f"{MAGIC} --set penalty=high", "penalty must be a number"),
        (f"{MAGIC} --set penalty=1 --set penalty=2", "twice"),
        (f"{MAGIC} --set scaling=unit --set scaling.rna=none", "twice"),
        (f"{MAGIC} --set scaling.dna=unit", "no view"),
        (f"{MAGIC} --set view_weights=[1,", "not JSON"),
        (f"{MAGIC} --set view_weights=[[1],2]", "not a flat list"),
        (f"{MAGIC} --set scaling.rna=unit,none", "one value"),
        (f"{MAGIC} --set view_weights=1,2,3", "3 values but there are 2 views"),
        (f"{MAGIC} --set n_clusters=2", "Use -k"),
        ("cluster . -k 3 -o .", "is an input folder"),
        (f"{MAGIC} -o - --json", "both need standard output"),
        (f"{MAGIC} -o --json", "name of a folder"),
    ],
)
def test_bad_input_exits_with_2_and_a_message_and_writes_nothing(viewfuse, line, message):
    before = set(Path().iterdir())
    printed = viewfuse(line, 2)
    assert message in printed.err
    assert printed.out == ""
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize("place", ["taken", "rna.csv", "rna.csv/below", "x" * 300])
def test_a_bad_output_folder_is_found_before_the_fit(viewfuse, monkeypatch, place):
    viewfuse(f"{MAGIC} -o taken")
    monkeypatch.setattr(vf.MAGIC, "fit", raising(AssertionError("the fit began")))
    assert place in viewfuse(f"{MAGIC} -o {place}", 2).err


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "Interrupted"),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "No space left on device"),
        (MemoryError("Unable to allocate 9 GiB"), 1, "Out of memory (Unable to allocate 9 GiB)"),
        (ZeroDivisionError("oops"), 1, "VIEWFUSE_DEBUG=1"),
    ],
)
def test_a_failure_is_explained_and_leaves_the_earlier_result(
    viewfuse, monkeypatch, error, status, message
):
    monkeypatch.delenv("VIEWFUSE_DEBUG", raising=False)
    viewfuse(f"{MAGIC} -o out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    monkeypatch.setattr(np, "save", raising(error))
    assert message in viewfuse(f"{MAGIC} --set penalty=3 -o out --overwrite", status).err
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
