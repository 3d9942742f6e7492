import doctest
import os
import re
import shutil
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import mind

MINDC = os.environ.get("MINDC", "mindc")
LOSS = "pub fn loss(w: Tensor<f32, [n]>, x: Tensor<f32, [n]>) -> f32 { sum(w * w * x) }"


def test_the_cache_goes_by_meaning(tmp_path):
    first = Path(mind.compile(LOSS))
    built = first.stat().st_mtime_ns
    (tmp_path / "loss.mind").write_text(f"// A comment changes nothing.\n{LOSS}")
    assert Path(mind.compile(tmp_path / "loss.mind")) == first
    assert first.stat().st_mtime_ns == built
    assert Path(mind.compile(LOSS, dims={"n": 2})) != first


def test_an_edited_import_is_compiled_again(tmp_path):
    (tmp_path / "main.mind").write_text('import "k.mind";\npub fn f() -> i64 { k() }')
    for value in (1, 2):
        (tmp_path / "k.mind").write_text(f"pub fn k() -> i64 {{ {value} }}")
        assert mind.compile(str(tmp_path / "main.mind"), entries="f")() == value


def test_gradients():
    value, gradient = mind.compile(LOSS, grad="w")([1, 2], [3, 4])
    assert (value, gradient.tolist()) == (19, [6, 16])


def test_bound_arrays_and_files(tmp_path):
    source = "struct P { w: Tensor<f32, [n]> }\npub fn f(p: P, x: Tensor<f32, [n]>) -> f32 { sum(p.w * x) }"
    weights = {"w": np.array([1, 2], np.float32)}
    safetensors.numpy.save_file(weights, tmp_path / "p.safetensors")
    for value in (weights, tmp_path / "p.safetensors"):
        assert mind.compile(source, bind={"p": value})([3, 4]) == 11


def test_a_bound_dict_is_judged_as_a_checkpoint_is():
    source = "struct P { w: f32, b: f32 }\npub fn f(p: P) -> f32 { p.w - p.b }"
    checkpoint = {"w": 5, "b": 2, "pooler": {"w": np.ones(2, np.complex64)}, "position_ids": [0, 1]}
    assert mind.compile(source, bind={"p": checkpoint})() == 3
    with pytest.raises(mind.CompileError, match=r"does not read: `p\.w_scale`"):
        mind.compile(source, bind={"p": checkpoint | {"w_scale": 2}})
    assert mind.compile(source, bind={"p": checkpoint | {"w_scale": 2}}, ignore_keys="w_scale")() == 3
    assert mind.compile(source, bind={"p": {"w": 7}})(checkpoint) == 5


def test_the_keywords_for_tables(tmp_path):
    source = "pub fn f(x: Tensor<f32, [n, m]>) -> Tensor<f32, [n, m]> { x }"
    for text, keywords in [
        ('who,"a, b"\nAnn,1.5\n', {"columns": {"x": "a, b"}}),
        ("0\n1,5\n", {"header": {"x": True}, "decimal": {"x": "comma"}}),
        ("Ann,1.5\n", {"row_names": {"x": True}}),
    ]:
        (tmp_path / "x.csv").write_text(text)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*skipped the header")
            assert mind.compile(source, bind={"x": tmp_path / "x.csv"}, **keywords)().tolist() == [[1.5]]


def test_a_library_with_a_prefix_is_loaded(tmp_path):
    command = [MINDC, "-", "--emit=shared", "--prefix=my_net", "-o", tmp_path / "lib.so"]
    subprocess.run(command, input=LOSS.encode(), check=True)
    assert mind.load(tmp_path / "lib.so").loss([1, 2], [3, 4]) == 19


def test_compile_errors_carry_the_compilers_message(monkeypatch):
    with pytest.raises(mind.CompileError, match=r"(?s)E2002.*missing"):
        mind.compile("pub fn f() -> f32 { missing }")
    monkeypatch.setenv("MINDC", "no-such-mindc")
    with pytest.raises(mind.CompileError, match="was not found"):
        mind.compile(LOSS)


def test_a_rebuilt_library_is_loaded_anew(tmp_path):
    for value in (1, 2):
        shutil.copy(mind.compile(f"pub fn f() -> i64 {{ {value} }}"), tmp_path / "new.so")
        (tmp_path / "new.so").replace(tmp_path / "libf.so")
        assert mind.load(tmp_path / "libf.so").f() == value


def test_other_files_are_refused(tmp_path):
    whole = Path(mind.compile(LOSS)).read_bytes()
    for contents in (b"", b"text", whole[: len(whole) // 2]):
        (tmp_path / "lib.so").write_bytes(contents)
        with pytest.raises(mind.MindError, match=r"cannot load .*lib\.so"):
            mind.load(tmp_path / "lib.so")


def test_mindc_and_numpy_read_each_others_files(tmp_path):
    (tmp_path / "f.mind").write_text("fn main(x: Tensor<f64, [a, b, c]>) -> Tensor<f64, [a, b, c]> { x }")
    x = np.arange(24.0).reshape(2, 3, 4)
    np.save(tmp_path / "x.npy", np.asfortranarray(x.astype(">f2")))
    np.savez_compressed(tmp_path / "x.npz", x=x.astype(np.int16), names=np.array(["unused"]))
    safetensors.numpy.save_file({"x": x.astype(np.float16)}, tmp_path / "x.safetensors")
    for file in ("x=x.npy", "x.npz", "x.safetensors"):
        for output in ("out", "out.safetensors"):
            command = [MINDC, "run", "f.mind", "--backend=interp", "--input", file, "--output", output]
            subprocess.run(command, cwd=tmp_path, check=True)
        np.testing.assert_array_equal(np.load(tmp_path / "out/out0.npy"), x, strict=True)
        np.testing.assert_array_equal(safetensors.numpy.load_file(tmp_path / "out.safetensors")["out0"], x, strict=True)


def test_the_manuals_listings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    listings = "\n".join([mind.__doc__, *re.findall(r"```pycon\n(.*?)```", page, re.S)])
    test = doctest.DocTestParser().get_doctest(listings, {}, "python.md", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert failed == 0
    assert attempted > 5


def test_mlir_is_a_program_as_a_file_and_as_text(tmp_path):
    text = """
    func.func @cube(%x: f32) -> f32 {
      %square = arith.mulf %x, %x : f32
      %cube = arith.mulf %square, %x : f32
      return %cube : f32
    }
    """
    (tmp_path / "cube.mlir").write_text(text)
    assert mind.compile(str(tmp_path / "cube.mlir"))(2) == 8
    assert tuple(mind.compile(text, grad=True)(2)) == (8, 12)
