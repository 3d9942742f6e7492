"""Times each workload's JAX spelling, lowered by IREE and compiled by mindc, beside its MIND spelling."""

import argparse
import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import engines
import numpy as np
from workloads import WORKLOADS, Workload

LOWERING = [str(Path(sys.executable).with_name("iree-opt")), "--iree-stablehlo-input-transformation-pipeline"]
TOLERANCE = 1e-4


def measure(workload: Workload, folder: Path, seconds: float) -> list[float]:
    """The lower quartile of each spelling's processor times. They take turns, so that other load slows both alike."""
    from_mind, signature = engines.build_library(workload, folder, dynamic=False)
    random = np.random.default_rng(1)
    shapes = [port["shape"] for port in signature["params"]]
    inputs = [random.normal(0, 1 if index == 0 else 0.05, shape).astype("f") for index, shape in enumerate(shapes)]
    lowered = engines.Jax().lower(engines.Job(workload, inputs, 1, False, folder))
    linalg, library = folder / "jax.mlir", folder / "libjax.so"
    subprocess.run([*LOWERING, "-o", linalg], input=lowered.as_text(), text=True, check=True)
    subprocess.run([os.environ.get("MINDC", "mindc"), linalg, "--emit=shared", "-o", library], check=True)
    from_jax = ctypes.CDLL(str(library)).mind_main

    results = [np.zeros(port["shape"], "f") for port in signature["results"]]
    arguments = [ctypes.c_void_p(array.ctypes.data) for array in inputs + results]
    status = from_jax(*arguments)
    for ours, theirs in zip(results, map(np.asarray, lowered.compile()(*inputs)), strict=True):
        if status != 0 or not np.abs(ours - theirs).max() <= TOLERANCE * np.abs(theirs).max():
            raise SystemExit(f"{workload.maths.__name__}: the results of mindc and JAX differ")

    times: list[list[float]] = [[], []]
    deadline = time.perf_counter() + seconds
    while len(times[0]) < 15 or time.perf_counter() < deadline:
        for function, own in zip([from_mind, from_jax], times, strict=True):
            function(*arguments)  # Warms the caches.
            start = time.thread_time()
            function(*arguments)
            own.append(time.thread_time() - start)
    return [statistics.quantiles(own)[0] for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=f"of {', '.join(WORKLOADS)}")
    parser.add_argument("--seconds", type=float, default=2, help="of calls, for each workload")
    options = parser.parse_args()
    os.environ["MIND_NUM_THREADS"] = "1"
    print("| Workload | MIND, ms | JAX, ms | Ratio |\n|---|---:|---:|---:|")
    for name in options.workloads:
        with tempfile.TemporaryDirectory() as folder:
            from_mind, from_jax = measure(WORKLOADS[name], Path(folder), options.seconds)
        print(f"| {name} | {from_mind * 1e3:.3g} | {from_jax * 1e3:.3g} | {from_jax / from_mind:.2f} |", flush=True)


if __name__ == "__main__":
    main()
