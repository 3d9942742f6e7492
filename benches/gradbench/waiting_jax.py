"""GradBench's JAX tool, made to wait for its results. As it stands it times only the dispatch of a jitted function."""

import importlib
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

TOOL = Path("python/gradbench/gradbench/tools/jax/run.py")


def main() -> None:
    jax: Any = importlib.import_module("jax")
    wrap: Any = importlib.import_module("gradbench.wrap")
    timed = wrap.multiple_runs

    def waiting(**options: Any) -> Callable[[Callable[[Any], Any]], Any]:
        return lambda function: timed(**options)(lambda given: jax.block_until_ready(function(given)))

    wrap.multiple_runs = waiting
    sys.path.insert(0, str(TOOL.parent))
    runpy.run_path(str(TOOL), run_name="__main__")


if __name__ == "__main__":
    main()
