"""Runs ``mindc``, and keeps what it builds."""

import functools
import hashlib
import os
import platform
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import as_array, fields
from ._errors import CompileError
from ._library import Library, load

SUFFIXES = (".mind", ".mim", ".ir", ".mic", ".mic3")


def compile(
    program: str | os.PathLike[str],
    *,
    entries: str | Sequence[str] = (),
    grad: bool | str | Sequence[str] = False,
    dims: Mapping[str, int] | None = None,
    bind: Mapping[str, Any] | None = None,
    cpu: str | None = None,
) -> Library:
    """Compiles a file, or MIND source text, for this machine and loads it.

    The keywords are ``mindc``'s ``--entry``, ``--grad``, ``--dim``, ``--bind`` and ``--cpu``. ``bind`` takes files
    and arrays. Libraries are cached by the program's hash, the target and the compiler's version.
    """
    mindc = _find_mindc()
    flags = [f"--entry={entry}" for entry in _names(entries)]
    flags += [f"--dim={name}={size}" for name, size in (dims or {}).items()]
    if grad:
        flags.append("--grad" if grad is True else f"--grad={','.join(_names(grad))}")
    is_source = isinstance(program, str) and ("\n" in program or not program.endswith(SUFFIXES))
    file, source = ("-", os.fspath(program)) if is_source else (os.path.join(os.curdir, program), "")
    cache = _cache_folder()
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        module = Path(scratch, "module.mic3")
        flags += _bind_flags(bind or {}, Path(scratch))
        _run([mindc, file, "--emit=mic3", "-o", str(module), *flags], source)
        build = f"{_identity(mindc)} {platform.machine()} {cpu or _processor()}"
        library = cache / f"{_sha256(module)}-{hashlib.sha256(build.encode()).hexdigest()[:16]}.so"
        if not library.exists():
            # From the module, not the source, so that the library depends on nothing that its name leaves out.
            built = Path(scratch, library.name)
            _run([mindc, str(module), "--emit=shared", "-o", str(built), *([f"--cpu={cpu}"] if cpu else [])])
            built.replace(library)
    return load(library)


def _names(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _find_mindc() -> str:
    wanted = os.environ.get("MINDC") or "mindc"
    if found := shutil.which(wanted):
        return found
    raise CompileError(f"`{wanted}` was not found: put mindc on PATH, or set MINDC to its path")


def _cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mind")
    folder = Path(os.environ.get("MIND_CACHE_DIR") or default).absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _run(command: Sequence[str], source: str = "") -> str:
    done = subprocess.run([*command, "--color=never"], input=source.encode(), capture_output=True, check=False)
    messages = done.stderr.decode(errors="replace").strip()
    if done.returncode:
        raise CompileError(messages or f"mindc ended with status {done.returncode}")
    if messages:
        warnings.warn(messages, stacklevel=3)
    return done.stdout.decode()


def _bind_flags(values: Mapping[str, Any], scratch: Path) -> Iterator[str]:
    leaves = [leaf for name, value in values.items() for leaf in _leaves(name, value)]
    for index, (path, value) in enumerate(leaves):
        if isinstance(value, (str, os.PathLike)):
            file = os.path.abspath(value)
        else:
            file = str(scratch / f"{index}.npy")
            np.save(file, as_array(value))
        yield f"--bind={path}={file}"


def _leaves(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """With no signature to go by, a list is a tensor unless it holds structs, and a tuple is a tuple."""
    parts = list(fields(value))
    if hasattr(value, "_fields"):
        parts = parts[len(value) :]
    if not parts or (isinstance(value, list) and not _is_struct(value[0])):
        yield path, value
        return
    for field, part in parts:
        yield from _leaves(f"{path}.{field}", part)


def _is_struct(value: Any) -> bool:
    return any(not field.isdigit() for field, _ in fields(value))


def _identity(mindc: str) -> str:
    """The version alone would not tell two builds from source apart."""
    status = os.stat(mindc)
    return f"{_run([mindc, '--version'])} {status.st_size} {status.st_mtime_ns}"


@functools.cache
def _processor() -> str:
    """Code for one processor may not run on another that shares the cache."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line for line in lines if line.startswith(("flags", "Features"))), platform.node())


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
