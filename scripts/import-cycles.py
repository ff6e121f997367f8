#!/usr/bin/env python3
"""import-cycles.py: finds the source files of a crate that depend on each other in a circle.

Rust allows such cycles, but a reader then has no file to begin with. A file depends on another if
it names one of its items through `crate::`, `super::`, `self::` or a child module. Declaring a
module, or re-exporting an item with `pub use`, is no dependency. Any cycle gives exit status 1.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
CRATE_SOURCES = ["userspace/*/*/src", "kernel/core/src", "kernel"]
# A file with one of these names is the module of its folder.
FOLDER_MODULES = ("mod", "lib", "main", "amdgpu_pmu_main")

COMMENT_OR_STRING = re.compile(r"""//[^\n]*|"(\\.|[^"\\])*"|'(\\.|[^'\\])'""", re.DOTALL)
USE = re.compile(r"(pub(\([a-z ]+\))? )?\buse ([^;]+);")
INLINE_PATH = re.compile(r"(?<![\w:$])\w+(::\w+)+")

# The names from the crate's root to a module or an item.
RustPath = tuple[str, ...]


@dataclass
class Module:
    """One source file, with the paths that it names."""

    file: Path
    # A file with tests may use its parent, which declares it.
    is_test: bool
    # The paths as the file writes them.
    used: list[RustPath] = field(default_factory=list)
    # For each name that the file re-exports, the path that it stands for.
    reexports: dict[str, RustPath] = field(default_factory=dict)


def expand(tree: str) -> Iterator[RustPath]:
    """Turns `a::{b, c::{d, e}}` into a path for each item."""
    open_groups: list[RustPath] = [()]
    current: RustPath = ()
    for token in re.findall(r"\w+|[{},*]", re.sub(r"\s+as\s+\w+", "", tree)) + [","]:
        if token == "{":
            open_groups.append(open_groups[-1] + current)
            current = ()
        elif token in ",}":
            if current:
                yield open_groups[-1] + current
            current = ()
            if token == "}":
                open_groups.pop()
        else:
            current += (token,)


def read_module(file: Path) -> Module:
    without_tests = file.read_text(encoding="utf-8").split("#[cfg(test)]\nmod tests {")[0]
    code = COMMENT_OR_STRING.sub("", without_tests)
    module = Module(file, is_test="#[test]" in code)
    for statement in USE.finditer(code):
        for path in expand(statement.group(3)):
            if not statement.group(1):
                module.used.append(path)
            # A re-export under another name is a released alias, which nothing here uses.
            elif " as " not in statement.group(3):
                module.reexports[path[-1]] = path
    for inline in INLINE_PATH.finditer(USE.sub("", code)):
        module.used.append(tuple(inline.group().split("::")))
    return module


class Crate:
    """The modules of one crate, by their paths."""

    def __init__(self, source: Path) -> None:
        self.modules: dict[RustPath, Module] = {}
        for file in sorted(source.rglob("*.rs")):
            path = file.relative_to(source).with_suffix("").parts
            # The kernel module's folder has the core crate inside it.
            if source.name == "kernel" and path[0] == "core":
                continue
            if path[-1] in FOLDER_MODULES:
                path = path[:-1]
            self.modules[path] = read_module(file)

    def absolute(self, origin: RustPath, path: RustPath) -> RustPath | None:
        """Returns the path from the crate's root, or None if it leads out of the crate."""
        if path[0] == "crate":
            # The kernel module compiles the core crate in, as a module of this name.
            return None if path[1] == "pmu_core" else path[1:]
        if path[0] == "self":
            return origin + path[1:]
        if path[0] == "super":
            return self.absolute(origin[:-1], path[1:] if path[1] == "super" else ("self", *path[1:]))
        return origin + path if origin + path[:1] in self.modules else None

    def defining_file(self, origin: RustPath, path: RustPath) -> Path | None:
        """Returns the file that defines what a module means by a path."""
        target = self.absolute(origin, path)
        if target is None:
            return None
        length = max(length for length in range(len(target) + 1) if target[:length] in self.modules)
        module = self.modules[target[:length]]
        item = target[length] if length < len(target) else None
        if item in module.reexports:
            return self.defining_file(target[:length], module.reexports[item])
        return module.file

    def find_cycle(self) -> list[Path]:
        """Returns the files of one cycle, each followed by one that it uses."""
        graph: graphlib.TopologicalSorter[Path] = graphlib.TopologicalSorter()
        for origin, module in self.modules.items():
            if module.is_test:
                continue
            for path in module.used:
                file = self.defining_file(origin, path)
                if file is not None and file != module.file:
                    graph.add(file, module.file)
        try:
            graph.prepare()
        except graphlib.CycleError as error:
            return list(error.args[1])
        return []


def main() -> int:
    status = 0
    for pattern in CRATE_SOURCES:
        for source in sorted(CHECKOUT.glob(pattern)):
            cycle = Crate(source).find_cycle()
            if cycle:
                files = " -> ".join(str(file.relative_to(source)) for file in cycle)
                print(f"{source.relative_to(CHECKOUT)}: {files}; move what they share into a file of its own")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
