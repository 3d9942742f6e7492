from pathlib import Path

import numpy as np

import mind


def field(number: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    assert len(body) < 128
    return bytes([number << 3 | 2, len(body)]) + body


def test_a_model_keeps_its_names(tmp_path: Path) -> None:
    floats = field(2, field(1, b"\x08\x01", field(2, field(1, field(2, b"n")))))
    node = field(1, field(1, b"input.1"), field(2, b"out:0"), field(4, b"Relu"))
    graph = field(7, node, field(11, field(1, b"input.1"), floats), field(12, field(1, b"out:0")))
    (tmp_path / "model.onnx").write_bytes(graph + field(8, b"\x10\x11"))
    results = mind.compile(str(tmp_path / "model.onnx"))(**{"input.1": np.array([-1, 2], np.float32)})
    assert {name: list(value) for name, value in results.items()} == {"out:0": [0, 2]}
