"""Times both back ends, and LLVM with `--cpu=native`, building and running on one thread, and prints Markdown."""

import math
import os
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS: dict[str, list[str | Path]] = {
    "training.mind": [ROOT / "benches/training.mind"],
    "digits.mind": [ROOT / "examples/digits.mind", "--bind", f"data={ROOT / 'examples/data/digits.csv'}"],
    **{f"loops/{path.name}": [path] for path in sorted((ROOT / "benches/loops").glob("*.mind"))},
}
BUILDS = {"native": "--backend=native", "llvm": "--backend=llvm", "tuned": "--cpu=native"}
ROUNDS = 5
SECONDS = 10


def timed(commands: list[list[str | Path]]) -> tuple[list[float], set[bytes]]:
    """The least time of each command, and all that they print. They take turns, so that noise meets each alike."""
    least, printed = [math.inf] * len(commands), set()
    rounds, end = 0, time.perf_counter() + SECONDS
    while rounds < ROUNDS or time.perf_counter() < end:
        for index, command in enumerate(commands):
            start = time.perf_counter()
            printed.add(subprocess.check_output(command, env=os.environ | {"MIND_NUM_THREADS": "1"}))
            least[index] = min(least[index], time.perf_counter() - start)
        rounds += 1
    return least, printed


def main() -> None:
    mindc = os.environ.get("MINDC", "mindc")
    print("| Program | Compile, native | Compile, LLVM | Ratio | Run, native | Run, LLVM | Ratio | LLVM over tuned |")
    print("|---|" + "---:|" * 7)
    with tempfile.TemporaryDirectory() as folder:
        for name, arguments in PROGRAMS.items():
            builds, _ = timed([[mindc, *arguments, flag, "-o", Path(folder, each)] for each, flag in BUILDS.items()])
            runs, outputs = timed([[Path(folder, each)] for each in BUILDS])
            if len(outputs) > 1:
                raise SystemExit(f"{name}: the back ends print different text")
            cells = [f"{ours * 1e3:.0f} | {llvm * 1e3:.0f} | {ours / llvm:.2f}" for ours, llvm, _ in (builds, runs)]
            print(f"| {name} | {' | '.join(cells)} | {runs[1] / runs[2]:.2f} |")


if __name__ == "__main__":
    main()
