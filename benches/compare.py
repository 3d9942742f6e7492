"""Times mindc beside its peers, each in a process of its own on the same cores and inputs, and prints Markdown."""

import argparse
import json
import math
import multiprocessing
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import chart
import engines
import numpy as np
from timing import pin, print_row, time_calls, use_threads
from workloads import WORKLOADS, Array

TOLERANCE = 2e-3


@dataclass(frozen=True)
class Measurement:
    seconds: float
    compile_seconds: float
    megabytes: float
    """How far the calls raised the resident memory, at its peak."""
    results: list[Array]


def measure(engine: str, name: str, folder: Path, options: argparse.Namespace) -> Measurement | None:
    pin(options.threads)
    random = np.random.default_rng(1)
    shapes = json.loads((folder / "shapes.json").read_text())["params"]
    inputs = [random.normal(0, 1 if index == 0 else 0.05, shape).astype("f") for index, shape in enumerate(shapes)]
    if engine == "XLA":
        engines.Jax().jax.devices()  # Starting the library is no part of compiling.
    start = time.perf_counter()
    try:
        compiled = engines.ENGINES[engine](
            engines.Job(WORKLOADS[name], inputs, options.threads, options.dynamic, folder)
        )
    except (engines.CannotRun, ImportError):
        return None
    compile_seconds = time.perf_counter() - start
    seconds, megabytes = time_calls(compiled.call, options.seconds)
    results = [np.array(result) for result in compiled.arrays(compiled.call())]
    return Measurement(seconds, compile_seconds, megabytes, results)


def measure_all(name: str, options: argparse.Namespace) -> dict[str, Measurement]:
    """The best round of each engine that can run the workload. Their results must agree."""
    best: dict[str, Measurement] = {}
    with tempfile.TemporaryDirectory() as directory:
        folder = Path(directory)
        _, signature = engines.build_library(WORKLOADS[name], folder, dynamic=False)
        shapes = {side: [port["shape"] for port in signature[side]] for side in ("params", "results")}
        (folder / "shapes.json").write_text(json.dumps(shapes))
        for engine in options.engines.split(",") * options.rounds:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                found = process.submit(measure, engine, name, folder, options).result()
            if found and (engine not in best or found.seconds < best[engine].seconds):
                best[engine] = found
    for engine, found in best.items():
        for ours, theirs in zip(best["mindc"].results, found.results, strict=True):
            if not np.abs(ours - theirs).max() <= TOLERANCE * np.abs(theirs).max():
                raise SystemExit(f"{name}: the results of mindc and {engine} differ")
    return best


def fma_peak() -> float:
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder) / "peak", Path(__file__).with_name("peak.c")
        subprocess.run(["cc", "-O2", "-march=native", "-ffp-contract=fast", source, "-o", program], check=True)
        return float(subprocess.check_output([program]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=f"of {', '.join(WORKLOADS)}")
    parser.add_argument("--engines", default=",".join(engines.ENGINES), help="comma-separated: mindc and some peers")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--dynamic", action="store_true", help="leave the batch size dynamic, for mindc alone")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.5, help="of calls, for each engine and round")
    parser.add_argument("--chart", type=Path, help="write the ratios to this SVG file")
    options = parser.parse_args()
    use_threads(options.threads)

    peak, names, ratios = fma_peak() * options.threads, options.engines.split(","), dict[str, float]()
    print(f"{options.threads} thread(s), FMA peak {2 * peak / 1e9:.0f} GFLOP/s. Times are ms a call.\n")
    heads = ["Workload", *names, "Ratio", "Of peak", "MB", "Compile s (XLA)"]
    print_row(*heads)
    print_row("---", *["---:"] * (len(heads) - 1))
    for name in options.workloads:
        found = measure_all(name, options)
        ours, multiply_adds = found["mindc"], WORKLOADS[name].multiply_adds
        ratios[name] = ours.seconds / min(peer.seconds for engine, peer in found.items() if engine != "mindc")
        times = [f"{found[engine].seconds * 1e3:.3g}" if engine in found else "" for engine in names]
        share = f"{multiply_adds / ours.seconds / peak:.0%}" if multiply_adds else ""
        xla = f" ({found['XLA'].compile_seconds:.2f})" if "XLA" in found else ""
        print_row(
            name, *times, f"{ratios[name]:.2f}", share, f"{ours.megabytes:.1f}", f"{ours.compile_seconds:.2f}{xla}"
        )
    geomean = math.prod(ratios.values()) ** (1 / len(ratios))
    print(f"\nmindc over the fastest peer: geometric mean {geomean:.2f}, worst {max(ratios.values()):.2f}")
    if options.chart:
        options.chart.write_text(chart.ratio_bars(ratios))


if __name__ == "__main__":
    main()
