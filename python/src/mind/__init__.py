"""Compile MIND programs with ``mindc``, and call them on NumPy arrays.

>>> import mind
>>> library = mind.compile("pub fn total(x: Tensor<f32, [n]>) -> f32 { sum(x) }")
>>> float(library.total([1, 2, 3]))
6.0
"""

from ._compiler import compile
from ._errors import CompileError, MindError, RunError, ShapeError
from ._library import Function, Library, load

__all__ = ["CompileError", "Function", "Library", "MindError", "RunError", "ShapeError", "compile", "load"]
