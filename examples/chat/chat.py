#!/usr/bin/env python3
"""Chats with SmolLM2-135M-Instruct, and prints each answer as it is written. A seed fixes the answers."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from convert import REPOSITORY, convert
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import mind

SYSTEM = "You are a helpful assistant."
ROOM = 8192
SAMPLER = """
import std.llama;
pub fn sample(logits: Tensor<f32, [n]>, temperature: f32, top_p: f32, seed: i64, position: i64) -> i64 {
    sample_token(logits, temperature, top_p, fold_in(seed, position))
}
"""


class Chat:
    """Keeps the conversation in the model's cache, so each token is read once."""

    def __init__(self, file: Path, options: argparse.Namespace) -> None:
        self.model, self.sample, self.options = mind.compile(file), mind.compile(SAMPLER), options
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        # A marker that someone types stays text.
        self.tokenizer.encode_special_tokens = True
        self.start, self.end = (self.tokenizer.token_to_id(marker) for marker in ("<|im_start|>", "<|im_end|>"))
        self.cache, self.position = self.model.empty_cache(ROOM), 0
        self.unread = self.opening("system", SYSTEM) + self.closing()

    def opening(self, role: str, text: str) -> list[int]:
        return [self.start, *self.tokenizer.encode(f"{role}\n{text}").ids]

    def closing(self) -> list[int]:
        return [self.end, *self.tokenizer.encode("\n").ids]

    def answer(self, question: str) -> Iterator[str]:
        self.unread += self.opening("user", question) + self.closing() + self.opening("assistant", "")
        options, stream = self.options, DecodeStream(skip_special_tokens=True)
        for _ in range(options.limit):
            _, logits = self.model.step(self.cache, self.position, self.unread, out=self.cache)
            self.position += len(self.unread)
            token = int(self.sample(logits, options.temperature, options.top_p, options.seed, self.position))
            self.unread = [] if token == self.end else [token]
            if not self.unread:
                break
            yield stream.step(self.tokenizer, token) or ""
        self.unread += self.closing()


def typed_questions() -> Iterator[str]:
    while True:
        try:
            yield input("> " if sys.stdin.isatty() else "")
        except EOFError:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", help="asked in turn; without any, they are read from standard input")
    parser.add_argument("--model", type=Path, help="a .gguf file of a SmolLM2 model, in place of the download")
    parser.add_argument("--temperature", type=float, default=0.3)
    parser.add_argument("--top-p", type=float, default=0.9)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--limit", type=int, default=400, help="the most tokens in an answer")
    options = parser.parse_args()
    try:
        chat = Chat(options.model or convert(Path("target/models/smollm2.gguf")), options)
        for question in options.questions or typed_questions():
            for piece in chat.answer(question):
                print(piece, end="", flush=True)
            print()
    except KeyboardInterrupt:
        sys.exit(130)
    except (OSError, mind.MindError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
