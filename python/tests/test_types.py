import numpy as np
import pytest

import mind
from mind import _bfloat16

SOURCE = """
pub fn scalars(a: f16, b: bf16, c: i8, d: i16, e: u16, f: u32, g: u64) { (a, b, c, d, e, f, g) }
pub fn twice(x: Tensor<bf16, [n]>) -> Tensor<bf16, [n]> { x + x }
pub fn rounded(x: Tensor<f64, [n]>, k: Tensor<i64, [m]>) { (x as bf16, k as bf16) }
"""


@pytest.fixture(scope="module")
def library():
    return mind.compile(SOURCE)


def test_scalars_of_every_type_pass_through(library):
    values = (1.5, -2.5, -128, -32768, 65535, 2**32 - 1, 2**64 - 3)
    results = library.scalars(*values)
    assert tuple(result.item() for result in results) == values
    assert [result.dtype.str[1:] for result in results] == ["f2", "f4", "i1", "i2", "u2", "u4", "u8"]
    with pytest.raises(ValueError, match="`b` needs bf16, which cannot hold"):
        library.scalars(1.5, 3.4e38, *values[2:])


def test_an_argument_is_rounded_as_a_cast_rounds(library):
    x = np.array([257, 257 + 1e-9, 259 - 1e-9, -1e-40, np.inf, np.nan])
    k = np.array([257 << 54, (257 << 54) + 1, -(257 << 54) - 1, 259, -(2**63)])
    for given, expected in zip((x, k), library.rounded(x, k), strict=True):
        np.testing.assert_array_equal(library.twice(given), 2 * expected)


def test_bits_of_bf16_are_updated_in_place(library):
    x = _bfloat16.rounded(np.array([1.5, -3.0]))
    assert library.twice(x, out=x) is x
    assert _bfloat16.widened(x).tolist() == [3.0, -6.0]


@pytest.mark.parametrize("narrow", [np.float16, _bfloat16.rounded])
def test_a_bound_array_of_16_bits_stays_small(narrow):
    source = "struct Net { w: Tensor<f32, [n]>, b: f32 }\nfn main(net: Net, i: i64) -> f32 { net.w[i] + net.b }"
    library = mind.compile(source, bind={"net": {"w": narrow(np.arange(500_000) % 200), "b": 0.5}})
    assert library(1234) == 34.5
    with open(library, "rb") as file:
        assert len(file.read()) < 1_300_000
