"""mindc as a tool of GradBench: it reads the protocol's messages on standard input, and answers on standard output."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from problems import PROBLEMS, Json, Results

DTYPES = {"f64": np.float64, "i64": np.int64, "i32": np.int32, "bool": np.bool_}


@cache
def build(module: str, function: str, dims: tuple[tuple[str, int], ...]) -> tuple[Any, Json]:
    """The entry as a C function, and its signature."""
    command = [os.environ.get("MINDC", "mindc"), str(Path(__file__).with_name(f"{module}.mind")), "--emit=shared"]
    # A name that has been loaded before would give the old library.
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "entry.so"))
        flags = ["--entry", function, "-o", path, *(f"--dim={name}={size}" for name, size in dims)]
        subprocess.run([*command, *flags], check=True)
        library = ctypes.CDLL(path)
    describe = library[f"mind_{function}_signature"]
    describe.restype = ctypes.c_char_p
    return library[f"mind_{function}"], json.loads(describe())


def prepare(module: str, function: str, given: Json) -> tuple[Callable[[], int], Results, list[Any]]:
    """A call, the arrays that it fills, and those that it reads. As JAX does, it compiles for the sizes at hand."""
    _, general = build(module, function, ())
    values = PROBLEMS[module].arguments(given)
    ports = zip(values, general["params"], strict=True)
    inputs: Results = [np.array(value, DTYPES[port["dtype"]]) for value, port in ports]
    dims = {
        general["dims"][extent["dim"]]: size
        for port, array in zip(general["params"], inputs, strict=True)
        for extent, size in zip(port["shape"], array.shape, strict=True)
        if isinstance(extent, dict)
    }
    entry, signature = build(module, function, tuple(dims.items()))
    results = [np.zeros(port["shape"], DTYPES[port["dtype"]]) for port in signature["results"]]

    def address(array: Any) -> ctypes.c_void_p:
        return ctypes.c_void_p(array.ctypes.data)

    arguments = [address(x) if x.ndim else np.ctypeslib.as_ctypes_type(x.dtype)(x.item()) for x in inputs]
    return partial(entry, *arguments, *map(address, results)), results, inputs


def evaluate(module: str, function: str, given: Json) -> Json:
    call, results, _inputs = prepare(module, function, given)
    runs, seconds = (given["min_runs"], given["min_seconds"]) if isinstance(given, dict) else (1, 0)
    times, total = list[int](), 0
    while len(times) < max(runs, 1) or total < seconds * 1e9:
        start = time.perf_counter_ns()
        status = call()
        times.append(time.perf_counter_ns() - start)
        total += times[-1]
        if status != 0:
            return {"success": False, "error": f"the program stopped with E{status}"}
    timings = [{"name": "evaluate", "nanoseconds": nanoseconds} for nanoseconds in times]
    return {"success": True, "output": PROBLEMS[module].output(function, given, results), "timings": timings}


def respond(message: Json) -> Json:
    match message["kind"]:
        case "start":
            return {"tool": "mindc"}
        case "define":
            return {"success": message["module"] in PROBLEMS}
        case "evaluate":
            try:
                return evaluate(message["module"], message["function"], message["input"])
            except subprocess.CalledProcessError as error:
                return {"success": False, "error": str(error)}
        case _:
            return {}


def main() -> None:
    os.environ.setdefault("MIND_NUM_THREADS", "1")
    for line in sys.stdin:
        message = json.loads(line)
        print(json.dumps({"id": message["id"]} | respond(message)), flush=True)


if __name__ == "__main__":
    main()
