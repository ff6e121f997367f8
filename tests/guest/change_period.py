"""Samples sq_waves during two workloads, and shortens the period between them with IOC_PERIOD.

Prints the number of samples of each workload, and the sum of all their periods.
"""

import ctypes
import fcntl
import mmap
import os
import struct
import subprocess
from pathlib import Path

SYS_PERF_EVENT_OPEN = 298
PERF_EVENT_IOC_PERIOD = 0x40082404
PERF_SAMPLE_PERIOD = 1 << 8
ATTR_BYTES = 128
DATA_HEAD_OFFSET = 1024
SQ_WAVES = 0x1E
# A sample is a header and its period.
SAMPLE = struct.Struct("8xQ")


def open_event(period):
    pmu_type = int(Path("/sys/bus/event_source/devices/amdgpu_pmu/type").read_text())
    fields = struct.pack("IIQQQ", pmu_type, ATTR_BYTES, SQ_WAVES, period, PERF_SAMPLE_PERIOD)
    attr = ctypes.create_string_buffer(fields, ATTR_BYTES)
    libc = ctypes.CDLL(None, use_errno=True)
    event = libc.syscall(SYS_PERF_EVENT_OPEN, attr, -1, 0, -1, 0)
    if event < 0:
        raise OSError(os.strerror(ctypes.get_errno()))
    return event


def run_and_read_periods(ring):
    subprocess.run(["gpmu", "sim", "run", "--ms", "300"], check=True)
    (head,) = struct.unpack_from("Q", ring, DATA_HEAD_OFFSET)
    return [period for (period,) in SAMPLE.iter_unpack(ring[mmap.PAGESIZE : mmap.PAGESIZE + head])]


def main():
    event = open_event(period=20_000)
    ring = mmap.mmap(event, 2 * mmap.PAGESIZE)
    before = run_and_read_periods(ring)
    fcntl.ioctl(event, PERF_EVENT_IOC_PERIOD, struct.pack("Q", 1))
    every = run_and_read_periods(ring)
    print(len(before), len(every) - len(before), sum(every))


main()
