"""The rows that a command prints, and their conversion for pandas and Arrow."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas
    import pyarrow

_MAX_INT64 = 2**63 - 1


class Table:
    """Rows with named columns. A value that is not known is None, and never 0.

    A table gives each row as a dictionary when it is iterated, and `table["name"]` is a column.
    """

    def __init__(self, columns: dict[str, list[Any]]) -> None:
        self._columns = columns

    @classmethod
    def _from_json(cls, lines: Iterable[str]) -> Table:
        """Reads the output of `--format json`, which has a row on each line, in little memory."""
        columns: dict[str, list[Any]] = {}
        # Many rows have the same name of a kernel or an instruction, which is kept once.
        texts: dict[str, str] = {}
        for line in lines:
            row = line.strip("[],\n")
            if not row:
                continue
            for name, value in json.loads(row).items():
                if isinstance(value, str):
                    value = texts.setdefault(value, value)
                columns.setdefault(name, []).append(value)
        return cls(columns)

    @property
    def columns(self) -> list[str]:
        """The names of the columns, which `docs/columns.md` describes."""
        return list(self._columns)

    def __len__(self) -> int:
        return max(map(len, self._columns.values()), default=0)

    def __getitem__(self, column: str) -> list[Any]:
        return self._columns[column]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for values in zip(*self._columns.values()):
            yield dict(zip(self._columns, values))

    def __repr__(self) -> str:
        return f"<gpmu.Table of {len(self)} rows: {', '.join(self._columns)}>"

    def to_pandas(self) -> pandas.DataFrame:
        """Returns a data frame. Whole numbers stay whole where some are missing, so that no time
        in nanoseconds is rounded."""
        import pandas

        frame = {}
        for name, values in self._columns.items():
            dtype = "UInt64" if _needs_unsigned(values) else None
            if dtype is None and None in values and _are_whole(values):
                dtype = "Int64"
            frame[name] = pandas.Series(values, dtype=dtype)
        return pandas.DataFrame(frame)

    def to_arrow(self) -> pyarrow.Table:
        """Returns an Arrow table."""
        import pyarrow

        arrays = {}
        for name, values in self._columns.items():
            kind = pyarrow.uint64() if _needs_unsigned(values) else None
            arrays[name] = pyarrow.array(values, type=kind)
        return pyarrow.table(arrays)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Lets any library that reads Arrow, such as DuckDB or Polars, take the table as it is."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)


def _are_whole(values: list[Any]) -> bool:
    return set(map(type, values)) - {type(None)} == {int}


def _needs_unsigned(values: list[Any]) -> bool:
    """A GPU's addresses can have the top bit set."""
    return _are_whole(values) and any(value and value > _MAX_INT64 for value in values)
