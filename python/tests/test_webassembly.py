"""WebAssembly in wasmtime and in Chromium. `tests/e2e/wasm.rs` runs it in Node."""

import hashlib
import runpy
import shutil
from pathlib import Path

import numpy as np
import wasmtime
from conftest import mindc

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "examples/onnx/digits.onnx"
WATCHER = """<iframe src="page.html"></iframe><script>
const text = (id) => frames[0].document.getElementById(id)?.textContent;
const timer = setInterval(() => {
  if (!text("verdict")) return;
  clearInterval(timer);
  fetch("/", { method: "POST", body: JSON.stringify(["digit", "verdict", "command", "hash"].map(text)) });
}, 50);
</script>"""


def test_an_executable_reads_and_writes_files_in_wasmtime(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((5, 1, 8, 8), np.float32))
    mindc(MODEL, "--target=wasm32", "-o", tmp_path / "net.wasm")
    mindc("run", MODEL, "--backend=interp", "--input", tmp_path / "x.npy", "--output", tmp_path / "wanted.npy")
    (tmp_path / "out").mkdir()
    for leftover in ("out1.npy", "out2.npy", "out3.npy"):
        (tmp_path / "out" / leftover).touch()
    store, config = wasmtime.Store(), wasmtime.WasiConfig()
    config.argv = ["net.wasm", "--input", "x.npy", "--output", "out"]
    config.preopen_dir(str(tmp_path), ".")
    config.inherit_stderr()
    store.set_wasi(config)
    linker = wasmtime.Linker(store.engine)
    linker.define_wasi()
    instance = linker.instantiate(store, wasmtime.Module.from_file(store.engine, str(tmp_path / "net.wasm")))
    try:
        instance.exports(store)["_start"](store)
    except wasmtime.ExitTrap as ending:
        assert ending.code == 0
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["out0.npy"]
    assert np.load(tmp_path / "out/out0.npy").tobytes() == np.load(tmp_path / "wanted.npy").tobytes()


def test_the_example_page_has_the_native_hash_in_chromium(tmp_path):
    mindc(MODEL, "--target=wasm32", "--emit=shared", "-o", tmp_path / "digits.wasm")
    shutil.copy(ROOT / "examples/browser/index.html", tmp_path / "page.html")
    (tmp_path / "index.html").write_text(WATCHER)
    digit, verdict, command, shown = runpy.run_path(str(ROOT / "benches/browser.py"))["report_of"](tmp_path)
    assert (digit, verdict) == ("3", "That is the native one.")
    mindc("run", MODEL, "--backend=native", "--input", command.split("'")[1], "--output", tmp_path / "s.npy")
    assert hashlib.sha256(np.load(tmp_path / "s.npy")).hexdigest() == shown
