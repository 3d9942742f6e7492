"""How the benchmarks hold an engine to its cores, and time its calls."""

import os
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path


def use_threads(count: int) -> None:
    """For the processes that start from now on."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    for library in ("MIND", "OMP", "MKL", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = str(count)


def pin(cores: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])


def kilobytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def time_calls(call: Callable[[], object], seconds: float) -> tuple[float, float]:
    """The median seconds of a call, and by how many megabytes the calls raised the resident memory at its peak."""
    Path("/proc/self/clear_refs").write_text("5")  # Restarts the peak.
    resident, times = kilobytes("VmRSS"), list[float]()
    deadline = time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times), (kilobytes("VmHWM") - resident) / 1024


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
