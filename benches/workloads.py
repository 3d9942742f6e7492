"""The workloads: each entry of workloads.mind with its sizes, and its maths for the peers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

Array = Any


class Library(Protocol):
    """What JAX and PyTorch spell differently. Images are NHWC and filters HWCF."""

    def unary(self, name: str, x: Array) -> Array: ...
    def standardize(self, x: Array) -> Array: ...
    def conv(self, image: Array, kernel: Array) -> Array: ...
    def pool(self, image: Array) -> Array: ...
    def iterate(self, step: Callable[[Array], Array], start: Array, count: int) -> Array: ...
    def gradients(self, loss: Callable[..., Array], *weights: Array) -> Sequence[Array]: ...


def cross_entropy(lib: Library, logits: Array, labels: Array) -> Array:
    return -(labels * lib.unary("log_softmax", logits)).mean()


def logits(lib: Library, x: Array, *net: Array) -> Array:
    return lib.unary("relu", x @ net[0] + net[1]) @ net[2] + net[3]


def product(lib: Library, a: Array, b: Array) -> Sequence[Array]:
    return [a @ b]


def classify(lib: Library, x: Array, *net: Array) -> Sequence[Array]:
    return [lib.unary("softmax", logits(lib, x, *net))]


def sgd_step(lib: Library, x: Array, labels: Array, *net: Array) -> Sequence[Array]:
    slopes = lib.gradients(lambda *net: cross_entropy(lib, logits(lib, x, *net), labels), *net)
    return [weight - 0.1 * slope for weight, slope in zip(net, slopes, strict=True)]


def conv_layer(lib: Library, image: Array, kernel: Array, bias: Array) -> Sequence[Array]:
    return [lib.unary("relu", lib.conv(image, kernel) + bias)]


def cnn_gradients(lib: Library, image: Array, labels: Array, *weights: Array) -> Sequence[Array]:
    def loss(first: Array, second: Array, head: Array) -> Array:
        pooled = lib.pool(lib.unary("relu", lib.conv(image, first)))
        features = lib.unary("relu", lib.conv(pooled, second)).mean((1, 2))
        return cross_entropy(lib, features @ head, labels)

    return lib.gradients(loss, *weights)


def probabilities(lib: Library, x: Array) -> Sequence[Array]:
    return [lib.unary("softmax", x)]


def norm_activate(lib: Library, x: Array, gain: Array, bias: Array) -> Sequence[Array]:
    return [lib.unary("gelu", lib.standardize(x) * gain + bias)]


def encoder_block(lib: Library, x: Array, *weights: Array) -> Sequence[Array]:
    query, key, value, output, up, down = weights
    tokens = lib.standardize(x)
    attention = lib.unary("softmax", (tokens @ query) @ (tokens @ key).swapaxes(1, 2) * 0.125)
    mixed = x + (attention @ (tokens @ value) @ output).sum(0)
    return [mixed + lib.unary("gelu", lib.standardize(mixed) @ up) @ down]


def flow_gradient(lib: Library, start: Array, field: Array) -> Sequence[Array]:
    def energy(field: Array) -> Array:
        end = lib.iterate(lambda y: y + 0.01 * lib.unary("tanh", y @ field), start, 200)
        return (end * end).sum()

    return lib.gradients(energy, field)


@dataclass(frozen=True)
class Workload:
    maths: Callable[..., Sequence[Array]]
    """Named like its entry in workloads.mind."""
    dims: dict[str, int]
    """For `--dim`. `n` is the one that `--dynamic` leaves out."""
    multiply_adds: int = 0
    """Of its matrix products and convolutions, where those are most of its work."""
    differentiates: bool = False


def mlp(inputs: int, hidden: int, outputs: int) -> dict[str, int]:
    return {"i": inputs, "net.i": inputs, "net.h": hidden, "net.o": outputs}


WORKLOADS = {
    "gemm_1024": Workload(product, {"n": 1024, "k": 1024, "m": 1024}, 1024**3),
    "gemm_ragged": Workload(product, {"n": 501, "k": 783, "m": 250}, 501 * 783 * 250),
    "mlp_infer": Workload(classify, {"n": 1} | mlp(784, 128, 10)),
    "mlp_train": Workload(sgd_step, {"n": 128, "o": 10} | mlp(784, 512, 10), 128 * 512 * (2 * 784 + 3 * 10), True),
    "conv_relu": Workload(conv_layer, {"n": 8, "s": 56, "i": 64, "o": 64}, 8 * 56 * 56 * 9 * 64 * 64),
    "cnn_grad": Workload(
        cnn_gradients,
        {"n": 32, "s": 32, "a": 32, "b": 64, "o": 10},
        32 * 9 * 32 * (2 * 32 * 32 * 3 + 3 * 16 * 16 * 64),
        True,
    ),
    "row_softmax": Workload(probabilities, {"n": 1024, "d": 1000}),
    "norm_gelu": Workload(norm_activate, {"n": 1024, "d": 768}),
    "transformer": Workload(
        encoder_block, {"n": 256, "d": 512, "h": 8, "e": 64, "f": 2048}, 256 * 512 * (4 * 512 + 2 * 256 + 2 * 2048)
    ),
    "ode_grad": Workload(flow_gradient, {"n": 4, "d": 32}, differentiates=True),
}
