"""Times the library and the transforms beside JAX, NumPy and PyTorch, and prints Markdown."""

import argparse
import math
import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import science_peers
from science_peers import Array
from timing import pin, print_row, time_calls, use_threads

HERE = Path(__file__).resolve().parent
ENGINES = ["mindc", "JAX", "NumPy", "PyTorch"]

# Each entry's element type and dimensions, and the shapes of its arguments.
WORKLOADS: dict[str, tuple[str, dict[str, int], list[list[str | int]]]] = {
    "gaussian_process": ("d", {"n": 800, "d": 4}, [["n", "d"], ["n"], ["d"]]),
    "log_determinant": ("d", {"n": 400}, [["n", "n"]]),
    "newton": ("d", {"n": 2000, "d": 100}, [["n", "d"], ["n"], ["d"]]),
    "kmeans": ("d", {"n": 5000, "k": 50, "d": 32}, [["n", "d"], ["k", "d"]]),
    "clipped_gradients": ("f", {"n": 128, "d": 200, "h": 64}, [["n", "d"], ["d", "h"]]),
    "sensitivity": ("d", {"n": 40}, [["n"]] * 2),
    "heat": ("f", {"n": 256}, [["n", "n"]]),
    "spectrum": ("f", {"b": 128, "n": 2000}, [["b", "n"]] * 2),
    "ranks": ("f", {"b": 32, "n": 10000}, [["b", "n"]]),
    "short_rows": ("f", {"n": 200000, "k": 10}, [["n", "k"]] * 2),
    "depthwise": ("f", {"s": 56}, [[1, "s", "s", 144], [3, 3, 1, 144]]),
    "long_attention": ("f", {"h": 8, "t": 2048, "e": 64}, [["h", "t", "e"]] * 3),
}


def engines_for(name: str) -> list[str]:
    return ["mindc", "JAX", *(engine for engine, names in science_peers.TUNED.items() if name in names)]


def prepare(engine: str, name: str, inputs: list[Array]) -> Callable[[], Array]:
    if engine == "mindc":
        sys.path.insert(0, str(HERE.parent / "python" / "src"))
        import mind

        library = mind.compile(HERE / "science.mind", entries=name, dims=WORKLOADS[name][1], cpu="native")
        return lambda: library(*inputs)
    if engine == "JAX":
        import jax

        jax.config.update("jax_enable_x64", inputs[0].dtype == np.float64)
        maths, inputs = jax.jit(science_peers.in_jax()[name]), jax.device_put(inputs)
        compiled = maths.lower(*inputs).compile()
        return lambda: jax.block_until_ready(compiled(*inputs))
    routine = (science_peers.in_numpy() if engine == "NumPy" else science_peers.in_torch())[name]
    if engine == "PyTorch":
        import torch

        inputs = [torch.from_numpy(array) for array in inputs]
    return lambda: routine(*inputs)


def measure(engine: str, name: str, options: argparse.Namespace) -> tuple[float, float, Array]:
    """Seconds, megabytes and the result."""
    pin(options.threads)
    (dtype, dims, shapes), random = WORKLOADS[name], np.random.default_rng(1)
    sizes = [[dims[extent] if isinstance(extent, str) else extent for extent in shape] for shape in shapes]
    call = prepare(engine, name, [random.normal(size=size).astype(dtype) for size in sizes])
    return (*time_calls(call, options.seconds), np.array(call()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=f"of {', '.join(WORKLOADS)}")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.5, help="of calls, for each engine and round")
    options = parser.parse_args()
    use_threads(options.threads)
    os.environ.setdefault("MINDC", str(HERE.parent / "target" / "release" / "mindc"))
    print_row("Workload", *ENGINES, "Ratio", "MB (leanest peer)")
    print_row("---", *["---:"] * (len(ENGINES) + 2))
    ratios = []
    for name in options.workloads:
        best: dict[str, tuple[float, float, Array]] = {}
        for engine in engines_for(name) * options.rounds:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                found = process.submit(measure, engine, name, options).result()
            if engine not in best or found[0] < best[engine][0]:
                best[engine] = found
        (seconds, megabytes, ours), *peers = best.values()
        tolerance = 1e-8 if ours.dtype == np.float64 else 1e-3
        if not all(np.abs(ours - theirs).max() <= tolerance * np.abs(theirs).max() for *_, theirs in peers):
            raise SystemExit(f"{name}: the results differ")
        ratios.append(seconds / min(peer[0] for peer in peers))
        times = [f"{best[engine][0] * 1e3:.3g}" if engine in best else "" for engine in ENGINES]
        print_row(name, *times, f"{ratios[-1]:.2f}", f"{megabytes:.0f} ({min(peer[1] for peer in peers):.0f})")
    geomean = math.prod(ratios) ** (1 / len(ratios))
    print(f"\nmindc over the fastest peer: geometric mean {geomean:.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
