#!/usr/bin/env python3
"""Trains a network on the digits, on any number of ranks, to the same weights: `mpiexec -n 2 python train.py`."""

import argparse
import functools
import hashlib
import os
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import numpy as np
from mpi4py import MPI

import mind
from mind.distributed import sum_shards

HERE = Path(__file__).parent
SHARDS = 16
STEPS_BETWEEN_CHECKPOINTS = 10
WORLD = MPI.COMM_WORLD

State = dict[str, Any]


def save(state: State, path: Path) -> None:
    """A run that is killed leaves the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    with partial.open("wb") as file:
        np.savez(file, **state)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def prepare(checkpoint: Path, cpu: str | None) -> tuple[mind.Library, State, Any]:
    model = mind.compile(HERE / "model.mind", cpu=cpu)
    state = dict(np.load(checkpoint)) if checkpoint.exists() else model.start()
    print(f"starting at step {state['step']} on {WORLD.size} ranks", flush=True)
    return model, state, np.loadtxt(HERE.parent / "data/digits.csv", np.float32, delimiter=",")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument(
        "--folder", type=Path, default=Path("target/distributed"), help="for the checkpoint and the weights"
    )
    parser.add_argument("--cpu", help="as mind.compile's: any, for machines that differ")
    options = parser.parse_args()
    os.environ.setdefault("MIND_NUM_THREADS", "1")

    # Only the first rank needs the compiler and the files.
    checkpoint, is_first = options.folder / "checkpoint.npz", WORLD.rank == 0
    model, state, table = WORLD.bcast(prepare(checkpoint, options.cpu) if is_first else None)
    training, held_out, start = table[np.arange(len(table)) % 5 != 0], table[::5], time.perf_counter()
    while state["step"] < options.steps:
        total = sum_shards(functools.partial(model.slope, state, training), SHARDS)
        state = model.update(state, total, SHARDS)
        if is_first and state["step"] % STEPS_BETWEEN_CHECKPOINTS == 0:
            save(state, checkpoint)
    if is_first:
        print(f"trained for {time.perf_counter() - start:.2f} s; test accuracy {model.accuracy(state, held_out):.4f}")
        weights = {key.removeprefix("params."): array for key, array in state.items() if key.startswith("params.")}
        save(weights, options.folder / "weights.npz")
        checkpoint.unlink(missing_ok=True)
        print(hashlib.sha256(b"".join(array.tobytes() for array in weights.values())).hexdigest())


if __name__ == "__main__":
    try:
        main()
    except Exception:
        # The other ranks would wait for this one for ever.
        traceback.print_exc()
        sys.stderr.flush()
        WORLD.Abort(1)
