"""Matches the keys of a dict to the paths of parameters, and judges the keys that are left over.

``src/data/keys.rs`` has the same rules for files.
"""

import enum
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

#: What frameworks save beside weights, but no model learns.
BUFFERS = frozenset(
    {
        "num_batches_tracked",
        "position_ids",
        "token_type_ids",
        "inv_freq",
        "freqs_cis",
        "cos_cached",
        "sin_cached",
        "masked_bias",
        "causal_mask",
    }
)
#: In GPT-2 and its kin, the ``bias`` of these is the causal mask.
ATTENTIONS = ("attn", "attention")


class Unread(enum.Enum):
    STRAY = "the model would compute something else without it"
    PART_OF_ELEMENT = "a part that an element of an array lacks"
    ELSEWHERE = "a buffer, or a whole other part"


def segments(key: str) -> list[str]:
    return re.findall(r"[^./]+", key)


def _legal(segment: str) -> str:
    return re.sub(r"\W", "_", segment)


def _stem(segment: str) -> str | None:
    stem = segment.rstrip("0123456789")
    return None if stem == segment else stem


@dataclass
class Tree:
    """Paths, as the structs that they lead through."""

    path: str = ""
    fields: dict[str, "Tree"] = field(default_factory=dict)

    @classmethod
    def of(cls, paths: Iterable[str]) -> "Tree":
        root = cls()
        for path in paths:
            node = root
            for segment in path.split("."):
                node = node.fields.setdefault(segment, cls(f"{node.path}.{segment}".lstrip(".")))
        return root

    def follow(self, key: str) -> tuple["Tree", list[str]]:
        """As far as the key leads, and the segments that are left. ``in_`` takes ``in``, and ``a_b`` takes ``a-b``."""
        if key in self.fields:
            return self.fields[key], []
        node, rest = self, segments(key)
        while rest:
            found = (
                node.fields.get(rest[0]) or node.fields.get(legal := _legal(rest[0])) or node.fields.get(f"{legal}_")
            )
            if not found:
                break
            node, rest = found, rest[1:]
        return node, rest

    def judge(self, rest: list[str]) -> Unread:
        """What a tensor is that lies at ``rest`` from here, where the tree has nothing."""
        inside = self.path.split(".")
        holds_tensors = any(not part.fields for part in self.fields.values())
        if rest and (rest[-1] in BUFFERS or (rest == ["bias"] and not holds_tensors and inside[-1] in ATTENTIONS)):
            return Unread.ELSEWHERE
        if not self.fields or len(rest) < 2:
            return Unread.STRAY
        stem = _stem(_legal(rest[0]))
        if stem is not None and stem in map(_stem, self.fields):
            return Unread.STRAY
        return Unread.PART_OF_ELEMENT if any(map(str.isdigit, inside)) else Unread.ELSEWHERE
