#!/usr/bin/env python3
"""Times the answers of `mindc lsp` after a keystroke, from the edit to the answer.

    MINDC=target/release/mindc benches/editor.py [FILE.mind]...

With no file it takes the largest examples. The exit status is 1 if a median is above 100 ms.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from timing import print_row

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
LIMIT_MS = 100
KEYSTROKES = 20
DIAGNOSTICS = "publishDiagnostics"
METHODS = (DIAGNOSTICS, "hover", "inlayHint", "definition", "completion", "formatting")

Json = dict[str, Any]


class Server:
    def __init__(self) -> None:
        command = [os.environ.get("MINDC", "mindc"), "lsp"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.count = 0
        self.request("initialize", {"capabilities": {}})
        self.send("initialized", {})

    def send(self, method: str, params: Json | None, **more: int) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self) -> Json:
        assert self.process.stdout
        length = int(self.process.stdout.readline().split(b":")[1])
        self.process.stdout.readline()
        message: Json = json.loads(self.process.stdout.read(length))
        return message

    def request(self, method: str, params: Json | None) -> object:
        self.count += 1
        self.send(method, params, id=self.count)
        while (message := self.receive()).get("id") != self.count:
            pass
        return message["result"]

    def diagnostics(self, version: int) -> object:
        while (params := self.receive().get("params", {})).get("version") != version:
            pass
        return params["diagnostics"]

    def close(self) -> None:
        self.request("shutdown", None)
        self.send("exit", None)
        self.process.wait()


def measure(path: Path) -> list[list[float]]:
    """The milliseconds of each answer, by method. The cursor is on the last `let`, and each keystroke adds a space."""
    server, text, document = Server(), path.read_text(), {"uri": path.resolve().as_uri()}
    lines = text.splitlines()
    row, found = [(row, found) for row, line in enumerate(lines) if (found := re.match(r" *let \w+ = ", line))][-1]
    name, value = ({"line": row, "character": found.end() - back} for back in (len(" = "), 0))
    everything = {"start": {"line": 0, "character": 0}, "end": {"line": len(lines), "character": 0}}
    params: dict[str, Json] = {
        "hover": {"position": name},
        "inlayHint": {"range": everything},
        "definition": {"position": name},
        "completion": {"position": value},
        "formatting": {"options": {"tabSize": 4, "insertSpaces": True}},
    }
    server.send("textDocument/didOpen", {"textDocument": document | {"languageId": "mind", "version": 0, "text": text}})
    assert server.diagnostics(0) == [], f"{path} has errors"
    times: list[list[float]] = [[] for _ in METHODS]
    for version in range(1, KEYSTROKES * len(METHODS) + 1):
        method = METHODS[version % len(METHODS)]
        change = {"textDocument": document | {"version": version}, "contentChanges": [{"text": text + " " * version}]}
        start = time.perf_counter()
        server.send("textDocument/didChange", change)
        if method == DIAGNOSTICS:
            server.diagnostics(version)
        else:
            assert server.request(f"textDocument/{method}", {"textDocument": document} | params[method]), method
        times[version % len(METHODS)].append((time.perf_counter() - start) * 1e3)
    server.close()
    return times


def main() -> None:
    largest = sorted(EXAMPLES.rglob("*.mind"), key=lambda path: -path.stat().st_size)[:4]
    print_row("File, with median (worst) ms", "errors", *METHODS[1:])
    print_row(*["---"] * (len(METHODS) + 1))
    slowest = 0.0
    for path in [Path(name) for name in sys.argv[1:]] or largest:
        times = measure(path)
        print_row(f"`{path.name}`", *(f"{statistics.median(own):.1f} ({max(own):.1f})" for own in times))
        slowest = max(slowest, *map(statistics.median, times))
    sys.exit(slowest > LIMIT_MS)


if __name__ == "__main__":
    main()
