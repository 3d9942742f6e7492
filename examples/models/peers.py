"""The same checkpoints in PyTorch, and exported from there to ONNX Runtime."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from run import REPOSITORIES, download
from safetensors.torch import load_file
from torch.nn import functional
from transformers import DynamicCache, GPT2LMHeadModel

#: Takes arrays, and gives a sequence of arrays.
Engine = Callable[..., Sequence[Any]]


class Gpt2Step(torch.nn.Module):  # type: ignore[misc]
    """From new tokens and each layer's keys and values to the last token's logits and the longer keys and values."""

    def __init__(self) -> None:
        super().__init__()
        self.model = GPT2LMHeadModel.from_pretrained(REPOSITORIES["gpt2"], use_kernels=False)

    def forward(self, tokens: Any, *past: Any) -> tuple[Any, ...]:
        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        seen = torch.arange(past[0].shape[2] + tokens.shape[0])
        positions = seen[past[0].shape[2] :]
        mask = torch.where(seen <= positions[:, None], 0.0, -1e30)[None, None]
        output = self.model(
            tokens[None], cache=cache, position_ids=positions[None], attention_mask=mask, logits_to_keep=1
        )
        return output.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    def empty_cache(self) -> list[NDArray[np.float32]]:
        config = self.model.config
        return [np.zeros((1, config.n_head, 0, config.n_embd // config.n_head), np.float32)] * (2 * config.n_layer)


class ResNet18(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.weights = load_file(download("resnet18"))

    def conv_norm(self, x: Any, conv: str, norm: str, stride: int, padding: int) -> Any:
        x = functional.conv2d(x, self.weights[f"{conv}.weight"], stride=stride, padding=padding)
        statistics = (self.weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(x, *statistics)

    def block(self, x: Any, name: str) -> Any:
        halves = f"{name}.downsample.0.weight" in self.weights
        y = self.conv_norm(x, f"{name}.conv1", f"{name}.bn1", 2 if halves else 1, 1).relu()
        y = self.conv_norm(y, f"{name}.conv2", f"{name}.bn2", 1, 1)
        return (y + (self.conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", 2, 0) if halves else x)).relu()

    def forward(self, image: Any) -> tuple[Any]:
        pixels = (image.float() / 255 - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
        x = self.conv_norm(pixels[None].permute(0, 3, 1, 2), "conv1", "bn1", 2, 3).relu()
        x = functional.max_pool2d(x, 3, stride=2, padding=1)
        for layer in range(1, 5):
            x = self.block(self.block(x, f"layer{layer}.0"), f"layer{layer}.1")
        return (functional.linear(x.mean((2, 3)), self.weights["fc.weight"], self.weights["fc.bias"])[0],)


def in_pytorch(module: Any, threads: int) -> Engine:
    torch.set_num_threads(threads)
    module.eval()

    def call(*arrays: NDArray[Any]) -> list[Any]:
        with torch.inference_mode():
            return [result.numpy() for result in module(*map(torch.from_numpy, arrays))]

    return call


def in_onnx_runtime(
    module: Any, threads: int, file: Path, example: Sequence[NDArray[Any]], dynamic_axes: Sequence[list[int]]
) -> Engine:
    """Exports the module to `file`, unless that is there already."""
    names = [f"input{index}" for index in range(len(example))]
    if not file.exists():
        tensors = tuple(map(torch.from_numpy, example))
        axes = dict(zip(names, dynamic_axes, strict=True))
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Tracing warns of every constant. measure.py checks the results.
            torch.onnx.export(module.eval(), tensors, file, input_names=names, dynamic_axes=axes, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its idle threads would otherwise spin on while the next engine is timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))
