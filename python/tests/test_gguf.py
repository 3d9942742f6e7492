"""GGUF files and `mindc quantize`, beside the `gguf` package and NumPy."""

import gguf
import numpy as np
import pytest
from conftest import mindc
from safetensors.numpy import load_file, save_file

import mind

Type = gguf.GGMLQuantizationType
FACTORS = {"Q4_0": [0], "Q4_1": [0, 2], "Q5_0": [0], "Q5_1": [0, 2], "Q8_0": [0]}
FACTORS |= {"Q2_K": [80, 82], "Q3_K": [108], "Q4_K": [0, 2], "Q5_K": [0, 2], "Q6_K": [208]}
WIDTH, INNER, HEADS, SHARED, SIZE, LAYERS, WORDS = 64, 96, 4, 2, 16, 2, 40


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def random_blocks(name, rows, columns):
    rng, (length, size) = np.random.default_rng(1), gguf.GGML_QUANT_SIZES[Type[name]]
    blocks = rng.integers(0, 256, (rows * columns // length, size), np.uint8)
    for at in FACTORS[name]:
        blocks[:, at : at + 2] = rng.normal(0, 0.01, (len(blocks), 1)).astype(np.float16).view(np.uint8)
    return blocks.reshape(rows, -1)


@pytest.mark.parametrize("name", FACTORS)
def test_blocks_mean_what_the_gguf_package_says(name, tmp_path):
    blocks = random_blocks(name, 20, 512)
    writer = gguf.GGUFWriter(tmp_path / "w.gguf", "none")
    writer.add_tensor("w", blocks, raw_dtype=Type[name])
    finish(writer)
    (tmp_path / "f.mind").write_text("pub fn f(w: Tensor<f32, [_, _]>) -> Tensor { w }")
    for flag in ("--input", "--bind"):
        mindc(
            "run",
            tmp_path / "f.mind",
            "--entry=f",
            flag,
            f"w={tmp_path}/w.gguf",
            "--backend=native",
            "--output",
            tmp_path,
        )
        assert np.array_equal(np.load(tmp_path / "out0.npy"), gguf.dequantize(blocks, Type[name]))


def test_a_quantized_product_is_near_the_exact_one_and_ignores_its_batch():
    blocks, x = random_blocks("Q4_K", 50, 512), np.random.default_rng(2).normal(size=(13, 512)).astype(np.float32)
    source = 'pub fn f(x: Tensor<f32, [n, 512]>, w: Tensor<u8, [50, _]>) -> Tensor { quantized_matmul(x, w, "Q4_K") }'
    product, exact = mind.compile(source), x @ gguf.dequantize(blocks, Type.Q4_K).T
    assert np.linalg.norm(product(x, blocks) - exact) < 0.01 * np.linalg.norm(exact)
    assert np.array_equal(product(x, blocks)[5:6], product(x[5:6], blocks))


def write_model(path, architecture, kind):
    """Gives the weights' values."""
    rng, writer = np.random.default_rng(3), gguf.GGUFWriter(path, architecture)
    writer.add_block_count(LAYERS)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(INNER)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(SHARED)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(500.0)
    writer.add_token_list([str(word) for word in range(WORDS)])
    layer = {"attn_q": WIDTH, "attn_k": SHARED * SIZE, "attn_v": SHARED * SIZE}
    shapes = {"token_embd.weight": (WORDS, WIDTH), "output_norm.weight": (WIDTH,)}
    shapes |= {"output.weight": (WORDS, WIDTH)} if architecture == "qwen2" else {"rope_freqs.weight": (SIZE // 2,)}
    for block in (f"blk.{number}." for number in range(LAYERS)):
        for name, rows in (layer | {"attn_output": WIDTH, "ffn_gate": INNER, "ffn_up": INNER}).items():
            shapes[f"{block}{name}.weight"] = (rows, WIDTH)
        shapes |= {
            block + "ffn_down.weight": (WIDTH, INNER),
            block + "attn_norm.weight": (WIDTH,),
            block + "ffn_norm.weight": (WIDTH,),
        }
        shapes |= {f"{block}{name}.bias": (rows,) for name, rows in layer.items() if architecture == "qwen2"}
    weights = {}
    for name, shape in shapes.items():
        own, values = (
            (kind, rng.normal(0, 0.15, shape)) if len(shape) == 2 else (Type.F32, rng.uniform(0.5, 1.5, shape))
        )
        stored = gguf.quantize(values.astype(np.float32), own)
        writer.add_tensor(name, stored, raw_dtype=own)
        weights[name] = gguf.dequantize(stored, own).astype(float)
    finish(writer)
    return weights


def plain_logits(w, architecture, tokens):
    def norm(x, name):
        return x / np.sqrt(np.mean(x * x, 1, keepdims=True) + 1e-5) * w[name + ".weight"]

    def dense(x, name):
        return x @ w[name + ".weight"].T + w.get(name + ".bias", 0)

    def rotate(x):
        first, second = (np.s_[..., 0::2], np.s_[..., 1::2]) if architecture == "llama" else halves
        turned = x.copy()
        turned[first] = x[first] * np.cos(angles) - x[second] * np.sin(angles)
        turned[second] = x[first] * np.sin(angles) + x[second] * np.cos(angles)
        return turned

    halves, count, x = (np.s_[..., : SIZE // 2], np.s_[..., SIZE // 2 :]), len(tokens), w["token_embd.weight"][tokens]
    angles = np.outer(range(count), 500.0 ** (np.arange(SIZE // 2) * -2 / SIZE) / w.get("rope_freqs.weight", 1))
    for block in (f"blk.{number}." for number in range(LAYERS)):
        normed = norm(x, block + "attn_norm")
        q, k, v = (dense(normed, f"{block}attn_{name}").reshape(count, -1, SIZE).swapaxes(0, 1) for name in "qkv")
        own = np.arange(HEADS) // (HEADS // SHARED)
        powers = np.tril(np.exp(rotate(q) @ rotate(k)[own].swapaxes(1, 2) / np.sqrt(SIZE)))
        mixed = powers / powers.sum(2, keepdims=True) @ v[own]
        x = x + dense(mixed.swapaxes(0, 1).reshape(count, WIDTH), block + "attn_output")
        gate, up = (dense(norm(x, block + "ffn_norm"), block + name) for name in ("ffn_gate", "ffn_up"))
        x = x + dense(gate * up / (1 + np.exp(-gate)), block + "ffn_down")
    return dense(norm(x, "output_norm"), "output" if "output.weight" in w else "token_embd")


@pytest.mark.parametrize(
    ("architecture", "kind", "tolerance"),
    [("llama", Type.F32, 1e-5), ("qwen2", Type.BF16, 3e-3), ("llama", Type.Q4_0, 0.05)],
)
def test_a_model_is_right_and_its_logits_never_move(architecture, kind, tolerance, tmp_path):
    weights = write_model(tmp_path / "m.gguf", architecture, kind)
    model, tokens = mind.compile(tmp_path / "m.gguf"), np.random.default_rng(4).integers(0, WORDS, 230)
    logits, exact = model.logits(tokens), plain_logits(weights, architecture, tokens)
    assert np.linalg.norm(logits - exact) < tolerance * np.linalg.norm(exact)
    for room, ends in [(230, [1, 2, 17, 229, 230]), (1000, [200, 207, 208])]:
        cache = model.empty_cache(room)
        for start, end in zip([0, *ends], ends, strict=False):
            updated, last = model.step(cache, start, tokens[start:end], out=cache)
            assert updated is cache
            assert np.array_equal(last, logits[end - 1])
    written = model.generate(tokens[:5], 6, 0.0, 1.0, 0)
    assert np.array_equal(written, model.logits(np.concatenate([tokens[:5], written]))[4:-1].argmax(1))
    with pytest.raises(mind.RunError, match="do not fit a cache"):
        model.step(model.empty_cache(16), 15, tokens[:2])
    with pytest.raises(mind.RunError, match="vocabulary"):
        model.logits([WORDS])


@pytest.mark.parametrize(
    ("bits", "kind", "most"),
    [("16", Type.F16, 3e-4), ("bf16", Type.BF16, 2e-3), ("8", Type.Q8_0, 6e-3), ("4", Type.Q4_0, 0.085)],
)
def test_quantize_reports_the_error_of_what_it_writes(bits, kind, most, tmp_path):
    rng = np.random.default_rng(5)
    given = {"w": rng.normal(size=(40, 64)).astype(np.float32), "b": rng.normal(size=2000).astype(np.float32)}
    save_file(given, tmp_path / "in.safetensors")
    report = mindc("quantize", tmp_path / "in.safetensors", "--bits", bits, "-o", tmp_path / "out.gguf")
    written = {tensor.name: tensor for tensor in gguf.GGUFReader(tmp_path / "out.gguf").tensors}
    assert (written["w"].tensor_type, written["b"].data.tobytes()) == (kind, given["b"].tobytes())
    error = np.linalg.norm(gguf.dequantize(written["w"].data, kind) - given["w"]) / np.linalg.norm(given["w"])
    reported = next(float(line.split()[-2]) for line in report.splitlines() if line.startswith("w "))
    assert error < most
    assert reported == pytest.approx(error, rel=0.05)


def test_quantize_keeps_weights_that_16_bits_cannot_hold(tmp_path):
    given = {"huge": np.full((32, 32), 1e6, np.float32), "plain": np.full((32, 32), 0.1, np.float32)}
    save_file(given, tmp_path / "in.safetensors")
    mindc("quantize", tmp_path / "in.safetensors", "--bits=16", "-o", tmp_path / "out.safetensors")
    written = load_file(tmp_path / "out.safetensors")
    assert np.array_equal(written["huge"], given["huge"])
    assert written["plain"].tobytes() == given["plain"].astype(np.float16).tobytes()
