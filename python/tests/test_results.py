import gc

import numpy as np
import pytest

import mind

SOURCE = """
struct State { total: Tensor<f32, [n]>, count: i64 }

pub fn head(x: Tensor<f32, [n, 2]>, k: i64) -> (Tensor, f32) { (x[0:k], sum(x)) }

fn store(cache: Tensor<f32, [layers, room, 1024]>, layer: i64, at: i64, row: Tensor<f32, [1024]>) -> Tensor {
    cache[layer, at] = row;
    cache
}

pub fn step(cache: Tensor<f32, [layers, room, 1024]>, at: i64, row: Tensor<f32, [1024]>) -> (Tensor, Tensor) {
    for layer in 0..layers {
        if at >= 0 { cache = store(cache, layer, at, row); }
        row = sum(cache[layer, 0:at + 1], axis=0);
    }
    (cache, row)
}

pub fn swap(a: Tensor<f32, [n]>, b: Tensor<f32, [n]>) -> (Tensor, Tensor) {
    let old = a;
    a[0] = b[1];
    b[0] = old[0];
    (b, a)
}

pub fn add(state: State, x: Tensor<f32, [n]>) -> State { State { total: state.total + x, count: state.count + 1 } }

pub fn noise(size: i64, random_seed: i64) -> Tensor { randn([size], random_seed) }
"""


@pytest.fixture(scope="module")
def library():
    return mind.compile(SOURCE)


def test_a_shape_may_depend_on_the_data(library):
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    results = [library.head(x, k) for k in (2, 0, 3)]
    gc.collect()
    assert [(part.tolist(), total) for part, total in results] == [(x[:k].tolist(), 15) for k in (2, 0, 3)]
    assert results[1][0].shape == (0, 2)
    results[0][0][0] = 7
    assert "f32[?, 2]" in repr(library.head)
    with pytest.raises(mind.RunError):
        library.head(x, 4)
    with pytest.raises(TypeError, match="depends on the data"):
        library.head(x, 3, out=x)


def test_a_step_touches_only_its_own_rows(library):
    cache = np.zeros((2, 10, 1024), np.float32)
    # A copy of the cache, or a pass over it, would make this the canonical NaN.
    cache.view(np.int32)[:, -1] = -1
    copy = cache.copy()
    for at in range(3):
        kept, row = library.step(cache, at, np.full(1024, at + 1), out=(cache, None))
        copy, same_row = library.step(copy, at, np.full(1024, at + 1))
        assert kept is cache
        assert row.tolist() == same_row.tolist()
    assert row[0] == 10
    assert np.array_equal(cache, copy, equal_nan=True)
    assert (cache.view(np.int32)[:, -1] == -1).all()
    assert (copy.view(np.int32)[:, -1] == 0x7FC00000).all()
    library.step(cache, 3, np.full(1024, -np.nan), out=cache)
    assert (cache.view(np.int32)[:, 3] == 0x7FC00000).all()


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_results_may_trade_places(library, order):
    pair = [np.arange(2000, dtype=np.float32) + start for start in (1, 5000)]
    expected = library.swap(*pair)
    out = [pair[at] for at in order]
    library.swap(*pair, out=out)
    assert all(map(np.array_equal, out, expected))


def test_a_struct_is_updated_through_a_dict(library):
    state = {"total": np.ones(2000, np.float32), "count": np.zeros((), np.int64)}
    for _ in range(2):
        library.add(state, state["total"], out=state)
        library.add(state, np.ones(2000), out=state)
    assert (set(state["total"]), state["count"]) == ({7}, 4)


@pytest.mark.parametrize(
    ("out", "error"),
    [
        (np.zeros(2), TypeError),
        (np.zeros(3, np.float32), mind.ShapeError),
        (np.zeros(4, np.float32)[::2], ValueError),
        (np.frombuffer(bytes(8), np.float32), ValueError),
        ([0.0, 0.0], TypeError),
        ((None,), TypeError),
        ({"out7": np.zeros(2, np.float32)}, TypeError),
    ],
)
def test_out_is_never_a_copy(library, out, error):
    with pytest.raises(error):
        library.swap([1, 2], [3, 4], out=out)


def test_a_seed_may_be_left_out(library):
    assert library.noise(4).tolist() != library.noise(4).tolist()
    assert library.noise(4, 7).tolist() == library.noise(4, random_seed=7).tolist()
