#!/usr/bin/env python3
"""Downloads a published checkpoint, compiles it into one static executable, and runs that on a text or a photo."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image, ImageOps
from tokenizers import Tokenizer

REPOSITORIES = {"gpt2": "distilbert/distilgpt2", "resnet18": "timm/resnet18.a1_in1k"}
#: timm's repository does not name ImageNet's classes, and this one does.
LABELS_REPOSITORY = "microsoft/resnet-50"
IMAGE_SIZE = 224
CROP_FRACTION = 0.95


def download(model: str, file: str = "model.safetensors") -> str:
    return str(hf_hub_download(REPOSITORIES[model], file))


def build(model: str, output: Path, *flags: str) -> Path:
    """Compiles a model with its checkpoint inside."""
    # GPT-2's keys start with its parameter's name, `transformer`. ResNet's have no such prefix.
    weights = download(model) if model == "gpt2" else f"net={download(model)}"
    source = Path(__file__).with_name(f"{model}.mind")
    output.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([os.environ.get("MINDC", "mindc"), source, "--bind", weights, "-o", output, *flags], check=True)
    return output.absolute()


def execute(executable: Path, **inputs: NDArray[Any]) -> Any:
    """Gives the one result of a compiled program."""
    with tempfile.TemporaryDirectory() as folder:
        for name, value in inputs.items():
            np.save(f"{folder}/{name}.npy", value)
        flags = [f"--input={name}={folder}/{name}.npy" for name in inputs]
        subprocess.run([executable, *flags, "--output", folder], check=True)
        return np.load(f"{folder}/out0.npy")


def load_tokenizer() -> Any:
    return Tokenizer.from_file(download("gpt2", "tokenizer.json"))


def load_image(path: Path) -> NDArray[np.uint8]:
    """Scales the photo and cuts out its centre, as the checkpoint's configuration asks."""
    side = int(IMAGE_SIZE / CROP_FRACTION)
    margin = (side - IMAGE_SIZE) // 2
    with Image.open(path) as image:
        square = ImageOps.fit(ImageOps.exif_transpose(image).convert("RGB"), (side, side), Image.Resampling.BICUBIC)
    return np.array(square.crop((margin, margin, margin + IMAGE_SIZE, margin + IMAGE_SIZE)), np.uint8)


def continue_text(prompt: str, count: int, folder: Path) -> None:
    tokenizer = load_tokenizer()
    executable = build("gpt2", folder / "gpt2", "--entry=generate")
    tokens = execute(executable, prompt=np.array(tokenizer.encode(prompt).ids, np.int64), count=np.array(count))
    print(prompt + tokenizer.decode(tokens.tolist(), skip_special_tokens=False).partition("<|endoftext|>")[0])


def classify_photo(photo: Path, folder: Path) -> None:
    image = load_image(photo)
    labels = json.loads(Path(hf_hub_download(LABELS_REPOSITORY, "config.json")).read_bytes())["id2label"]
    logits = execute(build("resnet18", folder / "resnet18"), image=image)
    odds = np.exp(logits - logits.max())
    for index in np.argsort(-odds)[:5]:
        print(f"{odds[index] / odds.sum():6.1%}  {labels[str(index)]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("target/models"), help="where the executable goes")
    models = parser.add_subparsers(dest="model", required=True)
    gpt2 = models.add_parser("gpt2", help="continue a text")
    gpt2.add_argument("prompt")
    gpt2.add_argument("--count", type=int, default=32, help="the number of new tokens")
    models.add_parser("resnet18", help="classify a photo").add_argument("photo", type=Path)
    args = parser.parse_args()
    try:
        if args.model == "gpt2":
            continue_text(args.prompt, args.count, args.folder)
        else:
            classify_photo(args.photo, args.folder)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except OSError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
