import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from spatial_files import GENES, section, write_visium

import viewfuse as vf
from viewfuse.cli.summary import _links

pytestmark = pytest.mark.filterwarnings("ignore::viewfuse.DataWarning")


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text("utf-8"))


def clusters(folder):
    return pd.read_csv(f"{folder}/labels.csv")["cluster"]


def write_table(name, seeds, jitter=20):
    """Counts, and apart from them where they lie. The sections are on top of each other."""
    counts, places = zip(*map(section, seeds), strict=True)
    places = pd.concat(x.assign(slide=f"s{seed}") for x, seed in zip(places, seeds, strict=True))
    places.index = pd.Index([f"{name}{i}" for i in range(len(places))], name="cell")
    places[["x", "y"]] += np.random.default_rng(0).normal(0, jitter, (len(places), 2))
    genes = pd.DataFrame(np.vstack(counts), places.index, GENES)
    genes.to_csv(f"{name}-genes.csv")
    places.drop(columns="layer").to_csv(f"{name}-places.csv")
    genes.join(places.drop(columns="layer")).to_csv(f"{name}.csv")
    return places["layer"]


def test_domains_of_visium_sections_serve_every_command(viewfuse):
    layers = [write_visium(Path("runs", x), seed)[0]["layer"] for seed, x in enumerate("AB")]
    new = write_visium(Path("C"), 2)[0]["layer"]
    assert "in 2 sections ('A', 'B'), with 2 images" in viewfuse("inspect runs").out

    assert "3 tissue domains" in viewfuse("cluster runs --domains --adjust sample -o all").out
    assert summary("all")["domains"] and summary("all")["positions"]["sections"] == ["A", "B"]
    assert vf.metrics.ari(np.concatenate(layers), clusters("all")) > 0.9
    assert "neighbours in a tissue are alike" in summary("all")["markers_note"]

    assert "to the 3 tissue domains" in viewfuse("predict all C -o new").out
    assert vf.metrics.ari(new, clusters("new")) > 0.9
    viewfuse("predict all runs -o again")
    assert {x["reason"] for x in summary("again")["validation"]} == {"all samples were in the fit"}

    Path("names.csv").write_text("cluster,name\n0,deep\n1,deep\n2,top\n")
    assert "2 tissue domains" in viewfuse("revise all --names names.csv -o named").out
    assert "add --domains" in viewfuse("cluster runs --within all:0 --adjust sample -o in").out
    viewfuse("cluster runs --within named:0 --domains --adjust sample -k 2 -o parts")
    inside = clusters("named") == 0
    assert vf.metrics.ari(clusters("all")[inside], clusters("parts")) > 0.9

    table = Path("runs/B/spatial/tissue_positions.csv")
    table.write_text(table.read_text().replace("5000", "5001"))
    assert "has changed" in viewfuse("revise all --names names.csv -o late", status=2).err


def test_a_new_slide_with_the_same_barcodes_is_validated_as_new(viewfuse):
    write_visium(Path("A"), 0, side=40)
    write_visium(Path("B"), 2, side=40)
    viewfuse("cluster A --domains -o fit")
    viewfuse("predict fit B -o new")
    table = pd.read_csv("new/validation.csv")
    assert table["n_samples"].sum() == 1560
    assert table["replicated"].any() and "does not replicate" not in set(table["verdict"])


def test_the_terminal_names_the_links_that_the_page_names():
    link = {"column": "layer", "strength": 0.9, "p_value": 0.2, "untested": None}
    assert _links([link | {"verdict": "strong"}]) == "linked with layer (0.90)"


def test_positions_shape_the_clusters_only_on_request(viewfuse):
    write_table("a", [0])
    viewfuse("cluster a-genes.csv -k 3 -o plain")
    assert "add --domains" in viewfuse("cluster a.csv --positions x,y -k 3 -o placed").out
    assert clusters("placed").equals(clusters("plain")) and not summary("placed")["domains"]
    viewfuse("predict placed a-genes.csv -o new")
    assert "--positions 'X,Y'" in viewfuse("cluster a-genes.csv --domains", status=2).err


@pytest.mark.parametrize("given", ["{}.csv", "{0}-genes.csv --metadata {0}-places.csv"])
def test_sections_that_overlap_are_never_linked_unasked(viewfuse, given):
    layers, new = write_table("a", [0, 1]), write_table("b", [2])
    command = f"cluster {given.format('a')} --positions x,y --domains"
    assert "--section slide" in viewfuse(command, status=2).err
    viewfuse(f"{command} --section none -o one")
    assert summary("one")["positions"]["sections"] == []
    viewfuse(f"{command} --section slide -o fit")
    assert vf.metrics.ari(layers, clusters("fit")) > 0.85
    viewfuse(f"predict fit {given.format('b')} -o new")
    assert vf.metrics.ari(new, clusters("new")) > 0.85
    assert "--positions" in viewfuse("predict fit b-genes.csv", status=2).err
    Path("names.csv").write_text("cluster,name\n0,deep\n1,\n2,\n")
    viewfuse("revise fit --names names.csv -o named")
    assert summary("named")["positions"]["sections"] == ["s0", "s1"]


def test_spots_at_the_same_places_need_their_sections(viewfuse):
    write_table("a", [0, 1], jitter=0)
    pd.read_csv("a.csv").drop(columns="slide").to_csv("a.csv", index=False)
    assert "very position" in viewfuse("cluster a.csv --positions x,y --domains", status=2).err


def test_smoothed_noise_does_not_replicate():
    data, new = (vf.datasets.make_tissue(3000, random_state=0) for _ in range(2))
    model = vf.AutoCluster(random_state=0).fit(data, positions=data.positions)
    views = {name: new[name] for name in new.names}
    for seed in range(3):
        shuffled = np.random.default_rng(seed).permutation(new.positions.to_numpy())
        table = vf.validate(model, views, positions=shuffled)
        assert table["n_samples"].sum() == 3000 and not table["replicated"].any()


def test_annotate_maps_a_section_that_shares_most_barcodes():
    anndata = pytest.importorskip("anndata")

    def slide(seed, first):
        counts, places = section(seed)
        obs = places[["layer"]].set_axis(
            [f"spot{i}" for i in np.roll(range(400), 150 * seed) + first]
        )
        obsm = {"spatial": places[["x", "y"]].to_numpy()}
        return anndata.AnnData(counts.astype("f4"), obs, pd.DataFrame(index=GENES), obsm=obsm)

    old, new = slide(0, 0), slide(1, 20)
    model = vf.AutoCluster(random_state=0).fit(old, positions=old.obsm["spatial"])
    for adata in (old, new):
        vf.annotate(adata, model)
        assert vf.metrics.ari(adata.obs["layer"], adata.obs["viewfuse"]) > 0.9
    assert new.obs["viewfuse_mapped"].all()
