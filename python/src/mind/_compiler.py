"""Runs ``mindc``, and keeps what it builds."""

import csv
import glob
import hashlib
import io
import os
import platform
import shutil
import subprocess
import sysconfig
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _bfloat16
from ._arrays import as_array, leaves
from ._cache import Cache, sha256
from ._errors import CompileError
from ._library import Library, one_or_many

SUFFIXES = (".mind", ".onnx", ".gguf", ".mim", ".mlir", ".mlirbc", ".ir", ".mic", ".mic3")
CPU_INFO = Path("/proc/cpuinfo")
#: What it says of a processor's kind, on x86-64 and on AArch64.
CPU_FIELDS = ("vendor_id", "cpu family", "model", "flags", "Features", "CPU implementer", "CPU part")


def compile(
    program: str | os.PathLike[str],
    *,
    entries: str | Sequence[str] = (),
    grad: bool | str | Sequence[str] = False,
    dims: Mapping[str, int] | None = None,
    bind: Mapping[str, Any] | None = None,
    cpu: str | None = None,
    ignore_keys: str | Sequence[str] = (),
    columns: Mapping[str, str | Sequence[str]] | None = None,
    header: Mapping[str, bool] | None = None,
    row_names: Mapping[str, bool] | None = None,
    decimal: Mapping[str, str] | None = None,
) -> Library:
    """Compiles a file, or MIND source text, for this machine and loads it.

    The keywords are ``mindc``'s flags, and the dicts among them go by parameter. ``bind`` takes files and arrays, and
    ``ignore_keys`` holds for calls too. ``cpu="any"`` builds versions for every processor, as ``mindc`` does.
    Libraries are cached by the program's hash, the processor and the compiler.
    """
    mindc = _find_mindc()
    flags = [f"--entry={entry}" for entry in one_or_many(entries)]
    flags += [f"--dim={name}={size}" for name, size in (dims or {}).items()]
    if grad:
        flags.append("--grad" if grad is True else f"--grad={','.join(one_or_many(grad))}")
    flags += [f"--ignore-keys={pattern}" for pattern in one_or_many(ignore_keys)]
    flags += [f"--columns={name}={_csv_row(one_or_many(names))}" for name, names in (columns or {}).items()]
    flags += [f"--decimal={name}={mark}" for name, mark in (decimal or {}).items()]
    for flag, answers in (("header", header), ("row-names", row_names)):
        flags += [f"--{flag}={name}={'yes' if answer else 'no'}" for name, answer in (answers or {}).items()]
    is_source = isinstance(program, str) and ("\n" in program or not program.endswith(SUFFIXES))
    file, source = ("-", os.fspath(program)) if is_source else (os.path.join(os.curdir, program), "")
    cache = Cache()
    with cache.scratch() as scratch:
        module = Path(scratch, "module.mic3")
        flags += _bind_flags(bind or {}, Path(scratch))
        _run([mindc, file, "--emit=mic3", "-o", str(module), *flags], source)
        cpu = cpu or "native"
        processor = _processor() if cpu == "native" else ""
        build = f"{sha256(module)} {_identity(mindc)} {platform.machine()} {cpu} {processor}"
        key = hashlib.sha256(build.encode()).hexdigest()
        if not (entry := cache.find(key)):
            # From the module, not the source, so that the library depends on nothing that its key leaves out.
            built = Path(scratch, "module.so")
            _run([mindc, str(module), "--emit=shared", "-o", str(built), *([] if cpu == "any" else [f"--cpu={cpu}"])])
            entry = cache.add(key, built)
    # A call may be given the whole struct of which a part is bound.
    bound = [glob.escape(path) for name, value in (bind or {}).items() for path, _ in leaves(name, value)]
    return Library(*entry, [*one_or_many(ignore_keys), *bound, *(f"{path}.*" for path in bound)])


def _csv_row(cells: Sequence[str]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(cells)
    return text.getvalue()


def _find_mindc() -> str:
    # A wheel puts it among the scripts, which are not on PATH unless the environment has been activated.
    wanted = os.environ.get("MINDC") or shutil.which("mindc", path=sysconfig.get_path("scripts")) or "mindc"
    if found := shutil.which(wanted):
        return found
    raise CompileError(f"`{wanted}` was not found: put mindc on PATH, or set MINDC to its path")


def _run(command: Sequence[str], source: str = "") -> str:
    done = subprocess.run([*command, "--color=never"], input=source.encode(), capture_output=True, check=False)
    messages = done.stderr.decode(errors="replace").strip()
    if done.returncode:
        raise CompileError(messages or f"mindc ended with status {done.returncode}")
    if messages:
        warnings.warn(messages, stacklevel=3)
    return done.stdout.decode()


def _bind_flags(values: Mapping[str, Any], scratch: Path) -> Iterator[str]:
    """A value's arrays go into one file, so that ``mindc`` judges their keys as it does a checkpoint's."""
    for index, (name, value) in enumerate(values.items()):
        arrays: dict[str, Any] = {}
        for path, leaf in leaves(name, value):
            if isinstance(leaf, (str, os.PathLike)):
                yield f"--bind={path}={os.path.abspath(leaf)}"
            else:
                arrays[path] = as_array(leaf)
        if halves := {path: arrays.pop(path) for path in list(arrays) if arrays[path].dtype == _bfloat16.BFLOAT16}:
            _bfloat16.save(file := scratch / f"{index}.safetensors", halves)
            yield from (f"--bind={name}={file}:{name}", f"--partial={file}")
        if arrays:
            file = scratch / f"{index}.npz"
            with zipfile.ZipFile(file, "w") as archive:
                for path, array in arrays.items():
                    with archive.open(f"{path}.npy", "w", force_zip64=True) as member:
                        np.save(member, array)
            yield from (f"--bind={name}={file}:{name}", f"--partial={file}")


def _identity(mindc: str) -> str:
    """The version alone would not tell two builds from source apart."""
    status = os.stat(mindc)
    return f"{_run([mindc, '--version'])} {status.st_size} {status.st_mtime_ns}"


def _processor() -> str:
    """Code for one processor may not run on another that shares the cache, and is tuned for the wrong one."""
    lines = {line for line in CPU_INFO.read_text().splitlines() if line.startswith(CPU_FIELDS)}
    return "\n".join(sorted(lines)) or platform.node()
