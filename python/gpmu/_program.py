"""Finds and runs the program `gpmu`."""

from __future__ import annotations

import functools
import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import metadata
from typing import IO, Union

Path = Union[str, "os.PathLike[str]"]
# The value of an option. True gives a flag, False and None give nothing, and a list repeats it.
Option = Union[None, bool, int, float, Path, Sequence[Union[int, str]]]

_WARNING = "gpmu: warning: "


class Error(Exception):
    """`gpmu` failed. The message is its own, which names the cause and the remedy."""


class InputWarning(UserWarning):
    """`gpmu` gave an answer, but warns of something, such as a file that is cut short."""


@functools.cache
def _installed_program() -> str:
    for file in metadata.files("gpmu") or []:
        if file.name == "gpmu":
            return os.path.abspath(file.locate())
    raise Error("the package gpmu lacks its program; install it again, or set GPMU to one")


def path_of_program() -> str:
    """Returns the program that `GPMU` names, or else the one that came with this package."""
    return os.environ.get("GPMU") or _installed_program()


def as_arguments(options: Mapping[str, Option]) -> list[str]:
    """Turns keywords into options, so that `step_marker="x"` becomes `--step-marker=x`."""
    arguments = []
    for keyword, value in options.items():
        # `from` is a keyword of Python, so it is given as `from_`.
        option = "--" + keyword.rstrip("_").replace("_", "-")
        if value is None or value is False:
            continue
        if value is True:
            arguments.append(option)
        elif isinstance(value, (str, os.PathLike)):
            arguments.append(f"{option}={os.fspath(value)}")
        elif isinstance(value, Sequence):
            arguments.extend(f"{option}={item}" for item in value)
        else:
            arguments.append(f"{option}={value}")
    return arguments


@contextmanager
def output_of(arguments: Sequence[str]) -> Iterator[IO[str]]:
    """Runs `gpmu` to its end, and gives what it printed, which may be too much for memory."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as output:
        result = subprocess.run(
            [path_of_program(), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if result.returncode != 0:
            raise Error(result.stderr.strip() or f"gpmu ended with status {result.returncode}")
        for line in result.stderr.splitlines():
            if line.startswith(_WARNING):
                warnings.warn(line.removeprefix(_WARNING), InputWarning)
        output.seek(0)
        yield output
