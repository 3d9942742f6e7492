import collections
import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mind
from mind import _calling
from mind._arrays import convert

SOURCE = """
struct Layer { w: Tensor<f32, [d, h]>, b: Tensor<f32, [h]> }
struct Stack { layers: [Layer; 2] }

pub fn apply(layer: Layer, x: Tensor<f32, [n, d]>) -> Tensor<f32, [n, h]> { x @ layer.w + layer.b }
pub fn scale(layer: Layer, by: f32) -> Layer { Layer { w: layer.w * by, b: layer.b * by } }
pub fn biases(stack: Stack) -> f32 { sum(stack.layers[0].b) + sum(stack.layers[1].b) }
pub fn pick(x: Tensor<i64, [n]>, at: i64) -> i64 { x[at] }
pub fn steps(x: Tensor<f64, [n + 1]>, y: Tensor<f64, [n]>) -> Tensor<f64, [n]> { x[1:] - y }
pub fn scalars(a: f32, b: f64, c: i32, d: u8, e: bool) -> (bool, u8, i32, f64, f32) { (e, d, c, b, a) }
pub fn nothing(x: i64) { assert x > 0, "x must be positive" }
"""
W, B = np.arange(6, dtype=np.float32).reshape(2, 3), np.array([1, 2, 3], np.float32)
LAYER = {"w": W, "b": B}


@pytest.fixture(scope="module")
def library():
    return mind.compile(SOURCE)


@dataclasses.dataclass
class Layer:
    w: np.ndarray
    b: np.ndarray


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_one_library_serves_every_size(library, rows):
    x = np.arange(2 * rows, dtype=np.float32).reshape(rows, 2)
    np.testing.assert_array_equal(library.apply(LAYER, x), x @ W + B, strict=True)


@pytest.mark.parametrize("layer", [LAYER, Layer(W, B), collections.namedtuple("Layer", "b w")(B, W)])
def test_a_struct_is_a_dict_a_dataclass_or_a_named_tuple(library, layer):
    assert library.apply(x=[[1, 0]], layer=layer).tolist() == [[1, 3, 5]]


def test_nested_structs_take_lists_or_a_checkpoints_keys(library):
    assert library.biases({"layers": [LAYER, LAYER]}) == 12
    flat = {f"layers.{index}.{key}": value for index in range(2) for key, value in LAYER.items()}
    assert library.biases(flat | {"format": "pt", "pooler.w": W, "layers.0.num_batches_tracked": 1}) == 12


@pytest.mark.parametrize(
    ("stack", "key"),
    [
        ({"layers": [LAYER] * 3}, "stack.layers.2.w"),
        ({"layers": [LAYER] * 2, "layers/2/b": B}, "stack.layers/2/b"),
        ({"layers": [LAYER, LAYER | {"w_scale": 0.5}]}, "stack.layers.1.w_scale"),
        ({"layers": [LAYER] * 2, "layers.0.w.absmax": B}, "stack.layers.0.w.absmax"),
        ({"layers": [LAYER, collections.namedtuple("L", "w b bias")(W, B, (1, 2))]}, "stack.layers.1.bias"),
    ],
)
def test_an_unread_key_is_an_error_until_it_is_ignored(library, stack, key):
    with pytest.raises(TypeError, match=f"does not read .*`{key}`"):
        library.biases(stack)
    assert mind.load(library, ignore_keys=["layers?2?*", "*scale", "*.absmax", "*.bias"]).biases(stack) == 12


def test_keys_may_have_slashes_and_keywords():
    source = "struct A { in_: f32 }\nstruct B { fn_: A }\npub fn f(b: B) -> f32 { b.fn_.in_ }"
    for value in ({"fn/in": 2}, {"fn": {"in": 2}}, {"fn_.in_": 2}):
        assert mind.compile(source)(value) == mind.compile(source, bind={"b": value})() == 2


class Negated(OnlyDLPack):
    """As a PyTorch tensor with `is_neg()`, whose memory lacks the sign."""

    def __init__(self, array):
        super().__init__(array)
        self.resolve_neg = lambda: OnlyDLPack(-array)


def test_a_pending_negation_is_applied(library):
    assert library.scale({"w": W, "b": Negated(B)}, 1)["b"].tolist() == [-1, -2, -3]
    assert mind.compile(SOURCE, entries="pick", bind={"x": Negated(B)})(2) == -3


@pytest.mark.parametrize("struct_words", [_calling.MAX_STRUCT_WORDS, 4])
def test_more_arguments_than_ctypes_takes(monkeypatch, struct_words):
    monkeypatch.setattr(_calling, "MAX_STRUCT_WORDS", struct_words)
    source = """
    struct Part { a: f32, b: Tensor<f32, [n]>, c: f64, d: i32, e: u8, f: bool }
    pub fn ends(parts: [Part; 180]) -> [Part; 3] { [parts[0], parts[4], parts[179]] }
    """
    parts = [{"a": i + 0.5, "b": [i, -i], "c": i / 3, "d": -i, "e": i, "f": i % 2 == 1} for i in range(180)]
    ends = mind.compile(source)(parts)
    wanted = [value for i in (0, 4, 179) for value in parts[i].values()]
    assert [value.tolist() for value in ends.values()] == wanted


def test_a_struct_result_goes_back_in(library):
    assert library.scale(library.scale(LAYER, 2), 3)["b"].tolist() == [6, 12, 18]


def test_scalars_keep_their_types(library):
    results = library.scalars(0.1, 0.1, -7, 255, True)
    assert results == (True, 255, -7, 0.1, np.float32(0.1))
    assert [type(result) for result in results] == [np.bool_, np.uint8, np.int32, np.float64, np.float32]
    assert library.nothing(1) is None


def test_any_layout_gives_the_same_result(library):
    x = np.arange(8, dtype=np.float32).reshape(4, 2)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(4, 2)
    strided = np.repeat(x, 2, axis=0)[::2]
    for form in [np.asfortranarray(x), x.astype(">f4"), x.astype(np.float16), strided, unaligned, OnlyDLPack(x)]:
        np.testing.assert_array_equal(library.apply(LAYER, form), x @ W + B)


def test_a_fitting_array_is_not_copied():
    assert convert(W, "f32", "w").ctypes.data == W.ctypes.data
    assert convert(OnlyDLPack(W), "f32", "w").ctypes.data == W.ctypes.data


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1.5, "i64"), (np.nan, "i32"), (256, "u8"), (-1, "u8"), (2, "bool"), (1e300, "f32"), (np.uint64(2**63), "i64")],
)
def test_a_value_that_would_change_is_refused(value, dtype):
    with pytest.raises(ValueError, match=f"`x` needs {dtype}"):
        convert([value], dtype, "x")


def test_wrong_shapes_are_explained(library):
    with pytest.raises(mind.ShapeError, match=r"`y` needs shape \[n\], but has \[3\]; `n` is 2, from `x`"):
        library.steps([1, 2, 3], [1, 2, 3])
    with pytest.raises(mind.ShapeError, match=r"`x` needs shape \[n, d\], but has \[2\]"):
        library.apply(LAYER, [1, 2])
    with pytest.raises(mind.ShapeError):
        library.steps([], [])
    assert library.steps([1, 2, 4], [1, 1]).tolist() == [1, 3]


def test_wrong_arguments_are_named(library):
    with pytest.raises(TypeError, match=r"needs a value for `layer\.b`"):
        library.apply({"w": W}, [[1, 2]])
    with pytest.raises(TypeError, match="did you mean `layer`"):
        library.apply(layr=LAYER, x=[[1, 2]])
    with pytest.raises(TypeError, match="takes 2 arguments"):
        library.pick([1], 0, 0)
    with pytest.raises(TypeError, match="needs numbers"):
        library.pick(["1"], 0)
    with pytest.raises(AttributeError, match="did you mean `apply`"):
        library.aply()


def test_run_time_errors_become_exceptions(library):
    with pytest.raises(mind.RunError, match="E6001") as caught:
        library.pick([1, 2], 2)
    assert caught.value.code == 6001
    with pytest.raises(mind.RunError, match="x must be positive"):
        library.nothing(0)
    assert library.pick([1, 2], 1) == 2


def test_threads_may_call_at_once(library):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda at: library.pick(np.arange(200), at), range(200))) == list(range(200))
