import h5py
import numpy as np
import pytest

from halluscope.data.files.hdf5 import open_hdf5
from halluscope.errors import HalluscopeError
from halluscope.features.store import FeatureStore, StoreBuilder


@pytest.fixture
def builder(tmp_path):
    return StoreBuilder(tmp_path / "features.h5", tmp_path / "shards", {"made": "here"})


def vectors(keys, column):
    return np.array([[int(key), ord(column), 7e4] for key in keys], dtype=np.float32)


@pytest.mark.parametrize("seed", range(5))
def test_any_history_of_shards_joins_to_the_wanted_rows_and_computes_none_twice(builder, seed):
    random, computed = np.random.default_rng(seed), set()
    for _ in range(6):
        keys = [str(key) for key in random.integers(30, size=20)]
        columns = random.choice(list("abc"), size=2, replace=False).tolist()
        for column, absent in builder.lacking(keys, columns).items():
            assert computed.isdisjoint((column, key) for key in absent)
            computed.update((column, key) for key in absent)
            for part in filter(len, np.array_split(random.permutation(sorted(absent)), 3)):
                builder.add(part.tolist(), part.tolist(), {column: vectors(part, column)})
        store, order = builder.join([f"row {n}" for n in range(20)], keys), random.permutation(20)
        for column, values in store.read(columns, order).items():
            np.testing.assert_array_equal(values, vectors(keys, column)[order])


def test_joined_shards_are_removed(builder):
    builder.add(["a"], ["1"], {"x": vectors(["1"], "x")})
    assert builder.join(["a"], ["1"]).provenance == {"made": "here"}
    assert not list(builder.shards.iterdir())


def test_a_newer_format_is_refused(builder):
    builder.add(["a"], ["1"], {"x": vectors(["1"], "x")})
    with h5py.File(builder.join(["a"], ["1"]).path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(HalluscopeError, match="Upgrade halluscope"):
        FeatureStore(builder.path)


def test_per_token_rows_of_any_length_survive_shards_reordering_and_a_new_column(builder):
    def tokens(keys, column):
        return [vectors([key] * (int(key) % 4), column).reshape(-1, 3) for key in keys]

    for keys in (["5", "0"], ["7", "2", "5"]):
        builder.add(keys, keys, {"a": tokens(keys, "a"), "p": vectors(keys, "p")})
    builder.join(["7", "0", "2", "5"], ["7", "0", "2", "5"])
    wanted = ["2", "5", "0", "2", "7"]
    builder.add(wanted, wanted, {"b": tokens(wanted, "b")})
    store, rows = builder.join(list("vwxyz"), wanted), np.array([4, 2, 0, 3, 1])
    keys = [wanted[row] for row in rows]
    for column, found in store.read_ragged(["a", "b"], rows).items():
        assert [own.tolist() for own in found] == [own.tolist() for own in tokens(keys, column)]
    assert store.read(["p"], rows)["p"].tolist() == vectors(keys, "p").tolist()


def test_a_file_is_read_where_no_lock_can_be_had_and_where_the_caller_has_it_open(tmp_path):
    fcntl = pytest.importorskip("fcntl")
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["a"] = [1]
    with path.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with open_hdf5(path) as file:
            assert file["a"][0] == 1
    with h5py.File(path, "r"), open_hdf5(path) as file:
        assert file["a"][0] == 1
