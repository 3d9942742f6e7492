"""Times the native back end beside LLVM, building and running executables on one thread, and prints Markdown."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS: dict[str, list[str | Path]] = {
    "training.mind": [ROOT / "benches/training.mind"],
    "digits.mind": [ROOT / "examples/digits.mind", "--bind", f"data={ROOT / 'examples/data/digits.csv'}"],
}
ROUNDS = 5


def timed(command: list[str | Path]) -> tuple[float, bytes]:
    """The least time of a few runs, and what the command prints."""
    times, printed = [], b""
    for _ in range(ROUNDS):
        start = time.perf_counter()
        printed = subprocess.check_output(command, env=os.environ | {"MIND_NUM_THREADS": "1"})
        times.append(time.perf_counter() - start)
    return min(times), printed


def main() -> None:
    mindc = os.environ.get("MINDC", "mindc")
    print("| Program | Compile, native | Compile, LLVM | Ratio | Run, native | Run, LLVM | Ratio |")
    print("|---|" + "---:|" * 6)
    with tempfile.TemporaryDirectory() as folder:
        executable = Path(folder) / "program"
        for name, arguments in PROGRAMS.items():
            builds, runs, outputs = [], [], set()
            for backend in ("native", "llvm"):
                builds.append(timed([mindc, *arguments, "--backend", backend, "-o", executable])[0])
                seconds, printed = timed([executable])
                runs.append(seconds)
                outputs.add(printed)
            if len(outputs) > 1:
                raise SystemExit(f"{name}: the back ends print different text")
            cells = [f"{ours * 1e3:.0f} | {llvm * 1e3:.0f} | {ours / llvm:.2f}" for ours, llvm in (builds, runs)]
            print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
