#!/usr/bin/env python3
"""Times GGUF models on one thread, beside the machine's bandwidth and FMA rate, and at several positions."""

import argparse
import math
import os
import subprocess
import tempfile
import time
from pathlib import Path

import gguf
import numpy as np

import mind

PROMPT = 128
POSITIONS = (128, 2048, 8192)


def measured_in_c(name: str, *args: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(__file__).with_name(f"{name}.c")
        subprocess.run(["cc", "-O2", "-march=native", "-ffp-contract=fast", source, "-o", f"{folder}/run"], check=True)
        return float(subprocess.run([f"{folder}/run", *args], check=True, capture_output=True).stdout)


def report(file: Path, peak: float) -> None:
    tensors, model = gguf.GGUFReader(file).tensors, mind.compile(file)
    names = {tensor.name for tensor in tensors}
    # A table that is not also the last matrix is hardly read.
    read = [tensor for tensor in tensors if tensor.name != "token_embd.weight" or "output.weight" not in names]
    size = sum(int(tensor.n_bytes) for tensor in read)
    products = sum(int(tensor.n_elements) for tensor in tensors if tensor.name.startswith("blk."))
    cache = model.empty_cache(max(POSITIONS) + 1)
    cache[...] = np.random.default_rng(0).normal(size=cache.shape[2:])

    def seconds(position: int, count: int, rounds: int) -> float:
        best = math.inf
        for _ in range(rounds):
            start = time.perf_counter()
            model.step(cache, position, np.arange(count), out=cache)
            best = min(best, time.perf_counter() - start)
        return best

    of_peak, writing = products * PROMPT / seconds(0, PROMPT, 4) / peak, [seconds(at, 1, 20) for at in POSITIONS]
    of_bandwidth = size / writing[0] / measured_in_c("bandwidth", str(size))
    times = " | ".join(f"{each * 1e3:.1f}" for each in writing)
    print(f"| {file.stem} | {of_peak:.0%} | {of_bandwidth:.0%} | {times} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    files, peak = parser.parse_args().files, measured_in_c("peak")
    os.environ["MIND_NUM_THREADS"] = "1"
    print("| File | Reading, of the FMA rate | Writing, of the bandwidth |", *(f"ms at {at} |" for at in POSITIONS))
    for file in files:
        report(file, peak)


if __name__ == "__main__":
    main()
