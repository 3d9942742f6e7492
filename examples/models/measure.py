#!/usr/bin/env python3
"""Checks a model's logits against PyTorch, and times mindc, PyTorch and ONNX Runtime in turns."""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import peers
import torch
from numpy.typing import NDArray
from run import IMAGE_SIZE, REPOSITORIES, build, load_image, load_tokenizer

import mind

PROMPT = "The quickest way to learn a new language is to"
NEW_TOKENS = 32
TOLERANCE = 2e-3

Runs = Mapping[str, Callable[[], Any]]


def check_logits(engine: str, logits: NDArray[Any], expected: NDArray[Any]) -> None:
    error = float(np.abs(logits - expected).max())
    print(f"{engine}: the logits differ from PyTorch's by at most {error:.1e}")
    if not error <= TOLERANCE:
        sys.exit(f"error: that is more than {TOLERANCE}")


def generate(step: peers.Engine, prompt: NDArray[np.int64], cache: list[Any]) -> list[int]:
    tokens: list[int] = []
    for _ in range(NEW_TOKENS):
        logits, *cache = step(np.array(tokens[-1:]) if tokens else prompt, *cache)
        tokens.append(int(logits.argmax()))
    return tokens


def check_gpt2(library: mind.Library, threads: int, onnx_file: Path) -> Runs:
    prompt = np.array(load_tokenizer().encode(PROMPT).ids, np.int64)
    module = peers.Gpt2Step()
    empty = module.empty_cache()
    pytorch = peers.in_pytorch(module, threads)
    example = [prompt, *pytorch(prompt[:3], *empty)[1:]]
    onnx = peers.in_onnx_runtime(module, threads, onnx_file, example, [[0]] + [[2]] * len(empty))
    tokens = generate(pytorch, prompt, empty)
    text = np.append(prompt, tokens)
    with torch.inference_mode():
        check_logits("mindc", library.logits(text), module.model(torch.from_numpy(text)[None]).logits[0].numpy())
    runs: Runs = {
        "mindc": lambda: library.generate(prompt).tolist(),
        "PyTorch": lambda: generate(pytorch, prompt, empty),
        "ONNX Runtime": lambda: generate(onnx, prompt, empty),
    }
    for engine in ("mindc", "ONNX Runtime"):
        if runs[engine]() != tokens:
            sys.exit(f"error: {engine} and PyTorch generate different tokens")
    return runs


def check_resnet18(library: mind.Library, threads: int, onnx_file: Path, photo: Path | None) -> Runs:
    noise = np.random.default_rng(0).integers(0, 256, (IMAGE_SIZE, IMAGE_SIZE, 3), np.uint8)
    image = load_image(photo) if photo else noise
    module = peers.ResNet18()
    pytorch = peers.in_pytorch(module, threads)
    onnx = peers.in_onnx_runtime(module, threads, onnx_file, [image], [[]])
    runs: Runs = {
        "mindc": lambda: library.classify(image),
        "PyTorch": lambda: pytorch(image)[0],
        "ONNX Runtime": lambda: onnx(image)[0],
    }
    for engine in ("mindc", "ONNX Runtime"):
        check_logits(engine, runs[engine](), runs["PyTorch"]())
    return runs


def time_in_turns(runs: Runs, rounds: int) -> dict[str, list[float]]:
    """Taking turns spreads any other load on the machine over all the engines."""
    seconds: dict[str, list[float]] = {engine: [] for engine in runs}
    for _ in range(rounds):
        for engine, run in runs.items():
            time.sleep(0.02)  # Lets the previous engine's threads fall asleep.
            start = time.perf_counter()
            run()
            seconds[engine].append(time.perf_counter() - start)
    return seconds


def use_real_time_priority() -> None:
    for thread in os.listdir("/proc/self/task"):
        os.sched_setscheduler(int(thread), os.SCHED_FIFO, os.sched_param(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=REPOSITORIES)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, help="timed runs of each engine: by default 5 for gpt2, 30 for resnet18")
    parser.add_argument("--photo", type=Path, help="resnet18's input, in place of noise")
    parser.add_argument("--folder", type=Path, default=Path("target/models"), help="where the compiled models go")
    parser.add_argument("--no-build", action="store_true", help="use the library that an earlier run built")
    parser.add_argument("--real-time", action="store_true", help="time at real-time priority, which needs root")
    args = parser.parse_args()

    os.environ["MIND_NUM_THREADS"] = str(args.threads)
    file = args.folder / f"lib{args.model}.so"
    # A library's caller allocates the results, so their shapes may not depend on an argument's value.
    flags = [f"--bind=count={NEW_TOKENS}"] if args.model == "gpt2" else []
    library = mind.load(file if args.no_build else build(args.model, file, "--emit=shared", *flags))
    onnx_file = args.folder / f"{args.model}.onnx"
    if args.model == "gpt2":
        runs, rounds = check_gpt2(library, args.threads, onnx_file), 5
    else:
        runs, rounds = check_resnet18(library, args.threads, onnx_file, args.photo), 30
    if args.real_time:
        use_real_time_priority()
    for engine, seconds in time_in_turns(runs, args.rounds or rounds).items():
        median = statistics.median(seconds)
        rate = f"  {NEW_TOKENS / median:5.1f} tokens/s" if args.model == "gpt2" else ""
        print(f"{engine:12}  median {median * 1e3:7.1f} ms  best {min(seconds) * 1e3:7.1f} ms{rate}", flush=True)


if __name__ == "__main__":
    main()
