"""Each engine compiles a workload into a function of no arguments, and tells how to read its results."""

import ctypes
import io
import json
import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from workloads import Array, Workload

SOURCE = Path(__file__).with_name("workloads.mind")


@dataclass(frozen=True)
class Job:
    workload: Workload
    inputs: list[Array]
    threads: int
    dynamic: bool
    folder: Path


@dataclass(frozen=True)
class Compiled:
    call: Callable[[], Any]
    arrays: Callable[[Any], list[Array]] = lambda results: [np.asarray(result) for result in results]


class CannotRun(Exception):
    """The engine has no way to express the workload."""


def build_library(workload: Workload, folder: Path, dynamic: bool) -> tuple[Any, Any]:
    """The entry as a C function, and its signature."""
    entry, path = workload.maths.__name__, folder / f"lib{'dynamic' if dynamic else 'pinned'}.so"
    dims = [f"--dim={name}={size}" for name, size in workload.dims.items() if not (dynamic and name == "n")]
    mindc = os.environ.get("MINDC", "mindc")
    subprocess.run([mindc, SOURCE, "--emit=shared", "--entry", entry, "-o", path, *dims], check=True)
    library = ctypes.CDLL(str(path))
    describe = library[f"mind_{entry}_signature"]
    describe.restype = ctypes.c_char_p
    return library[f"mind_{entry}"], json.loads(describe())


def mindc(job: Job) -> Compiled:
    function, _ = build_library(job.workload, job.folder, job.dynamic)
    shapes = json.loads((job.folder / "shapes.json").read_text())["results"]
    results = [np.zeros(shape, np.float32) for shape in shapes]
    dims = [ctypes.c_int64(job.workload.dims["n"])] if job.dynamic else []
    arguments = [*dims, *(ctypes.c_void_p(array.ctypes.data) for array in job.inputs + results)]

    def arrays(status: int) -> list[Array]:
        if status != 0:
            raise RuntimeError(f"the library returned {status}")
        return results

    return Compiled(lambda: function(*arguments), arrays)


class Jax:
    def __init__(self) -> None:
        import jax

        self.jax = jax

    def unary(self, name: str, x: Array) -> Array:
        return getattr(self.jax.nn, name)(x, **({"approximate": False} if name == "gelu" else {}))

    def standardize(self, x: Array) -> Array:
        return self.jax.nn.standardize(x, epsilon=1e-5)

    def conv(self, image: Array, kernel: Array) -> Array:
        layouts = ("NHWC", "HWIO", "NHWC")
        return self.jax.lax.conv_general_dilated(image, kernel, [1, 1], "SAME", dimension_numbers=layouts)

    def pool(self, image: Array) -> Array:
        window = (1, 2, 2, 1)
        return self.jax.lax.reduce_window(image, -np.inf, self.jax.lax.max, window, window, "VALID")

    def iterate(self, step: Callable[[Array], Array], start: Array, count: int) -> Array:
        return self.jax.lax.fori_loop(0, count, lambda _, state: step(state), start)

    def gradients(self, loss: Callable[..., Array], *weights: Array) -> Sequence[Array]:
        return list(self.jax.grad(lambda weights: loss(*weights))(weights))

    def lower(self, job: Job) -> Any:
        return self.jax.jit(lambda *inputs: job.workload.maths(self, *inputs)).lower(*job.inputs)


class Torch:
    def __init__(self) -> None:
        import torch

        self.torch, self.functional = torch, torch.nn.functional

    def unary(self, name: str, x: Array) -> Array:
        return getattr(self.functional, name)(x, **({"dim": -1} if name.endswith("softmax") else {}))

    def standardize(self, x: Array) -> Array:
        return self.functional.layer_norm(x, (int(x.shape[1]),))

    def conv(self, image: Array, kernel: Array) -> Array:
        return self.functional.conv2d(image.movedim(3, 1), kernel.permute(3, 2, 0, 1), padding=1).movedim(1, 3)

    def pool(self, image: Array) -> Array:
        return self.functional.max_pool2d(image.movedim(3, 1), 2).movedim(1, 3)

    def iterate(self, step: Callable[[Array], Array], start: Array, count: int) -> Array:
        for _ in range(count):
            start = step(start)
        return start

    def gradients(self, loss: Callable[..., Array], *weights: Array) -> Sequence[Array]:
        leaves = [weight.detach().requires_grad_() for weight in weights]
        return list(self.torch.autograd.grad(loss(*leaves), leaves))


def xla(job: Job) -> Compiled:
    library = Jax()
    executable, inputs = library.lower(job).compile(), library.jax.device_put(job.inputs)
    return Compiled(lambda: [result.block_until_ready() for result in executable(*inputs)])


def iree(job: Job) -> Compiled:
    from iree import compiler, runtime

    tuning = ["--iree-opt-level=O3", "--iree-opt-data-tiling", "--iree-llvmcpu-target-cpu=host"]
    stablehlo = Jax().lower(job).as_text()
    try:
        image = compiler.compile_str(stablehlo, input_type="stablehlo", target_backends=["llvm-cpu"], extra_args=tuning)
    except compiler.CompilerToolError as error:
        raise CannotRun from error
    function = runtime.load_vm_flatbuffer(image, driver="local-task" if job.threads > 1 else "local-sync").main
    inputs = [runtime.asdevicearray(function._device, array) for array in job.inputs]
    return Compiled(
        lambda: function(*inputs),
        lambda results: [result.to_host() for result in (results if isinstance(results, tuple) else [results])],
    )


def pytorch(job: Job) -> Compiled:
    library = Torch()
    library.torch.set_num_threads(job.threads)
    inputs = [library.torch.from_numpy(array) for array in job.inputs]
    return Compiled(lambda: job.workload.maths(library, *inputs))


def onnx_runtime(job: Job) -> Compiled:
    if job.workload.differentiates:
        raise CannotRun
    import onnxruntime

    library, exported = Torch(), io.BytesIO()
    model = library.torch.nn.Module()
    model.forward = lambda *inputs: job.workload.maths(library, *inputs)
    feed = {f"input{index}": array for index, array in enumerate(job.inputs)}
    examples = tuple(library.torch.from_numpy(array) for array in job.inputs)
    library.torch.onnx.export(model, examples, exported, input_names=list(feed), opset_version=20, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    session = onnxruntime.InferenceSession(exported.getvalue(), options)
    return Compiled(lambda: session.run(None, feed))


def openblas(job: Job) -> Compiled:
    if job.workload.maths.__name__ != "product":
        raise CannotRun
    a, b = job.inputs
    result = a @ b
    return Compiled(lambda: [np.matmul(a, b, out=result)])


ENGINES: dict[str, Callable[[Job], Compiled]] = {
    "mindc": mindc,
    "XLA": xla,
    "IREE": iree,
    "PyTorch": pytorch,
    "ORT": onnx_runtime,
    "OpenBLAS": openblas,
}
