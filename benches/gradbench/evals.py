"""Runs GradBench's evals from a checkout against mindc, and times its hand-derived C++ and its JAX on the same inputs.

It needs numpy, scipy, pydantic, dataclasses-json and jax, a C++ compiler, and `make -C cpp` in the checkout.
"""

import argparse
import json
import math
import os
import shlex
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

#: The functions of each eval that take a derivative.
DERIVATIVES = {
    "ba": ["jacobian"],
    "det": ["gradient"],
    "gmm": ["jacobian"],
    "ht": ["jacobian"],
    "kmeans": ["dir"],
    "llsq": ["gradient"],
    "lse": ["gradient"],
    "lstm": ["jacobian"],
    "ode": ["gradient"],
    "particle": ["ff", "fr", "rf", "rr"],
    "saddle": ["ff", "fr", "rf", "rr"],
}
PACKAGE = Path("python/gradbench/gradbench")
TOOLS: dict[str, list[str | Path]] = {
    "mindc": [Path(__file__).resolve().with_name("tool.py")],
    "C++": [PACKAGE / "cpp.py", "manual"],
    "JAX": [Path(__file__).resolve().with_name("waiting_jax.py")],
}
#: Its C++ differentiates the exact solution in closed form, not the steps, so it is no peer.
CLOSED_FORM = "ode"


class Peer:
    """A process that speaks the protocol."""

    def __init__(self, stack: ExitStack, checkout: Path, arguments: list[str | Path]) -> None:
        paths = [checkout / PACKAGE.parent, os.environ.get("PYTHONPATH", "")]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        pipe = subprocess.PIPE
        process = subprocess.Popen([sys.executable, *arguments], cwd=checkout, env=env, stdin=pipe, stdout=pipe)
        stack.enter_context(process)
        assert process.stdin is not None
        assert process.stdout is not None
        self.input, self.output = process.stdin, process.stdout

    def send(self, message: Any) -> None:
        self.input.write(json.dumps(message).encode() + b"\n")
        self.input.flush()

    def receive(self) -> Any:
        line = self.output.readline()
        return json.loads(line) if line else None

    def ask(self, message: Any) -> Any:
        self.send(message)
        return self.receive() or {"success": False, "error": "the tool has stopped"}


def run_eval(name: str, flags: list[str], options: argparse.Namespace) -> dict[str, float]:
    """By tool, the sum over the workloads of the least seconds of a derivative. The eval validates mindc's results."""
    totals, validated = defaultdict[str, float](float), 0
    has = {"C++": Path("tools/manual", f"{name}.cpp"), "JAX": PACKAGE / "tools/jax" / f"{name}.py"}
    peers = [peer for peer in options.peers if (options.checkout / has[peer]).exists()]
    peers = [peer for peer in peers if (name, peer) != (CLOSED_FORM, "C++")]
    # The evals validate against the C++, so it is built even if it is not timed.
    if (options.checkout / has["C++"]).exists():
        subprocess.run(["make", "--silent", "-C", options.checkout / "tools/manual", f"bin/{name}"], check=True)
    with ExitStack() as stack:
        source = Peer(stack, options.checkout, [PACKAGE / "evals" / name / "run.py", *flags])
        tools = {tool: Peer(stack, options.checkout, TOOLS[tool]) for tool in ["mindc", *peers]}
        while (message := source.receive()) and message["kind"] != "end":
            if message["kind"] == "analysis" and not message["valid"]:
                raise SystemExit(f"{name}: {message['error']:.500}")
            validated += message["kind"] == "analysis"
            is_timed = message.get("function") in DERIVATIVES.get(name, [])
            if isinstance(message.get("input"), dict):
                message["input"] |= {
                    "min_runs": options.runs * is_timed or 1,
                    "min_seconds": options.seconds * is_timed,
                }
            responses = {tool: tools[tool].ask(message) for tool in (tools if is_timed else ["mindc"])}
            for tool, response in responses.items():
                if not response.get("success", True):
                    raise SystemExit(f"{name}, {tool}: {response.get('error')}")
                if is_timed:
                    calls = [timing["nanoseconds"] for timing in response["timings"] if timing["name"] == "evaluate"]
                    seconds = min(calls) / 1e9
                    totals[tool] += seconds
                    if options.verbose:
                        print(name, message.get("description"), tool, f"{seconds * 1e3:.3g}", file=sys.stderr)
            source.send(responses["mindc"])
    if message is None and not validated:
        raise SystemExit(f"{name}: the eval has stopped")
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=lambda path: Path(path).resolve(), help="of gradbench/gradbench")
    parser.add_argument("evals", nargs="*", default=list(DERIVATIVES), help="each with any flags, as in 'ba --max 4'")
    parser.add_argument("--peers", type=lambda names: names.split(",") if names else [], default="C++,JAX")
    parser.add_argument("--runs", type=int, default=5, help="the least number of calls for each workload")
    parser.add_argument("--seconds", type=float, default=0.2, help="the least time of those calls")
    parser.add_argument("--verbose", action="store_true", help="show the milliseconds of each workload")
    options = parser.parse_intermixed_args()

    print("| Eval | " + " | ".join(TOOLS) + " | Ratio |\n|---|" + "---:|" * (len(TOOLS) + 1))
    ratios = []
    for name, *flags in map(shlex.split, options.evals):
        totals = run_eval(name, flags, options)
        cells = [f"{totals[tool] * 1e3:.3g}" if tool in totals else "" for tool in TOOLS]
        if peers := [seconds for tool, seconds in totals.items() if tool != "mindc"]:
            ratios.append(totals["mindc"] / min(peers))
        print("|", " | ".join([name, *cells, f"{ratios[-1]:.2f}" if peers else ""]), "|", flush=True)
    if ratios:
        geomean = math.prod(ratios) ** (1 / len(ratios))
        print(f"\nmindc over the faster peer: geometric mean {geomean:.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
