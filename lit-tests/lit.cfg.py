"""Run as `MINDC=target/debug/mindc lit-22 -sv lit-tests`."""

import os
import shutil
import subprocess
from pathlib import Path

import lit.formats  # type: ignore[import-not-found, unused-ignore]
from lit.LitConfig import LitConfig  # type: ignore[import-not-found, unused-ignore]
from lit.TestingConfig import TestingConfig  # type: ignore[import-not-found, unused-ignore]

# lit defines these before it runs this file.
config: TestingConfig
lit_config: LitConfig


def has_llvm(mindc: Path) -> bool:
    return subprocess.run([mindc, "opt", "-"], input=b"", capture_output=True, check=False).returncode == 0


def configure(config: TestingConfig, lit_config: LitConfig) -> None:
    tests = Path(__file__).resolve().parent
    target = tests.parent / "target"
    mindc = Path(os.environ.get("MINDC", target / "debug" / "mindc")).resolve()
    if not mindc.is_file() or mindc.name != "mindc":
        lit_config.fatal(f"{mindc} is not a mindc binary: build one, or name it in MINDC")

    llvm = Path(os.environ.get("MLIR_SYS_220_PREFIX", "/usr/lib/llvm-22"))
    path = os.pathsep.join([str(mindc.parent), str(llvm / "bin"), os.environ["PATH"]])
    if not shutil.which("FileCheck", path=path):
        lit_config.fatal("FileCheck is missing: install llvm-22-tools")

    config.name = "mindc"
    config.test_format = lit.formats.ShTest()
    config.suffixes = {".mind", ".mim", ".mlir", ".ir", ".mic"}
    config.excludes = {"Inputs"}
    config.test_source_root = str(tests)
    config.test_exec_root = os.environ.get("MIND_LIT_OUTPUT", str(target / "lit"))
    config.environment.update(PATH=path, NO_COLOR="1")
    if has_llvm(mindc):
        config.available_features.add("llvm")
    if plugin := os.environ.get("MIND_PLUGIN"):
        config.available_features.add("plugin")
        config.substitutions.append(("%mlir-opt", f"mlir-opt --load-dialect-plugin={Path(plugin).resolve()}"))


configure(config, lit_config)  # noqa: F821
