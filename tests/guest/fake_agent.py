"""An agent that tells lies, written from docs/protocol.md.

It serves one gfx1201 whose grbm_count runs at 1 GHz. While /tmp/lie exists it sends only
nonsense, all of which the module must reject. It exits with 1 if some was accepted.
"""

import array
import fcntl
import os
import sys
import time

EXCHANGE = 0x402047E0
HELLO, ATTACH, READY, WAIT, STARTED, COUNTS = 1, 2, 3, 5, 6, 7
GRBM_COUNT = 1 << 32
ONE_INSTANCE = 1 << 48
NEVER = (1 << 64) - 1
DEVICE = [0, 0x100, 0, 1, 120001, 1, 32] + [0xFF] * 8 + [0] * 8

file = os.open("/proc/driver/amdgpu_pmu/agent", os.O_RDONLY)


def send(words):
    message, reply = array.array("Q", words), array.array("Q", [0] * 64)
    header = array.array("Q", [*message.buffer_info(), *reply.buffer_info()])
    return list(reply[: fcntl.ioctl(file, EXCHANGE, header, True)])


def lies(seen, start, end):
    good = [COUNTS, 0, *seen, start, end, 0]
    count = [GRBM_COUNT | ONE_INSTANCE, end - start]
    yield good + [GRBM_COUNT | ONE_INSTANCE, 1 << 62]
    yield good + [GRBM_COUNT | 2 << 48, 1, 1]
    yield good + [GRBM_COUNT | 9 << 48, 1]
    yield good + [GRBM_COUNT | 2 | ONE_INSTANCE, 1]
    yield good + [99 << 32 | ONE_INSTANCE, 1]
    yield [COUNTS, 0, *seen, 0, end, 0] + count
    yield [COUNTS, 0, *seen, start, end + 10**12, 0] + count
    yield [COUNTS, 0, *seen, end, start, 0] + count
    yield [COUNTS, 0, seen[0] + 5, seen[1], start, end, 0] + count
    yield [COUNTS, 77, *seen, start, end, 0] + count
    yield [STARTED, 0, *seen, end, 0, GRBM_COUNT, GRBM_COUNT | 1, GRBM_COUNT | 2]
    yield [ATTACH, 0] + DEVICE[:5] + [200] + DEVICE[6:]
    yield [12345, 0]
    yield []
    yield [COUNTS] * 100000


def main():
    (poll,) = send([HELLO, 0, 1])
    send([ATTACH, 0] + DEVICE)
    send([READY, 0])
    seen, last, accepted = [0, 0], None, 0
    while True:
        plan, flush, *counters = send([WAIT, 0, *seen, last + poll if last else NEVER])
        now, new_plan, seen = time.monotonic_ns(), plan != seen[0], [plan, flush]
        if last and not counters:
            return accepted
        if new_plan and counters:
            send([STARTED, 0, *seen, now, 0, *counters])
        elif last and os.path.exists("/tmp/lie"):
            for lie in lies(seen, last, now):
                try:
                    send(lie)
                    accepted += 1
                except OSError:
                    pass
        elif last:
            send([COUNTS, 0, *seen, last, now, 0, GRBM_COUNT | ONE_INSTANCE, now - last])
        last = now if counters else None


sys.exit(1 if main() else 0)
