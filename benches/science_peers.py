"""The workloads of science.mind for JAX, and for NumPy or PyTorch where they have a tuned routine."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Array = Any
Maths = Callable[..., Array]

TUNED = {"NumPy": ["log_determinant", "ranks"], "PyTorch": ["spectrum", "depthwise", "long_attention"]}


def in_jax() -> dict[str, Maths]:
    import jax
    import jax.numpy as jnp
    from jax.scipy.linalg import solve_triangular

    def iterate(count: int, step: Maths, start: Array) -> Array:
        return jax.lax.fori_loop(0, count, lambda _, state: step(state), start)

    def distances(a: Array, b: Array) -> Array:
        return jnp.square(a[:, None] - b).sum(-1)

    def evidence(points: Array, heights: Array, scales: Array) -> Array:
        stretched = points * jnp.exp(scales / 10)
        root = jnp.linalg.cholesky(jnp.eye(len(points)) + jnp.exp(distances(stretched, stretched) / -2))
        whitened = solve_triangular(root, heights, lower=True)
        return whitened @ whitened / 2 + jnp.log(root.diagonal()).sum()

    def newton(features: Array, signs: Array, start: Array) -> Array:
        def cost(w: Array) -> Array:
            return (w * w).sum() + jax.nn.softplus(features @ w * signs / -10).sum()

        return jnp.linalg.solve(jax.hessian(cost)(start), jax.grad(cost)(start))

    def clipped_gradients(examples: Array, weights: Array) -> Array:
        slope = jax.grad(lambda w, example: jnp.tanh(example @ w / 10).sum())
        slopes = jax.vmap(slope, (None, 0))(weights, examples)
        return (slopes / jnp.linalg.norm(slopes, axis=(-2, -1), keepdims=True).clip(1)).mean(0)

    def lorenz(x: Array) -> Array:
        return x + (jnp.roll(x, 1) * (jnp.roll(x, -1) - jnp.roll(x, 2)) - x) * 0.001

    def diffuse(x: Array) -> Array:
        neighbours = jnp.roll(x, 1, 0) + jnp.roll(x, -1, 0) + jnp.roll(x, 1, 1) + jnp.roll(x, -1, 1)
        return x + jnp.tanh(neighbours - x * 4) * 0.05

    def depthwise(image: Array, taps: Array) -> Array:
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(image, taps, (1, 1), "SAME", None, None, layout, 144).clip(0, 6)

    def attention(*parts: Array) -> Array:
        queries, keys, values = (jnp.moveaxis(part, 0, 1) for part in parts)
        return jnp.moveaxis(jax.nn.dot_product_attention(queries, keys, values, is_causal=True), 0, 1)

    stretch = jax.checkpoint(partial(iterate, 20, diffuse))
    return {
        "gaussian_process": jax.grad(evidence, 2),
        "log_determinant": jax.grad(lambda matrix: jnp.linalg.slogdet(matrix).logabsdet),
        "newton": newton,
        "kmeans": jax.grad(lambda points, centres: distances(points, centres).min(-1).sum(), 1),
        "clipped_gradients": clipped_gradients,
        "sensitivity": lambda ring, direction: jax.jvp(partial(iterate, 2000, lorenz), [ring], [direction])[1],
        "heat": jax.grad(lambda plate: jnp.square(iterate(20, stretch, plate)).sum()),
        "spectrum": lambda real, imaginary: power(jnp.fft.fft(jax.lax.complex(real, imaginary))),
        "ranks": lambda rows: rows.sort().cumsum(-1),
        "short_rows": lambda a, b: b.argmax(-1) + jnp.einsum("ij,ij->i", a, b) + jax.nn.logsumexp(a, -1),
        "depthwise": depthwise,
        "long_attention": attention,
    }


def in_numpy() -> dict[str, Maths]:
    return {"log_determinant": lambda matrix: np.linalg.inv(matrix).T, "ranks": lambda rows: np.sort(rows).cumsum(-1)}


def in_torch() -> dict[str, Maths]:
    import torch
    from torch.nn import functional

    def depthwise(image: Array, taps: Array) -> Array:
        planes = functional.conv2d(image.movedim(3, 1), taps.movedim((3, 2), (0, 1)), padding="same", groups=144)
        return functional.relu6(planes, inplace=True).movedim(1, 3)

    def attention(queries: Array, keys: Array, values: Array) -> Array:
        return functional.scaled_dot_product_attention(queries[None], keys[None], values[None], is_causal=True)[0]

    return {
        "spectrum": lambda real, imaginary: power(torch.fft.fft(torch.complex(real, imaginary))),
        "depthwise": depthwise,
        "long_attention": attention,
    }


def power(z: Array) -> Array:
    return z.real * z.real + z.imag * z.imag
