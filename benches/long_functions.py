"""Times both code generators on functions that are long in many ways, at growing sizes, and prints Markdown."""

import argparse
import os
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

VECTOR = "Tensor<f32, [4]>"


def each(count: int, text: Callable[[int], str], separator: str = "\n") -> str:
    return separator.join(map(text, range(count)))


def with_vector(body: str, result: str = "y") -> str:
    return f"pub fn f(x: f32) {{\nlet y = [x, x + 1.0, x + 2.0, x + 3.0]\n{body}\n{result}\n}}"


def updates(count: int) -> str:
    return each(count, lambda i: f"y[{i % 4}] = y[{(i + 1) % 4}] * 1.0001")


def branches(count: int) -> str:
    return each(count, lambda i: f"if x > {i % 7}.5 {{ x = sin(x) * 2.0 }} else {{ x = x * x + 0.25 }}")


def live_values(count: int) -> str:
    values = each(count, lambda i: f"let v{i + 1} = v{i} * v{i} - 1.5")
    return f"pub fn f(v0: f32) {{\n{values}\n{each(count, lambda i: f'v{count - i}', ' + ')}\n}}"


def carried(count: int) -> str:
    start = each(count, lambda i: f"let v{i} = x + {i}.0")
    step = each(count, lambda i: f"v{i} = v{i} * 0.5 + v{(i + 1) % count} * 0.25")
    return with_vector(f"{start}\nfor i in 0..x as i64 {{\n{step}\n}}", each(count, lambda i: f"v{i}", " + "))


def parameters(count: int, ty: str = VECTOR) -> str:
    return f"pub fn f({each(count, lambda i: f'p{i}: {ty}', ', ')}) {{ {each(count, lambda i: f'p{i}', ' + ')} }}"


def layers(count: int) -> str:
    body = each(count, lambda i: f"h = tanh(h @ w + {i}.0) + h")
    inner = f"fn g(w: Tensor<f32, [8, 8]>, h: Tensor<f32, [n, 8]>) -> f32 {{\n{body}\nsum(h)\n}}"
    return f"{inner}\npub fn f(x: f32) {{ grad(g)(eye(8) * x, ones([x as i64, 8])) }}"


# For each kind, its size at a scale of 1, and the program of a size.
KINDS: dict[str, tuple[int, Callable[[int], str]]] = {
    "updates": (5000, lambda n: with_vector(updates(n))),
    "literal": (5000, lambda n: with_vector("", f"[{each(n, lambda i: f'x * {i}.5', ', ')}]")),
    "parameters": (5000, parameters),
    "dynamic_parameters": (5000, lambda n: parameters(n, "Tensor<f32, [?]>")),
    "scalar_parameters": (5000, lambda n: parameters(n, "f32")),
    "results": (5000, lambda n: with_vector("", f"({each(n, lambda i: f'y * {i}.5', ', ')})")),
    "branches_under_grad": (
        1000,
        lambda n: f"fn g(x: f32) {{\n{branches(n)}\nx\n}}\npub fn f(x: f32) {{ grad(g)(x) }}",
    ),
    "branches": (5000, lambda n: with_vector(branches(n), "x")),
    "prints": (5000, lambda n: with_vector(each(n, lambda i: f'print("line {i}", x + {i}.0, y)'))),
    "asserts": (5000, lambda n: with_vector(each(n, lambda i: f'assert x < {i + 10}.0, "check {i}"'))),
    "arithmetic": (5000, lambda n: with_vector(each(n, lambda i: f"x = x * 0.5 + {i}.0"), "x")),
    "live_values": (5000, live_values),
    "loop_body": (5000, lambda n: with_vector(f"for i in 0..x as i64 {{\n{updates(n)}\n}}")),
    "carried_values": (5000, carried),
    "loops": (1000, lambda n: with_vector(each(n, lambda i: f"for i in 0..x as i64 {{ y[i % 4] += {i}.0 }}"))),
    "calls": (5000, lambda n: "fn g(y: Tensor) { y * y[0] }\n" + with_vector(each(n, lambda _: "y = g(y)"))),
    "tensor_maths": (
        1000,
        lambda n: with_vector("y = full([x as i64], x)\n" + each(n, lambda i: f"y = sin(y) * {i}.5")),
    ),
    "layers_under_grad": (200, layers),
}


def cpu_seconds(command: list[str | Path]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS), help=f"of {', '.join(KINDS)}")
    parser.add_argument("--scales", default="1,2,4,10", help="comma-separated multiples of each kind's size")
    parser.add_argument("--emit", default="exe", help="what LLVM builds; the native back end builds an executable")
    options = parser.parse_args()
    mindc, scales = os.environ.get("MINDC", "mindc"), options.scales.split(",")
    print("Seconds of processor time through LLVM, and natively in parentheses.\n")
    print(f"| Kind | Size | {' | '.join(f'x {scale}' for scale in scales)} |\n|---|{'---:|' * (len(scales) + 1)}")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "long.mind"
        for kind in options.kinds:
            (size, program), cells = KINDS[kind], []
            for scale in scales:
                source.write_text(program(round(size * float(scale))))
                build: list[str | Path] = [mindc, source, "--entry=f", "-o", Path(folder) / "out"]
                llvm = cpu_seconds([*build, "--backend=llvm", "--emit", options.emit])
                cells.append(f"{llvm:.2f} ({cpu_seconds([*build, '--backend=native']):.2f})")
            print(f"| {kind} | {size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
