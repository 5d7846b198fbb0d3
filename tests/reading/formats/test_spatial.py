import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from spatial_files import GENES, section, write_merscope, write_visium, write_xenium
from support import import_mudata

import viewfuse as vf
from viewfuse.views.convert import as_views


def check(data, places, counts):
    (view,) = data.views
    assert list(data.sample_ids) == list(places.index)
    assert list(view.feature_names) == GENES
    np.testing.assert_array_equal(sparse.csr_array(view.values).toarray(), counts)
    np.testing.assert_array_equal(data.positions[["x", "y"]], places[["x", "y"]])


@pytest.mark.parametrize("table", ["tissue_positions.csv", "tissue_positions_list.csv"])
@pytest.mark.parametrize(
    "given", ["", "outs", "outs/raw_feature_bc_matrix", "outs/filtered_feature_bc_matrix.h5"]
)
def test_visium_gives_the_spots_on_the_tissue_at_their_pixels(tmp_path, table, given):
    expected = write_visium(tmp_path / "outs", table=table)
    data = vf.read(tmp_path / given)
    check(data, *expected)
    assert data.images == {None: (tmp_path / "outs/spatial/tissue_hires_image.png", 0.17)}


def test_the_bins_of_visium_hd_are_no_sections(tmp_path):
    pytest.importorskip("pyarrow")
    bins = {
        size: write_visium(
            tmp_path / f"binned_outputs/square_{size:03}um", size, "tissue_positions.parquet"
        )
        for size in (2, 8, 16)
    }
    (tmp_path / "spatial").mkdir()
    for image in tmp_path.glob("*/square_008um/spatial/*.png"):
        image.rename(tmp_path / "spatial" / image.name)
    (tmp_path / "spatial/tissue_hires_image.png").unlink()
    check(data := vf.read(tmp_path), *bins[8])
    assert data.images == {None: (tmp_path / "spatial/tissue_lowres_image.png", 0.05)}
    check(vf.read(tmp_path / "binned_outputs/square_016um"), *bins[16])


@pytest.mark.parametrize("layout", ["parent", "each", "archive"])
def test_several_runs_are_sections(tmp_path, layout):
    runs = {name: write_visium(tmp_path / name / "outs", seed) for seed, name in enumerate("AB")}
    given = [tmp_path / name for name in runs] if layout == "each" else [tmp_path]
    for name in runs if layout == "archive" else ():
        for part in ("spatial/*", "filtered*/*"):
            for file in (tmp_path / name / "outs").glob(part):
                file.rename(tmp_path / f"{name}_{file.name}")
        shutil.rmtree(tmp_path / name)
    data = vf.read(*given)
    places = pd.concat(x.add_prefix(f"{name}_", axis=0) for name, (x, _) in runs.items())
    check(data, places, np.vstack([counts for _, counts in runs.values()]))
    assert list(data.positions["section"]) == list(data.metadata["sample"]) == sorted("AB" * 380)
    assert list(data.images) == ["A", "B"]
    check(vf.read(*given, select=["B"]), *runs["B"])


def test_a_run_without_its_positions_is_not_dropped_silently(tmp_path):
    for seed, name in enumerate("AB"):
        write_visium(tmp_path / name, seed)
    shutil.rmtree(tmp_path / "B/spatial")
    with pytest.warns(vf.DataWarning, match="set aside 'B', for want of their positions"):
        assert len(vf.read(tmp_path)) == 380


@pytest.mark.parametrize("ids", [range(1, 401), [f"aaab{i:04}-1" for i in range(400)]])
def test_xenium_gives_its_genes_without_the_controls(tmp_path, ids):
    pytest.importorskip("pyarrow")
    expected = write_xenium(tmp_path, list(ids))
    check(vf.read(tmp_path), *expected)
    (tmp_path / "cells.csv.gz").unlink()
    check(vf.read(tmp_path), *expected)
    if isinstance(ids, list):  # the first releases stored them as bytes
        cells = pd.read_parquet(tmp_path / "cells.parquet")
        cells.assign(cell_id=cells["cell_id"].map(str.encode)).to_parquet(
            tmp_path / "cells.parquet"
        )
        check(vf.read(tmp_path), *expected)


@pytest.mark.parametrize(
    ("first_id", "headers"), [(2 * 10**18 + 1, ("cell", "EntityID")), (10**38 + 1, ("", ""))]
)
def test_merscope_keeps_its_long_ids_and_drops_its_blanks(tmp_path, first_id, headers):
    expected = write_merscope(folder := tmp_path / "region_0", first_id, headers)
    check(vf.read(tmp_path), *expected)
    check(vf.read(folder / "cell_by_gene.csv", folder / "cell_metadata.csv"), *expected)
    cells = pd.read_csv(folder / "cell_metadata.csv", dtype=str)
    cells = cells.rename(columns={"Unnamed: 0": "EntityID"}).iloc[:, ::-1]
    cells.to_csv(folder / "cell_metadata.csv", index=False)
    check(vf.read(folder), *expected)


def test_other_tables_with_the_names_of_merscope_stay_tables(tmp_path):
    write_merscope(tmp_path / "a")
    cells = tmp_path / "a/cell_metadata.csv"
    cells.write_text(cells.read_text().replace("center_", "place_"))
    data = vf.read(tmp_path / "a/cell_by_gene.csv")
    assert data.positions is None and len(data) == 400


def test_positions_of_another_run_are_refused(tmp_path):
    write_merscope(tmp_path / "a")
    write_merscope(tmp_path / "b", 5 * 10**18)
    shutil.copy(tmp_path / "b/cell_metadata.csv", tmp_path / "a")
    with pytest.raises(vf.InputError, match="no ID in common"):
        vf.read(tmp_path / "a")


@pytest.mark.parametrize("has_ids", [True, False])
def test_named_columns_are_positions_and_no_features(tmp_path, has_ids):
    counts, places = section(0)
    ids = pd.Index([f"c{i}" for i in range(len(places))], name="cell")
    # Whole and distinct, as IDs are.
    where = {"px": np.arange(400) * 3 + 1000, "py": places["y"].to_numpy(), "slide": [1, 2] * 200}
    genes = pd.DataFrame(counts, ids, GENES)
    pd.DataFrame(where, ids).join(genes).to_csv(tmp_path / "all.csv", index=has_ids)
    pd.DataFrame(where, ids).to_csv(tmp_path / "where.csv", index=has_ids)
    genes.to_csv(tmp_path / "genes.csv", index=has_ids)
    for files in (["all.csv"], ["where.csv", "genes.csv"]):
        data = vf.read(*(tmp_path / x for x in files), positions="px,py", section="slide")
        expected = pd.DataFrame({"x": where["px"], "y": where["py"]}, ids if has_ids else None)
        check(data, expected, counts)
        assert list(data.positions["section"]) == ["1", "2"] * 200
        assert list(data.metadata) == ["slide"]
    with pytest.raises(vf.InputError, match="no column 'pz'"):
        vf.read(tmp_path / "all.csv", positions=["px", "pz"])


@pytest.mark.filterwarnings("ignore:.*encoded 1 text column")
def test_a_mere_column_of_cell_types_is_the_data_and_no_labels(tmp_path):
    places = section(0)[1].rename(index="c{}".format).rename_axis("cell")
    places["cell_type"] = places.pop("layer").map("ABC".__getitem__)
    places.to_csv(tmp_path / "cells.csv")
    data = vf.read(tmp_path / "cells.csv", positions="x,y")
    assert data.labels is None and data.shape == (400, 3)


@pytest.mark.parametrize("column", ["library_id", "piece"])
def test_obsm_gives_positions_in_files_and_in_memory(tmp_path, column):
    mudata, anndata = import_mudata(), pytest.importorskip("anndata")
    counts, places = section(0)
    places.index = pd.Index([f"c{i}" for i in range(len(places))], dtype=object)
    names = pd.Categorical.from_codes([0, 1] * 200, pd.Index(["a", "b"], dtype=object))
    adata = anndata.AnnData(
        counts.astype(np.float32),
        obs=pd.DataFrame({column: names}, places.index),
        var=pd.DataFrame(index=pd.Index(GENES, dtype=object)),
        obsm={"spatial": places[["x", "y"]].to_numpy()},
        uns={"spatial": {"a": {"n": 1}, "b": {"n": 1}}} if column == "piece" else {},
    )
    adata.write(tmp_path / "a.h5ad")
    (mdata := mudata.MuData({"rna": adata.copy()})).write(tmp_path / "a.h5mu")
    for data in (*map(vf.read, sorted(tmp_path.iterdir())), as_views(adata), as_views(mdata)):
        check(data, places, counts)
        # The array alone must not link the sections either.
        for found in (data, data.with_positions(adata.obsm["spatial"])):
            assert list(found.positions["section"]) == list(names)


def test_runs_in_folders_of_one_name_are_told_apart_by_their_parents(tmp_path):
    for name in "AB":
        write_merscope(tmp_path / name / "region_0", ord(name) * 10**16)
    data = vf.read(tmp_path / "A", tmp_path / "B")
    assert list(data.positions["section"].unique()) == ["A_region_0", "B_region_0"]


def test_a_further_table_of_cells_leaves_a_run_its_name(tmp_path):
    pytest.importorskip("pyarrow")
    for name in "AB":
        write_xenium(tmp_path / name, [f"{name}{i}" for i in range(400)])
        (tmp_path / name / "annotated_cells.csv").write_text("cell_id,type\nA0,T\n")
    assert list(vf.read(tmp_path).positions["section"].unique()) == ["A", "B"]


def test_a_second_segmentation_is_no_second_section(tmp_path):
    own, other = write_merscope(tmp_path / "a"), write_merscope(tmp_path / "b", 5 * 10**18)
    for file in (tmp_path / "b").glob("cell_*.csv"):
        file.rename(tmp_path / "a" / f"cellpose_{file.name}")
    with pytest.warns(vf.DataWarning, match="set aside 'cellpose_cell_by_gene.csv'"):
        check(vf.read(tmp_path / "a"), *own)
    check(vf.read(tmp_path / "a/cellpose_cell_by_gene.csv"), *other)


def test_the_positions_of_another_slide_get_a_warning(tmp_path):
    for seed, name in enumerate("AB"):
        write_visium(tmp_path / name, seed)
    shutil.copy(tmp_path / "B/spatial/tissue_positions.csv", tmp_path / "A/spatial")
    with pytest.warns(vf.DataWarning, match="20 spots of a filtered matrix off the tissue"):
        vf.read(tmp_path / "A")
