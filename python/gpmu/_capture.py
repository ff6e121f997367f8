"""Asks the program `gpmu` about one capture."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from ._program import Option, Path, as_arguments, output_of
from ._table import Table


class Capture:
    """A recording, a thread trace, or a profiler's file or folder.

    Each method runs the command of its name, and takes that command's options as keywords:
    `kernels(by="op", steps="2..")` is `gpmu kernels --by op --steps 2..`.
    """

    def __init__(self, path: Path, **options: Option) -> None:
        os.stat(path)
        self.path = os.path.abspath(path)
        self._options = options

    def __repr__(self) -> str:
        return f"<gpmu.Capture of {self.path!r}>"

    def _arguments(self, command: Sequence[str], options: Mapping[str, Option]) -> list[str]:
        return [*command, *as_arguments({**self._options, **options}), self.path]

    def _table(self, command: Sequence[str], options: Mapping[str, Option]) -> Table:
        with output_of(["--format=json", *self._arguments(command, options)]) as output:
            return Table._from_json(output)

    def kernels(self, **options: Option) -> Table:
        """Returns the times of each kernel, or with `by` of each scope, family, op, step or gpu."""
        return self._table(["kernels"], options)

    def metrics(self, *names: str, **options: Option) -> Table:
        """Returns these metrics, or the default ones, of each kernel, with their quality."""
        return self.kernels(metric=names or ["default"], **options)

    def counters(self, **options: Option) -> Table:
        """Returns each counter of each kernel."""
        return self.kernels(counters=True, **options)

    def breakdown(self, **options: Option) -> Table:
        """Returns the compute, exposed communication, exposed copies and idle time of each GPU."""
        return self._table(["breakdown"], options)

    def table(self, name: str, **options: Option) -> Table:
        """Returns all the dispatches, counts, copies, scopes, samples or calls."""
        return self._table(["export"], {"table": name, **options})

    def trace(self, name: str, **options: Option) -> Table:
        """Returns a table of a thread trace, such as its events, waves, stats or counters."""
        return self._table(["trace", name], options)

    def report(self, **options: Option) -> dict[str, Any]:
        """Returns the verdict, the findings and the tables of the report, as its JSON has them."""
        with output_of(["--format=json", *self._arguments(["report"], options)]) as output:
            report: dict[str, Any] = json.load(output)
        return report

    def export(self, output: Path, **options: Option) -> None:
        """Writes a file in the format of its ending, or a folder with a file for each table."""
        with output_of(self._arguments(["export"], {"output": output, **options})):
            pass


def open(path: Path, **options: Option) -> Capture:
    """Opens anything that `gpmu report` reads. The options, such as `arch`, go to each command."""
    return Capture(path, **options)
