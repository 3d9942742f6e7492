"""Measures the library's elementary functions: python scripts/library_accuracy.py MINDC [SAMPLES [NAME...]]

Needs numpy and mpmath. It prints the worst error of each in ULP, and fails if one is beyond 4.
"""

import sys
from collections.abc import Callable

import mpmath as mp
import numpy as np
from accuracy import RANDOM, computed

BOUND = 4


def lgamma(x: mp.mpf) -> mp.mpf:
    return mp.inf if x <= 0 and x == mp.floor(x) else mp.loggamma(x).real


FUNCTIONS: dict[str, Callable[..., mp.mpf]] = {
    **{name: getattr(mp, name) for name in ["log1p", "expm1", "log10", "tan", "asin", "acos", "atan"]},
    **{name: getattr(mp, name) for name in ["sinh", "cosh", "asinh", "acosh", "atanh"]},
    "log2": lambda x: mp.log(x, 2),
    "exp2": lambda x: mp.power(2, x),
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "lgamma": lgamma,
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "atan2": mp.atan2,
    "logaddexp": lambda a, b: max(a, b) + mp.log1p(mp.exp(-abs(a - b))),
}
# What else sets the size of a unit, where the function cancels.
SCALES: dict[str, Callable[..., mp.mpf]] = {
    "lgamma": lambda x: max(1, lgamma(1 - x) if x < 0 else 0),
    "logaddexp": lambda a, b: max(abs(a), abs(b)),
}
DOMAINS = {"log1p": (-1, np.inf), "acosh": (1, np.inf)}
DOMAINS |= dict.fromkeys(["log2", "log10", "rsqrt"], (0, np.inf)) | dict.fromkeys(["asin", "acos", "atanh"], (-1, 1))
DOMAINS |= dict.fromkeys(["expm1", "exp2", "sinh", "cosh", "softplus"], (-1100, 1100))


def arguments(name: str, dtype: type[np.floating], count: int) -> np.ndarray:
    """Numbers of every exponent, numbers near 1, and numbers of everyday size, inside the function's domain."""
    limits, share = np.finfo(dtype), count * 2
    sizes = [
        np.exp2(RANDOM.uniform(limits.minexp - limits.nmant, limits.maxexp - 0.01, share)),
        1 + RANDOM.choice([-1, 1], share) * np.exp2(RANDOM.uniform(-limits.nmant, 0, share)),
        *(RANDOM.uniform(0, top, share) for top in (1, 3, 16, 0.7 * limits.maxexp)),
    ]
    values = (np.concatenate(sizes) * RANDOM.choice([-1, 1], share * len(sizes))).astype(dtype)
    low, high = DOMAINS.get(name, (-np.inf, np.inf))
    return RANDOM.permutation(values[(low < values) & (values < high)])[:count]


def worst_error(mindc: str, name: str, dtype: type[np.floating], count: int) -> tuple[float, list[float]]:
    """With the point where it is."""
    args = [arguments(name, dtype, count) for _ in range(2 if name in ("atan2", "logaddexp") else 1)]
    limits = np.finfo(dtype)
    errors = []
    for got, *point in zip(computed(mindc, name, args).tolist(), *(arg.tolist() for arg in args), strict=True):
        exact = [mp.mpf(value) for value in point]
        want = FUNCTIONS[name](*exact)
        if abs(want) > float(limits.max):
            errors.append((0.0 if abs(got) >= float(limits.max) else np.inf, point))
            continue
        unit = max(abs(want), SCALES[name](*exact) if name in SCALES else 0, float(limits.tiny))
        error = float(mp.ldexp(abs(got - want), limits.nmant + 1 - mp.frexp(unit)[1]))
        errors.append((np.inf if np.isnan(error) else error, point))
    return max(errors)


def main() -> int:
    mindc, count = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 200_000
    failed = False
    for name in sys.argv[3:] or FUNCTIONS:
        for dtype in (np.float32, np.float64):
            error, point = worst_error(mindc, name, dtype, count)
            print(f"{name} {dtype.__name__} {error:.2f} at {point}", flush=True)
            failed |= error > BOUND
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
