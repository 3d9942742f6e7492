"""Makes a GGUF file of SmolLM2's published checkpoint, with 8 bits for each weight."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
COUNTS = {
    "block_count": "num_hidden_layers",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
}


def write_floats(file: Path) -> None:
    config, checkpoint = (Path(hf_hub_download(REPOSITORY, name)) for name in ("config.json", "model.safetensors"))
    settings, writer = json.loads(config.read_bytes()), gguf.GGUFWriter(file, "llama")
    for key, own in COUNTS.items():
        writer.add_uint32(f"llama.{key}", settings[own])
    writer.add_float32("llama.attention.layer_norm_rms_epsilon", settings["rms_norm_eps"])
    writer.add_float32("llama.rope.freq_base", settings["rope_theta"])
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, settings["num_hidden_layers"])
    size = settings["hidden_size"] // settings["num_attention_heads"]
    for key, stored in sorted(safetensors.deserialize(checkpoint.read_bytes())):  # type: ignore[no-untyped-call]
        raw = np.frombuffer(stored["data"], np.uint8)
        weight = gguf.dequantize(raw, gguf.GGMLQuantizationType[stored["dtype"]]).reshape(stored["shape"])
        if ".q_proj." in key or ".k_proj." in key:
            # The checkpoint has the two halves of each rotation half a head apart, and GGUF side by side.
            weight = weight[np.arange(len(weight)).reshape(-1, 2, size // 2).transpose(0, 2, 1).ravel()]
        writer.add_tensor(f"{names[key.removesuffix('.weight')]}.weight", weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def convert(file: Path) -> Path:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            floats = Path(folder, "floats.gguf")
            write_floats(floats)
            command = [os.environ.get("MINDC", "mindc"), "quantize", str(floats), "--bits=8", "-o", str(file)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return file
