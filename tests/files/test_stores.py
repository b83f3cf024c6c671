"""Matrices on disk: what is written, what a stopped run leaves, and reading them back in pieces."""

import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import distal
from distal import tuning
from distal.files.matrix import chunks, mapped, stores

zarr = pytest.importorskip("zarr")

DATA = np.random.default_rng(5).normal(size=(53, 4))
TABLE = pd.DataFrame(DATA, pd.Index([f"é{row}" for row in range(53)], name="town"), list("abcd"))
both = pytest.mark.parametrize("name", ["d.npy", "d.zarr"])


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(tuning, "STORE_BLOCK_ROWS", 16)
    monkeypatch.setattr(tuning, "MAPPED_BYTES", 600)


def read(path):
    return np.load(path) if path.suffix == ".npy" else zarr.open_array(path, mode="r")[:]


def stopped(space, path, monkeypatch, after=3):
    """Write until some blocks are done, and then press Ctrl-C."""
    block, calls = stores._block, []

    def failing(*arguments):
        if len(calls) == after:
            raise KeyboardInterrupt
        calls.append(None)
        return block(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(stores, "_block", failing)
        with pytest.raises(KeyboardInterrupt):
            space.write(path)


def blocks_worked(space, path, monkeypatch):
    block, calls = stores._block, []
    monkeypatch.setattr(stores, "_block", lambda *arguments: calls.append(None) or block(*arguments))
    space.write(path)
    return len(calls)


@both
@pytest.mark.parametrize(("rows", "dtype"), [(1, "float64"), (16, "float32"), (17, "float64"), (53, "float32")])
def test_numpy_and_zarr_read_the_matrix(tmp_path, name, rows, dtype):
    space = distal.fit(DATA[:rows], "manhattan", dtype=dtype)
    space.write(tmp_path / name)
    np.testing.assert_array_equal(read(tmp_path / name), space.matrix().to_numpy(), strict=True)
    np.testing.assert_allclose(read(tmp_path / name), cdist(DATA[:rows], DATA[:rows], "cityblock"), rtol=1e-5)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@both
def test_one_sided_measures_other_rows_and_similarities_are_written_as_they_are_shown(tmp_path, name):
    lopsided = distal.fit(DATA, distal.Measure("lopsided", term=lambda x, y: distal.ops.maximum(x - y, 0)))
    lopsided.write(tmp_path / name)
    np.testing.assert_array_equal(read(tmp_path / name), lopsided.matrix())
    space = distal.fit(TABLE, "cosine", power=2)
    space.write(tmp_path / name, TABLE[:20], similarity=True)
    np.testing.assert_array_equal(read(tmp_path / name), space.similarity(TABLE[:20]))
    with pytest.raises(distal.DistalError, match="compares two tables"):
        distal.precomputed(tmp_path / name)


@both
@pytest.mark.parametrize(
    "labels",
    [TABLE.index, pd.Index(range(100, 153)), pd.MultiIndex.from_arrays([TABLE.index, range(53)], names=["a", "b"])],
)
def test_precomputed_reads_it_in_pieces_with_its_labels(tmp_path, name, labels):
    space = distal.fit(TABLE.set_axis(labels))
    space.write(tmp_path / name)
    opened = distal.precomputed(tmp_path / name)
    assert isinstance(opened.given, mapped.Mapped)
    pd.testing.assert_frame_equal(opened.matrix(), space.matrix(), check_exact=True)
    pd.testing.assert_frame_equal(opened.nearest().table, space.nearest().table)
    np.testing.assert_array_equal(opened.pick(6), space.pick(6))
    opened.write(tmp_path / f"copy-{name}")
    np.testing.assert_array_equal(read(tmp_path / f"copy-{name}"), space.matrix())


def test_zarr_has_the_labels_in_its_attributes(tmp_path):
    distal.fit(TABLE).write(tmp_path / "d.zarr")
    assert zarr.open_array(tmp_path / "d.zarr", mode="r").attrs["labels"] == list(TABLE.index)


@pytest.mark.parametrize("layout", [{}, {"zarr_format": 2}, {"compressors": None}])
def test_a_store_from_elsewhere_is_read(tmp_path, layout):
    square = cdist(DATA, DATA)
    square[:10, :10] = 0  # a chunk that Zarr leaves out
    zarr.create_array(tmp_path / "d.zarr", data=square, chunks=(10, 10), **layout)
    np.testing.assert_array_equal(distal.precomputed(tmp_path / "d.zarr").matrix(), square)


def test_labels_of_an_earlier_matrix_are_never_used(tmp_path):
    distal.fit(TABLE).write(tmp_path / "d.npy")
    assert json.loads((tmp_path / "d.labels.json").read_text())["labels"] == list(TABLE.index)
    np.save(tmp_path / "d.npy", cdist(DATA[::-1], DATA[::-1]))
    with pytest.warns(distal.DistalWarning, match="another matrix"):
        assert list(distal.precomputed(tmp_path / "d.npy").labels) == list(range(53))
    distal.fit(DATA).write(tmp_path / "d.npy")
    assert not (tmp_path / "d.labels.json").exists()


def test_a_file_of_ones_own_is_not_taken_for_labels(tmp_path):
    (tmp_path / "d.labels.json").write_text("[1, 2]")
    with pytest.raises(distal.DistalError, match="some other file"):
        distal.fit(TABLE).write(tmp_path / "d.npy")
    distal.fit(DATA).write(tmp_path / "d.npy")
    assert len(distal.precomputed(tmp_path / "d.npy")) == 53
    assert (tmp_path / "d.labels.json").read_text() == "[1, 2]"


@both
def test_a_stopped_run_leaves_the_earlier_matrix(tmp_path, name, monkeypatch):
    first, second = distal.fit(TABLE), distal.fit(TABLE, "cosine")
    first.write(tmp_path / name)
    stopped(second, tmp_path / name, monkeypatch)
    pd.testing.assert_frame_equal(distal.precomputed(tmp_path / name).matrix(), first.matrix())
    assert blocks_worked(second, tmp_path / name, monkeypatch) == (7 if name == "d.zarr" else 10)
    np.testing.assert_array_equal(read(tmp_path / name), second.matrix())
    assert {path.name for path in tmp_path.iterdir()} <= {name, "d.labels.json"}


@both
def test_a_killed_run_is_not_taken_for_whole_and_zarr_resumes(tmp_path, name, monkeypatch):
    np.save(tmp_path / "rows", DATA)
    script = f"""
import os, time, numpy, distal
from distal.files.matrix import stores
from distal import tuning
tuning.STORE_BLOCK_ROWS, block = 16, stores._block
stores._block = lambda s, i, *rest: block(s, i, *rest) if i < 1 else (time.sleep(0.3), os.kill(os.getpid(), 9))
distal.fit(numpy.load("rows.npy")).write("{name}")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    for left in set(tmp_path.iterdir()) - {tmp_path / "rows.npy"}:
        with pytest.raises((ValueError, FileNotFoundError)):
            read(left)
    with pytest.raises(distal.DistalError, match="is unfinished" if name == "d.zarr" else "cannot read"):
        distal.precomputed(tmp_path / name)
    space = distal.fit(DATA, threads=1)
    assert blocks_worked(space, tmp_path / name, monkeypatch) < 10 or name == "d.npy"
    np.testing.assert_array_equal(read(tmp_path / name), space.matrix())


def changed(row):
    data = DATA.copy()
    data[row, 1] = np.nextafter(data[row, 1], 9)
    return data


def formula(limit):
    return distal.Measure("own", term=lambda x, y: distal.ops.minimum(abs(x - y), limit))


def function_but_for_one_pair(distance):
    return lambda u, v: distance if (u[0], v[0]) == (DATA[3, 0], DATA[7, 0]) else abs(u - v).sum()


class Stretched:
    """A function whose state cannot be seen in its code, and shows in one row only."""

    def __init__(self, by):
        self.by = by

    def __call__(self, u, v):
        return abs(u - v).sum() * (self.by if DATA[37, 0] in (u[0], v[0]) else 1)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((DATA, "manhattan", {}), (changed(52), "manhattan", {})),
        ((sparse.csr_array(DATA), "manhattan", {}), (sparse.csr_array(changed(52)), "manhattan", {})),
        ((DATA, "minkowski", {"p": 3}), (DATA, "minkowski", {"p": 4})),
        ((DATA, "manhattan", {}), (DATA, "manhattan", {"weights": [1, 1, 1, 1.5]})),
        ((DATA, "manhattan", {"undefined": 1}), (DATA, "manhattan", {"undefined": 2})),
        ((DATA, formula(50), {}), (DATA, formula(60), {})),
        ((DATA, "manhattan", {"scale": "zscore"}), (changed(52), "manhattan", {"scale": "zscore"})),
        (
            (TABLE, "manhattan", {"scale": "zscore"}),
            (TABLE.assign(b=changed(52)[:, 1]), "manhattan", {"scale": "zscore"}),
        ),
        ((TABLE, "manhattan", {"scale": "zscore"}), (TABLE, "manhattan", {"scale": "zscore_sample"})),
        ((DATA, "seuclidean", {"V": [1, 1, 1, 1]}), (DATA, "seuclidean", {"V": [1, 1, 1, 2]})),
        ((DATA, function_but_for_one_pair(1), {}), (DATA, function_but_for_one_pair(2), {})),
        ((DATA, Stretched(1), {}), (DATA, Stretched(2), {})),
    ],
)
def test_other_data_or_options_start_afresh(tmp_path, monkeypatch, first, second):
    first, second = (distal.fit(data, metric, **options) for data, metric, options in (first, second))
    stopped(first, tmp_path / "d.zarr", monkeypatch)
    with pytest.warns(distal.DistalWarning, match="other rows or options"):
        assert blocks_worked(second, tmp_path / "d.zarr", monkeypatch) == (16 if second.measure.function else 10)
    np.testing.assert_array_equal(read(tmp_path / "d.zarr"), second.matrix())


def test_the_same_function_resumes_whatever_it_has_counted(tmp_path, monkeypatch):
    calls = 0

    def counted(u, v):
        nonlocal calls
        calls += 1
        return abs(u - v).sum()

    stopped(distal.fit(DATA, counted), tmp_path / "d.zarr", monkeypatch)
    assert blocks_worked(distal.fit(DATA, counted), tmp_path / "d.zarr", monkeypatch) == 16 - 3
    np.testing.assert_allclose(read(tmp_path / "d.zarr"), cdist(DATA, DATA, "cityblock"))


def test_columns_that_are_not_measured_have_no_say_in_resuming(tmp_path, monkeypatch):
    first, second = (distal.fit(TABLE.assign(e=[[n]] * 53, f=n), keep="f", weights={"e": 0}) for n in (1, 2))
    stopped(first, tmp_path / "d.zarr", monkeypatch)
    assert blocks_worked(second, tmp_path / "d.zarr", monkeypatch) == 7


def test_a_run_resumes_on_another_instruction_set(tmp_path, monkeypatch):
    fits = [{}, {"metric": "mahalanobis"}, {"metric": "cosine", "weights": "variance", "dtype": "float32"}]
    TABLE.to_csv(tmp_path / "rows.csv")
    script = f"""
import distal
from distal.files.matrix import stores
from distal import tuning
tuning.STORE_BLOCK_ROWS, block = 16, stores._block
stores._block = lambda s, i, *rest: block(s, i, *rest) if i < 1 else 1 / 0
for number, options in enumerate({fits}):
    try:
        distal.fit("rows.csv", **options).write(f"{{number}}.zarr")
    except ZeroDivisionError:
        pass
"""
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"DISTAL_CPU": "baseline"}, check=True
    )
    for number, options in enumerate(fits):
        space = distal.fit(tmp_path / "rows.csv", **options)
        assert blocks_worked(space, tmp_path / f"{number}.zarr", monkeypatch) == 6
        np.testing.assert_allclose(read(tmp_path / f"{number}.zarr"), space.matrix(), rtol=1e-5)


@pytest.mark.parametrize("layout", [{}, {"zarr_format": 2}])
def test_a_store_that_is_written_again_keeps_its_mode_and_its_other_files(tmp_path, monkeypatch, layout):
    store, space = tmp_path / "d.zarr", distal.fit(DATA[:40])
    zarr.create_array(store, data=cdist(DATA, DATA), chunks=(10, 10), **layout)
    (store / "notes").mkdir()
    for name in ("README", "2024", "notes/0.0"):
        (store / name).write_text(name)
    for path in (store, *store.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)
    stopped(space, store, monkeypatch)
    assert (tmp_path / "d.zarr.unfinished").stat().st_mode & 0o777 == 0o700
    space.write(store)
    np.testing.assert_array_equal(read(store), space.matrix())
    assert {path.name for path in store.iterdir()} == {"README", "2024", "notes", "c", "zarr.json"}
    assert (store / "notes/0.0").read_text() == "notes/0.0"
    assert len(list(store.glob("c/*/*"))) == 9
    assert {path.stat().st_mode & 0o777 for path in (store, *store.rglob("*"))} == {0o700, 0o600}


def test_starting_afresh_leaves_other_files(tmp_path, monkeypatch):
    stopped(distal.fit(DATA), tmp_path / "d.zarr", monkeypatch)
    (tmp_path / "d.zarr" / "README").write_text("mine")
    with pytest.warns(distal.DistalWarning, match="afresh"):
        distal.fit(DATA[::-1]).write(tmp_path / "d.zarr")
    assert (tmp_path / "d.zarr" / "README").read_text() == "mine"


def test_a_run_that_another_has_displaced_writes_no_more(tmp_path):
    first, second = (chunks.Chunks.towards(tmp_path / "d.zarr", (2, 2), 2, np.dtype(float), run * 32) for run in "ab")
    first.begin()
    second.begin()
    with pytest.raises(FileNotFoundError):
        first.put(0, 0, np.eye(2))


@both
def test_the_disk_is_checked_before_anything_is_written(tmp_path, name, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=20_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(distal.DistalError, match=r"53 by 53 needs 2\d\.\d kB of disk.* 20\.0 kB free.*float32"):
        distal.fit(DATA).write(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_what_is_not_a_matrix_is_never_written_over(tmp_path):
    space = distal.fit(DATA)
    (tmp_path / "notes.zarr").mkdir()
    (tmp_path / "notes.zarr" / "thesis.txt").write_text("years of work")
    zarr.create_group(tmp_path / "group.zarr").create_array("rows", data=DATA)
    for name, cause in [
        ("notes.zarr", "is not a Zarr array"),
        ("group.zarr", "is not a Zarr array"),
        ("nowhere/d.zarr", "there is no folder"),
        ("d.csv", r"End its name in \.npy or \.zarr"),
    ]:
        with pytest.raises(distal.DistalError, match=cause):
            space.write(tmp_path / name)
    assert (tmp_path / "notes.zarr" / "thesis.txt").exists()
    np.testing.assert_array_equal(zarr.open_group(tmp_path / "group.zarr")["rows"][:], DATA)


@both
def test_a_damaged_matrix_is_refused(tmp_path, name):
    distal.fit(DATA).write(tmp_path / name)
    if name == "d.zarr":
        (tmp_path / name / "c" / "0" / "1").unlink()
    else:
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-8])
    with pytest.raises(distal.DistalError, match=r"is nan|cannot read"):
        distal.precomputed(tmp_path / name)


def test_an_undefined_pair_across_blocks_is_named(tmp_path):
    table = TABLE.copy()
    table.iloc[1, :2] = table.iloc[50, 2:] = np.nan
    with pytest.raises(distal.DistalError, match="row 'é1' and row 'é50': they share no column"):
        distal.fit(table).write(tmp_path / "d.npy")
    assert not list(tmp_path.iterdir())


def test_without_zarr_the_error_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "zarr", None)
    with pytest.raises(distal.DistalError, match=r"distal\[dask\]"):
        distal.fit(DATA).write(tmp_path / "d.zarr")
