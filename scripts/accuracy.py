"""Measures the errors of the f64 functions and of pow against mpmath: python scripts/accuracy.py MINDC [SAMPLES]

Needs numpy and mpmath. It prints the worst error of each in ULP, and fails if one is beyond its bound.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import mpmath as mp
import numpy as np

mp.mp.prec = 100
RANDOM = np.random.default_rng(0)
FUNCTIONS: dict[str, Callable[..., mp.mpf]] = {
    "exp": mp.exp,
    "log": mp.log,
    "tanh": mp.tanh,
    "sigmoid": lambda x: 1 / (1 + mp.exp(-x)),
    "erf": mp.erf,
    "sin": mp.sin,
    "cos": mp.cos,
}


def computed(mindc: str, name: str, args: list[np.ndarray]) -> np.ndarray:
    names = "xy"[: len(args)]
    params = ", ".join(f"{param}: Tensor<f{args[0].itemsize * 8}, [n]>" for param in names)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "f.mind").write_text(f"fn main({params}) -> Tensor {{ {name}({', '.join(names)}) }}")
        command = [mindc, "run", str(folder / "f.mind"), "--output", str(folder / "results")]
        for param, values in zip(names, args, strict=True):
            np.save(folder / param, values)
            command += ["--input", f"{param}={folder / param}.npy"]
        subprocess.run(command, check=True)
        results: np.ndarray = np.load(folder / "results" / "out0.npy")
    return results


def worst_error(mindc: str, name: str, exact: Callable[..., mp.mpf], args: list[np.ndarray]) -> float:
    """A NaN among the results makes it NaN."""
    limits = np.finfo(args[0].dtype)
    errors = []
    for got, *point in zip(computed(mindc, name, args).tolist(), *(arg.tolist() for arg in args), strict=True):
        want = exact(*map(mp.mpf, point))
        exponent = max(mp.frexp(want)[1] - 1, limits.minexp)
        errors.append(float(mp.ldexp(abs(got - want), limits.nmant - exponent)))
    return float(np.max(errors))


def arguments(name: str, count: int) -> np.ndarray:
    """Numbers of every exponent in the function's range, numbers of everyday size, and the function's hard cases."""
    periodic = name in ("sin", "cos")
    sizes = np.exp2(RANDOM.uniform(-1074, 1023.99 if periodic or name == "log" else 9.47, count // 4))
    hard = RANDOM.integers(1, 2**42, count // 4) * np.pi / 2 if periodic else RANDOM.uniform(-745, 709, count // 4)
    everyday = [RANDOM.normal(0, scale, count // 4) for scale in (1, 8)]
    values = np.concatenate([sizes * RANDOM.choice([-1, 1], len(sizes)), hard, *everyday])
    return np.abs(values) if name == "log" else values


def powers(dtype: type[np.floating], count: int) -> list[np.ndarray]:
    """Bases of every exponent and bases near 1, with exponents that spread the results over the whole range."""
    top = np.finfo(dtype).maxexp - 1
    bases = np.exp2(RANDOM.uniform(-1, 1, count) * RANDOM.choice([1, top], count)).astype(dtype)
    bases = bases[bases != 1]
    return [bases, (RANDOM.uniform(-top - 20, top, len(bases)) / np.log2(bases)).astype(dtype)]


def main() -> int:
    mindc, count = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 200_000
    checks = [(name, exact, [arguments(name, count)], 2) for name, exact in FUNCTIONS.items()]
    checks += [("pow", mp.power, powers(dtype, count), 4) for dtype in (np.float32, np.float64)]
    failed = False
    for name, exact, args, bound in checks:
        error = worst_error(mindc, name, exact, args)
        print(f"{name} {args[0].dtype} {error:.3f}", flush=True)
        failed |= not error <= bound
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
