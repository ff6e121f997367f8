"""Loads the tracer of HIP's kernels into a program that records itself."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_LIBRARY_VARIABLE = b"GPMU_TRACER_LIBRARY"


def _call(name: str) -> None:
    """Calls a function of the tracer, if that is loaded."""
    function = getattr(ctypes.CDLL(None), name, None)
    if function is not None:
        function.restype = None
        function()


def _load(path: bytes) -> None:
    # An earlier recording has left its tracer in ROCr, so that one goes on.
    if not hasattr(ctypes.CDLL(None), "gpmu_tracer_start"):
        # If this fails, the recorder says that it saw no kernels.
        with suppress(OSError):
            ctypes.CDLL(os.fsdecode(path), os.RTLD_GLOBAL)


@contextmanager
def tracing(variables: bytes) -> Iterator[None]:
    """Traces a block. `variables` has the recorder's, each as `NAME=VALUE` and a NUL."""
    entries = (entry.partition(b"=") for entry in variables.split(b"\0")[:-1])
    settings = {name: value for name, _, value in entries}
    before = {name: os.environb[name] for name in settings if name in os.environb}
    os.environb.update(settings)
    if _LIBRARY_VARIABLE in settings:
        _load(settings[_LIBRARY_VARIABLE])
        _call("gpmu_tracer_start")
    try:
        yield
    finally:
        for name in settings:
            os.environb.pop(name, None)
        os.environb.update(before)
        _call("gpmu_tracer_stop")
