#!/usr/bin/env python3
"""Writes docs/library.md from the doc comments in std/. With --check, only says whether it is current."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "library.md"
INTRODUCTION = """\
# The standard library

<!-- scripts/library_reference.py writes this page from the doc comments in std/. -->

These functions are written in MIND, in [`std/`](../std), and are called like the [built-in ones](ops.md): with
arguments by position or by name, as methods, and without an import unless their section shows one. A definition of your
own hides one. Each has the same bits on every back end. A call is expanded in place, and an error inside it points at
the call.
"""
ITEM = re.compile(r"^((?:///.*\n)*)pub (fn|const|struct|enum) (\w+)", re.MULTILINE)


def parts(text: str) -> list[str]:
    """The comma-separated parts inside the first parentheses or braces."""
    found, depth = [""], 0
    for character in text[min(at for at in map(text.find, "({") if at >= 0) + 1 :].replace("->", ""):
        depth += (character in "([{<") - (character in ")]}>")
        if depth < 0:
            break
        if character == "," and depth == 0:
            found.append("")
        else:
            found[-1] += character
    return [part.strip() for part in found if part.strip()]


def usage(keyword: str, name: str, rest: str) -> str:
    """An item without its types, as in `clip(x, low=None)`."""
    if keyword == "const":
        return name
    if keyword == "enum":
        return f"{name}{rest[: rest.index('}') + 1]}"
    bare = ", ".join(re.sub(r":[^=]*(= )?", lambda found: "=" * bool(found[1]), part, count=1) for part in parts(rest))
    generics = rest[: rest.index("{")].strip()
    return f"{name}({bare})" if keyword == "fn" else f"{name}{generics} {{ {bare} }}"


def section(path: Path) -> str:
    text = path.read_text()
    title, *prose = [line[4:] for line in text.splitlines() if line.startswith("//!")]
    rows = ["| Item | Meaning |", "|---|---|"]
    for item in ITEM.finditer(text):
        comment, keyword, name = item.groups()
        if not comment:
            sys.exit(f"{path}: `{name}` has no doc comment")
        meaning = " ".join(line[4:] for line in comment.splitlines()).replace("|", "\\|")
        rows.append(f"| `{usage(keyword, name, text[item.end() :])}` | {meaning} |")
    imported = "" if path.parent.name == "prelude" else f"These need `import std.{path.stem};`."
    return "\n\n".join(filter(None, [f"## {title}", imported, "\n".join(prose).strip(), "\n".join(rows)])) + "\n"


def main() -> None:
    files = sorted((ROOT / "std" / "prelude").glob("*.mind")) + sorted((ROOT / "std").glob("*.mind"))
    page = "\n".join([INTRODUCTION, *(section(path) for path in files if path.stem != "support")])
    if "--check" not in sys.argv:
        PAGE.write_text(page)
    elif PAGE.read_text() != page:
        sys.exit("docs/library.md is out of date: run scripts/library_reference.py")


if __name__ == "__main__":
    main()
