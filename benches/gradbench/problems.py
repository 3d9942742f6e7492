"""For each of GradBench's modules: from its JSON to the arguments of our program, and from the results back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Json = Any
Results = list[NDArray[Any]]


@dataclass(frozen=True)
class Problem:
    arguments: Callable[[Json], list[ArrayLike]]
    """In the order of the entries' parameters, with structs flattened."""
    output: Callable[[str, Json, Results], Json] = lambda _function, _input, results: results[0].tolist()
    """From the function's name, its input and its results."""


def fields(*names: str) -> Callable[[Json], list[ArrayLike]]:
    return lambda given: [given[name] for name in names]


def flat(results: Results) -> list[Any]:
    return [number for result in results for number in result.ravel().tolist()]


def ba_arguments(given: Json) -> list[ArrayLike]:
    n, m, p = given["n"], given["m"], given["p"]
    observations = np.stack([np.arange(p) % n, np.arange(p) % m], axis=1)
    cameras, points = np.tile(given["cam"], (n, 1)), np.tile(given["x"], (m, 1))
    return [cameras, points, np.full(p, given["w"]), observations, np.tile(given["feat"], (p, 1))]


def ba_output(function: str, given: Json, results: Results) -> Json:
    """The input repeats itself, so the protocol wants only the first and the last of each list."""
    if function == "objective":
        return {
            "reproj_error": {"elements": results[0][0].tolist(), "repeated": given["p"]},
            "w_err": {"element": float(results[1][0]), "repeated": given["p"]},
        }
    starts, columns, last_columns, values, last_values = results
    lists = {"rows": (starts, starts), "cols": (columns, last_columns), "vals": (values, last_values)}
    return {name: flat([first.ravel()[:30], last[-1]]) for name, (first, last) in lists.items()}


def det_output(function: str, _: Json, results: Results) -> Json:
    return float(results[0]) if function == "primal" else flat(results)


def gmm_output(function: str, _: Json, results: Results) -> Json:
    if function == "objective":
        return float(results[0])
    return {name: result.tolist() for name, result in zip(["alpha", "mu", "q", "l"], results, strict=True)}


def ht_arguments(given: Json) -> list[ArrayLike]:
    """Without `us`, a point belongs to a vertex rather than to a triangle."""
    data, model = given["data"], given["data"]["model"]
    nearest = np.array(data["correspondences"])
    corners = np.array(model["triangles"])[nearest] if given["us"] else np.stack([nearest] * 3, axis=1)
    hand = fields("parents", "base_relatives", "inverse_base_absolutes", "base_positions", "weights", "is_mirrored")
    return [given["theta"], *hand(model), data["points"], corners, given["us"] or np.zeros((len(nearest), 2))]


def ht_output(function: str, given: Json, results: Results) -> Json:
    if function == "objective":
        return flat(results)
    columns = np.concatenate(results if given["us"] else results[1:])
    return columns.reshape(len(columns), -1).T.tolist()


def lstm_arguments(given: Json) -> list[ArrayLike]:
    bits = len(given["sequence"][0])
    main, state = np.reshape(given["main_params"], (-1, 2, 4, bits)), np.reshape(given["state"], (-1, 2, bits))
    return [main, given["extra_params"], state, given["sequence"]]


def lstm_output(function: str, _: Json, results: Results) -> Json:
    return float(results[0]) if function == "objective" else flat(results)


PROBLEMS = {
    "hello": Problem(lambda given: [given]),
    "ba": Problem(ba_arguments, ba_output),
    "det": Problem(lambda given: [np.reshape(given["A"], (given["ell"], -1))], det_output),
    "gmm": Problem(fields("alpha", "mu", "q", "l", "x", "m", "gamma"), gmm_output),
    "ht": Problem(ht_arguments, ht_output),
    "kmeans": Problem(fields("points", "centroids")),
    "llsq": Problem(fields("x", "n")),
    "lse": Problem(fields("x")),
    "lstm": Problem(lstm_arguments, lstm_output),
    "ode": Problem(fields("x", "s")),
    "particle": Problem(fields("w")),
    "saddle": Problem(fields("start")),
}
