import numpy as np
from support import planted

from viewfuse.cli import main


def test_the_terminal_accounts_for_every_cluster_of_a_validation(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (view, _), truth = planted(600, 3, widths=(20, 5), separation=2)
    (tmp_path / "new").mkdir()
    np.save("a.npy", view[:300])
    np.save("new/a.npy", view[300:][truth[300:] > 0])
    assert main(["cluster", "a.npy", "-k", "3", "-o", "fit"]) == 0
    capsys.readouterr()
    assert main(["predict", "fit", "new/a.npy", "-o", "checked"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "Replicated 2 of 3 clusters" in lines
    assert "Not replicated 1 of 3 clusters: absent from the cohort" in lines
