#!/usr/bin/env python3
"""Times ONNX models in headless Chromium on one thread, through mindc's WebAssembly and through onnxruntime-web."""

import argparse
import functools
import json
import os
import queue
import shutil
import signal
import subprocess
import tempfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np

reports: queue.Queue[Any] = queue.Queue()


class Handler(SimpleHTTPRequestHandler):
    def do_POST(self) -> None:
        reports.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


def report_of(site: Path) -> Any:
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={site}/profile"]
        command = ["chromium", *flags, f"http://127.0.0.1:{server.server_port}/"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as browser:
            try:
                return reports.get(timeout=120)
            finally:
                os.killpg(browser.pid, signal.SIGKILL)
                server.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="the folder `dist` of the npm package onnxruntime-web")
    parser.add_argument("models", type=Path, nargs="+", help="folders with a model.onnx and its inputs.npz")
    options = parser.parse_args()
    for folder in options.models:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
            site, model = Path(name), folder.absolute() / "model.onnx"
            flags = ["--target=wasm32", "--emit=shared", "-o", f"{site}/net.wasm"]
            subprocess.run([os.environ.get("MINDC", "mindc"), model, *flags], check=True)
            shutil.copy(Path(__file__).with_suffix(".html"), site / "index.html")
            (site / "peer").symlink_to(options.peer.absolute())
            (site / "model").symlink_to(model.parent)
            inputs = np.load(folder / "inputs.npz").items()
            listed = {key: {"type": x.dtype.name, "shape": x.shape, "data": x.ravel().tolist()} for key, x in inputs}
            (site / "inputs.json").write_text(json.dumps(listed))
            print(folder.name, report_of(site), flush=True)


if __name__ == "__main__":
    main()
