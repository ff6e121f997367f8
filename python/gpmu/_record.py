"""Records another program, or a block of this one."""

from __future__ import annotations

import os
import subprocess
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from . import _scopes, _tracer
from ._capture import Capture
from ._program import Error, Option, Path, as_arguments, path_of_program

_MAX_GREETING_BYTES = 1 << 16


def _record_command(output: Path, options: dict[str, Option]) -> list[str]:
    arguments = as_arguments({"output": os.path.abspath(output), **options})
    return [path_of_program(), "record", *arguments]


def record(command: Sequence[Path], output: Path, **options: Option) -> Capture:
    """Runs a command under `gpmu record`, whose options are the keywords, and opens the result.

    The command and `gpmu` print where this program does. If either fails, this raises `Error`,
    and what was recorded stays in the file.
    """
    status = subprocess.call([*_record_command(output, options), "--", *command])
    if status != 0:
        raise Error(f"the recording of {command} ended with status {status}; stderr says why")
    return Capture(output)


@contextmanager
def recording(output: Path, **options: Option) -> Iterator[None]:
    """Records this program and the children that it starts while a block runs.

    The file is whole after the block. Kernels are recorded only if the program's first call of HIP
    comes within a recording. Under `gpmu record` this does nothing. If the recorder fails, the block
    runs all the same, with a warning.
    """
    if _scopes.is_recording():
        yield
        return
    command = _record_command(output, {"hosted": True, **options})
    recorder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert recorder.stdout is not None
    try:
        # Once it has started, the recorder prints the path of its event file and then the
        # tracer's variables, all in one write.
        greeting = os.read(recorder.stdout.fileno(), _MAX_GREETING_BYTES)
        event_file, _, variables = greeting.partition(b"\n")
        _scopes.connect(event_file)
        with _tracer.tracing(variables):
            yield
    finally:
        _scopes.connect(None)
        # Closing the pipe is not enough, because a forked child of this program may hold it too.
        recorder.communicate(b"\n")
        if recorder.returncode != 0:
            message = f"gpmu could not record to {os.fspath(output)}; stderr says why"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
