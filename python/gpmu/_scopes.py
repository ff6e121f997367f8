"""Sends scopes and marks to the recorder, as lines of JSON that `docs/recording.md` describes.

This runs inside the user's program, so nothing here raises an exception. Python ignores SIGXFSZ,
so a limit on the size of files only makes a write fail.
"""

from __future__ import annotations

import json
import os
import threading
import time
import weakref
from contextlib import ContextDecorator

# `gpmu record` gives its children the path of the event file in this variable.
_VARIABLE = "GPMU_EVENTS"
_MAX_NAME = 1024


class _EventFile:
    def __init__(self, path: str | bytes) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        # The file is closed when the last thread that writes to it lets go of this object.
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        # The number of events that could not be written, and that no later one has reported.
        self._lost = 0

    def send(self, kind: str, name: str) -> None:
        event = {
            "type": kind,
            "ns": time.clock_gettime_ns(time.CLOCK_BOOTTIME),
            "pid": os.getpid(),
            "tid": threading.get_native_id(),
            "name": str(name)[:_MAX_NAME],
        }
        # The line end in front parts this event from any that was written only in part.
        start = ""
        if self._lost:
            event["lost"] = self._lost
            start = "\n"
        line = f"{start}{json.dumps(event, ensure_ascii=False)}\n".encode(errors="replace")
        try:
            # The line goes out in a single write, so that the lines of two threads cannot mix.
            is_written = os.write(self._descriptor, line) == len(line)
        except OSError:
            is_written = False
        self._lost = 0 if is_written else self._lost + 1


_events: _EventFile | None = None


def connect(path: str | bytes | None) -> None:
    """Sends later events to this file. Without one that can be opened, they are not recorded."""
    global _events
    try:
        _events = _EventFile(path) if path else None
    except OSError:
        _events = None


def _send(kind: str, name: str) -> None:
    events = _events
    if events is not None:
        events.send(kind, name)


def is_recording() -> bool:
    """Returns whether scopes and marks are being recorded."""
    return _events is not None


def mark(name: str) -> None:
    """Records a named point in time."""
    _send("mark", name)


class scope(ContextDecorator):
    """Names a block, with `with`, or each call of a function, as a decorator.

    The kernels that this thread launches before the scope ends belong to it.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        _send("begin", self._name)

    def __exit__(self, *exception: object) -> None:
        _send("end", "")


connect(os.environ.get(_VARIABLE))
