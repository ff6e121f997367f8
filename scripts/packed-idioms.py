#!/usr/bin/env python3
"""packed-idioms.py [PATH...]: finds the idioms that make code short and hard to read.

It looks at the Rust and JavaScript files under the given paths, or else at the whole checkout. Each
finding is printed with what to write instead, and any finding gives exit status 1. CONTRIBUTING.md
has the reasons.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
SOURCE_FOLDERS = ["kernel", "userspace", "tests"]
MAX_COLUMNS = 100


@dataclass(frozen=True)
class Rule:
    """A pattern that must not occur, and the advice that is printed where it does."""

    pattern: str
    advice: str


RUST_RULES = [
    Rule(r"\blet (mut )?\([^=;]*,[^=;]*=\s*\((?=[^;]*\);)", "give each value its own `let`"),
    Rule(r"\blet \[[^=;]*,[^=;]*=\s*\[[^;]*(?<!\))\];", "give each value its own `let`"),
    Rule(r"(?m)^\s*\([^=;{}]*,[^=;{}]*\) =\s+\(", "assign each value in its own statement"),
    Rule(r"\blet _ = \(", "give each effect its own statement"),
    Rule(r"\.(try_)?for_each\(", "write a `for` loop"),
    Rule(r"\.inspect\(", "write the effect as a statement, with `if let` or `for`"),
    Rule(r"\.extend\([^;{]*?\.then(_some)?\(", "write `if condition { list.push(item) }`"),
    Rule(r"\.filter\(\|_\|", "the condition is not about the value, so write an `if`"),
    Rule(r"\bmatch \(\) \{", "write `if` and `else if`"),
    Rule(r"(\||\blet |\bfor |\bSome\(|\bOk\()[&(]?(mut )?(one|own)\b", "name the variable by its noun"),
    Rule(r"[A-Za-z_)\]]\.([2-9]|[01]\.[0-9])\b", "use a struct with named fields"),
    Rule(r"PoisonError::into_inner", "use the locks of parking_lot"),
]

# These apply to the libraries. The binary and the tests only ever print an error.
LIBRARY_RULES = [
    Rule(r"\bResult<[^;{=]*?, (String|&'static str)>\s*[{;,)]", "return an error type"),
]

JAVASCRIPT_RULES = [
    Rule(r"\b(const|let) \[[^=;]*,[^=;]*=\s*\[[^;]*(?<!\))\];", "declare each value on its own"),
    Rule(r"(?m)^\s*\[[^=;{}]*,[^=;{}]*\] =\s+\[", "assign each value in its own statement"),
    Rule(r"\.forEach\(", "write a `for` loop"),
    Rule(r"(\(|\bconst |\blet )(one|own)\b", "name the variable by its noun"),
]

# A comment that follows another continues its text, so only the first line can lack a subject.
COMMENT_WITHOUT_SUBJECT = re.compile(r"\s*(///|/\*\*) (It|Its|The same|Those|That|Why)[ ,.]")
COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\br(#*)".*?"\1|"(\\.|[^"\\])*"|'(\\.|[^'\\])'""", re.DOTALL
)


@dataclass(frozen=True, order=True)
class Finding:
    """A line that breaks a rule."""

    line: int
    advice: str


def blank_out(match: re.Match[str]) -> str:
    """Returns only the line ends of a match, so that the lines after it keep their numbers."""
    return "\n" * match.group().count("\n")


def rules_for(path: Path) -> list[Rule]:
    if path.suffix == ".js":
        return JAVASCRIPT_RULES
    is_library = "src" in path.parts and not {"tests", "gpmu"} & set(path.parts)
    # The released signatures in compat.rs cannot change.
    if is_library and path.name != "compat.rs":
        return RUST_RULES + LIBRARY_RULES
    return RUST_RULES


def check_code(path: Path, text: str) -> Iterator[Finding]:
    code = COMMENT_OR_LITERAL.sub(blank_out, text)
    for rule in rules_for(path):
        for match in re.finditer(rule.pattern, code):
            start = match.end() - len(match.group().lstrip())
            yield Finding(code.count("\n", 0, start) + 1, rule.advice)


def check_lines(text: str) -> Iterator[Finding]:
    """Checks what the formatters leave alone: comments, and lines that they cannot break."""
    in_table = False
    previous = ""
    for number, line in enumerate(text.splitlines(), start=1):
        # A table of data keeps one row on each line, however long that is.
        if "#[rustfmt::skip]" in line:
            in_table = True
        elif not line.strip():
            in_table = in_table and not previous.rstrip().endswith((";", "}"))
        if len(line) > MAX_COLUMNS and not in_table:
            yield Finding(number, f"break the line at {MAX_COLUMNS} columns")
        if COMMENT_WITHOUT_SUBJECT.match(line) and not previous.lstrip().startswith("//"):
            yield Finding(number, "name the subject of the comment")
        previous = line


def source_files(roots: list[Path]) -> Iterator[Path]:
    for root in roots:
        candidates = sorted(root.rglob("*")) if root.is_dir() else [root]
        for path in candidates:
            if path.suffix in (".rs", ".js"):
                yield path.resolve()


def main(arguments: list[str]) -> int:
    roots = [Path(argument) for argument in arguments]
    status = 0
    for file in source_files(roots or [CHECKOUT / folder for folder in SOURCE_FOLDERS]):
        path = file.relative_to(CHECKOUT) if file.is_relative_to(CHECKOUT) else file
        text = file.read_text(encoding="utf-8")
        for finding in sorted([*check_code(path, text), *check_lines(text)]):
            print(f"{path}:{finding.line}: {finding.advice}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
