"""Derives the polynomials of the scalar functions: python scripts/polynomials.py > src/numerics/coefficients.rs

Needs mpmath and scipy. Results depend on every bit of the output, and another solver may find other last digits,
so this records how the released tables were made; it is no step of the build.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import mpmath as mp
import numpy as np
from scipy.optimize import linprog

mp.mp.prec = 256
Real: TypeAlias = mp.mpf
Function = Callable[[Real], Real]
POINTS = 400


@dataclass
class Fit:
    """The polynomial of `terms` coefficients that makes `weight * (target - polynomial)` least on `low..high`."""

    target: Function
    weight: Function
    low: float
    high: float
    terms: int
    bits: int

    def solve(self) -> tuple[list[Real], float]:
        """The coefficients, constant term first, and the greatest weighted error."""
        middle, radius = Real(self.high + self.low) / 2, Real(self.high - self.low) / 2
        xs = [middle + radius * mp.cospi(Real(2 * i + 1) / (2 * POINTS)) for i in range(POINTS)]
        samples = [(x, self.target(x), self.weight(x)) for x in xs]
        coefficients = [Real(0)] * self.terms
        # The solver works in doubles, so it is asked for corrections. Each rounding is made up for by the higher terms.
        for _ in range(3):
            self.correct(coefficients, 0, samples)
        for power in range(self.terms):
            self.correct(coefficients, power, samples)
            with mp.workprec(self.bits):
                coefficients[power] = +coefficients[power]
        return coefficients, float(np.abs(residuals(coefficients, samples)).max())

    def correct(self, coefficients: list[Real], first: int, samples: list[tuple[Real, Real, Real]]) -> None:
        """Improves the coefficients from `first` on, by a linear program."""
        errors = residuals(coefficients, samples)
        scale = np.abs(errors).max()
        basis = mp.matrix([[w * x**power for power in range(first, self.terms)] for x, _, w in samples])
        triangle = mp.cholesky(basis.T * basis).T ** -1
        orthonormal = np.array((basis * triangle).tolist(), dtype=float)
        ones = np.ones((POINTS, 1))
        solution = linprog(
            [0.0] * basis.cols + [1.0],
            A_ub=np.block([[orthonormal, -ones], [-orthonormal, -ones]]),
            b_ub=np.concatenate([errors, -errors]) / scale,
            bounds=(None, None),
        )
        for offset, change in enumerate(triangle * mp.matrix(list(solution.x[:-1] * scale))):
            coefficients[first + offset] += change


def residuals(coefficients: list[Real], samples: list[tuple[Real, Real, Real]]) -> np.ndarray:
    return np.array([float(w * (y - mp.polyval(coefficients[::-1], x))) for x, y, w in samples])


def root_of(tail: Function, power: int, weight: Function, high: float, terms: int, bits: int) -> Fit:
    """A polynomial whose `power`th power is `tail`. Where that is below one rounding, its error is not linear."""
    floor = Real(2) ** -(bits + 3)
    return Fit(
        lambda x: mp.root(tail(x), power),
        lambda x: power * weight(x) * (tail(x) + floor) ** (1 - Real(1) / power),
        0,
        high,
        terms,
        bits,
    )


def rounded_parts(value: Real, widths: list[int]) -> list[Real]:
    """Numbers of these widths in bits that add up to `value`, as nearly as they can."""
    parts: list[Real] = []
    for width in widths:
        rest = value - sum(parts)
        with mp.workprec(width):
            parts.append(+rest)
    return parts


def of_square(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def tables(bits: int) -> dict[str, tuple[str, list[Real]]]:
    """Each table for the float of this precision, by name, with its comment."""

    def fit(target: Function, weight: Function, low: float, high: float, terms: tuple[int, int]) -> list[Real]:
        return Fit(target, weight, low, high, terms[bits == 53], bits).solve()[0]

    def atanh_rest(s: Real, terms: int) -> Real:
        return (2 * mp.atanh(s) - sum(2 * s**n / n for n in range(1, 2 * terms, 2))) / s ** (2 * terms + 1)

    one, atanh_end, angle_end = [Real(1)], 0.02945, 0.632
    exp = one + fit(lambda r: mp.expm1(r) / r, lambda r: abs(r) / mp.exp(r), -0.6932, 0.6932, (7, 13))
    decay = one + fit(lambda r: mp.expm1(r) / r, lambda r: abs(r) / mp.exp(r), -0.3466, 0.3466, (5, 11))
    expm1 = fit(lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / abs(mp.expm1(r)), -0.3466, 0.3466, (5, 11))
    log = fit(of_square(lambda s: atanh_rest(s, 1)), lambda z: z, 0, atanh_end, (3, 7))
    log_rest = fit(of_square(lambda s: atanh_rest(s, 2)), lambda z: z * z, 0, atanh_end, (3, 8))
    sin = fit(of_square(lambda r: (mp.sin(r) - r) / r**3), lambda z: z, 0, angle_end, (3, 6))
    cos = one + fit(of_square(lambda r: (mp.cos(r) - 1) / r**2), lambda z: z, 0, angle_end, (4, 7))
    erf = fit(of_square(lambda x: mp.erf(x) / x - 1), lambda z: Real(1), 0, 1, (7, 12))
    erfc = root_of(lambda u: mp.erfc(u + 1), 4, lambda u: Real(1), *((5, 22) if bits == 53 else (3, 9)), bits)
    return {
        "LN_2": ("ln 2, in two parts.", rounded_parts(+mp.ln2, [bits] * 2)),
        "SHORT_LN_2": (
            "ln 2, in two parts, of which the first times any exponent is exact.",
            rounded_parts(+mp.ln2, [42 if bits == 53 else 16, bits]),
        ),
        "HALF_PI": ("pi / 2, in three parts.", rounded_parts(mp.pi / 2, [bits] * 3)),
        "TWO_THIRDS": ("2 / 3, in two parts.", rounded_parts(Real(2) / 3, [bits] * 2)),
        "EXP": ("`exp(r)` for `|r| <= ln 2`.", exp),
        "DECAY": ("`exp(r)` for `|r| <= ln 2 / 2`, a little less closely.", decay),
        "EXPM1": ("`(exp(r) - 1 - r) / r^2` for `|r| <= ln 2 / 2`.", expm1),
        "HALF_EXPM1": (
            "`((exp(2r) - 1) / 2 - r) / r^2` for `|r| <= ln 2 / 4`.",
            [c * 2 ** (power + 1) for power, c in enumerate(expm1)],
        ),
        "ATANH": ("`(2 atanh(s) - 2s) / s^3` in `s^2`, for `|s| <= 3 - sqrt(8)`.", log),
        "ATANH_REST": ("`(2 atanh(s) - 2s - 2s^3 / 3) / s^5` in `s^2`, on the same range.", log_rest),
        "SIN": ("`(sin(r) - r) / r^3` in `r^2`, for `|r|` up to a little over `pi / 4`.", sin),
        "COS": ("`cos(r)` in `r^2`, on the same range.", cos),
        "ERF": ("`erf(x) / x - 1` in `x^2`, for `|x| <= 1`.", erf),
        "ERFC_ROOT": ("The fourth root of `erfc(1 + u)`, for `u` up to 3 in `f32` and 5 in `f64`.", erfc.solve()[0]),
    }


def gelu_tables() -> dict[str, tuple[str, list[Real]]]:
    def logistic_tail(a: Real) -> Real:
        return 1 / (1 + mp.exp(mp.sqrt(8 / mp.pi) * (a + Real("0.044715") * a**3)))

    return {
        "GELU_ROOT": (
            "The eighth root of `-gelu(-a) / a`, for `a` up to 6, in `f32`.",
            root_of(lambda a: mp.ncdf(-a), 8, lambda a: 1 + a, 6, 9, 24).solve()[0],
        ),
        "GELU_TANH_ROOT": (
            "The same for the approximate form, for `a` up to 5.25.",
            root_of(logistic_tail, 8, lambda a: 1 + a, 5.25, 10, 24).solve()[0],
        ),
    }


def rust_slice(values: list[Real]) -> str:
    return "&[" + ", ".join(repr(float(value)) for value in values) + "]"


def main() -> None:
    print("//! Made by `scripts/polynomials.py`. Results depend on every bit here, so none may change.")
    print("//!\n//! A polynomial has its constant term first. A pair of tables is for `f32` and `f64`.")
    print("#![allow(clippy::approx_constant)]")
    single, double = tables(24), tables(53)
    for name, (comment, values) in single.items():
        print(
            f"\n/// {comment}\npub const {name}: [&[f64]; 2] = [{rust_slice(values)}, {rust_slice(double[name][1])}];"
        )
    for name, (comment, values) in gelu_tables().items():
        print(f"\n/// {comment}\npub const {name}: &[f64] = {rust_slice(values)};")
    with mp.workprec(1400):
        words = [int(mp.floor(mp.ldexp(1 / (2 * mp.pi), 64 * word))) % 2**64 for word in range(20)]
    print("\n/// The bits of `1 / (2 pi)`, after a word for its integer part.")
    print(f"pub const INVERSE_TURN: [u64; 20] = [{', '.join(f'{word:#018x}' for word in words)}];")


if __name__ == "__main__":
    main()
