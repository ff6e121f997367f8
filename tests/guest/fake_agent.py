"""An agent that sends invalid messages, written from docs/protocol.md.

It serves one gfx1201 whose grbm_count runs at 1 GHz. While /tmp/send-invalid exists, it sends only
messages that the module must refuse. It exits with 1 if the module accepted any of them.
"""

import array
import fcntl
import os
import sys
import time

AGENT_FILE = "/proc/driver/amdgpu_pmu/agent"
SWITCH_FILE = "/tmp/send-invalid"
EXCHANGE_IOCTL = 0x402047E0  # _IOW('G', 0xE0, u64[4])
REPLY_WORDS = 64
PROTOCOL_VERSION = 1

# The kinds of messages.
HELLO = 1
ATTACH = 2
READY = 3
WAIT = 5
STARTED = 6
COUNTS = 7

GPU = 0
STABLE_POWER = 0
NO_DEADLINE = (1 << 64) - 1

# A counter's word has the select in its low bits, and these fields above.
BLOCK_SHIFT = 32
INSTANCES_SHIFT = 48
GRBM_COUNT = 1 << BLOCK_SHIFT


def send(agent, words):
    """Sends one message, and returns the words of the reply."""
    message = array.array("Q", words)
    reply = array.array("Q", [0] * REPLY_WORDS)
    argument = array.array("Q", [*message.buffer_info(), *reply.buffer_info()])
    length = fcntl.ioctl(agent, EXCHANGE_IOCTL, argument, True)
    return list(reply[:length])


def attach_message(xccs=1):
    """Returns an Attach for a simulated gfx1201 at 0000:01:00.0, with 4 engines of 16 CUs."""
    pci_address = [0, 0x100]
    partition = 0
    is_simulated = 1
    gfx_target_version = 120001
    l2_channels = 32
    cu_masks = [0xFF] * 8 + [0] * 8
    identity = [*pci_address, partition, is_simulated, gfx_target_version]
    return [ATTACH, GPU, *identity, xccs, l2_channels, *cu_masks]


def counts_message(generation, start, end, counts, gpu=GPU):
    """Returns a Counts. `generation` is the plan number and the flush number that it answers."""
    return [COUNTS, gpu, *generation, start, end, STABLE_POWER, *counts]


def with_counts(counter, values):
    return [counter | len(values) << INSTANCES_SHIFT, *values]


def invalid_messages(generation, start, end):
    """Yields messages about the poll from `start` to `end`, each of which has one fault."""
    plan, flush = generation
    true_count = with_counts(GRBM_COUNT, [end - start])

    # A count that no GPU could reach.
    yield counts_message(generation, start, end, with_counts(GRBM_COUNT, [1 << 62]))
    # The wrong number of instances, and fewer counts than are announced.
    yield counts_message(generation, start, end, with_counts(GRBM_COUNT, [1, 1]))
    yield counts_message(generation, start, end, [GRBM_COUNT | 9 << INSTANCES_SHIFT, 1])
    # A counter that is not running, and a block that does not exist.
    yield counts_message(generation, start, end, with_counts(GRBM_COUNT | 2, [1]))
    yield counts_message(generation, start, end, with_counts(99 << BLOCK_SHIFT, [1]))
    # Times that overlap an earlier poll, lie in the future, and run backwards.
    yield counts_message(generation, 0, end, true_count)
    yield counts_message(generation, start, end + 10**12, true_count)
    yield counts_message(generation, end, start, true_count)
    # A plan that was never asked for, and a GPU that does not exist.
    yield counts_message([plan + 5, flush], start, end, true_count)
    yield counts_message(generation, start, end, true_count, gpu=77)
    # More counters than GRBM has slots.
    three_counters = [GRBM_COUNT, GRBM_COUNT | 1, GRBM_COUNT | 2]
    yield [STARTED, GPU, *generation, end, STABLE_POWER, *three_counters]
    # A GPU that could not exist.
    yield attach_message(xccs=200)
    # An unknown kind, an empty message, and one that is too long.
    yield [12345, GPU]
    yield []
    yield [COUNTS] * 100000


def count_accepted(agent, messages):
    accepted = 0
    for message in messages:
        try:
            send(agent, message)
        except OSError:
            continue
        accepted += 1
    return accepted


def serve(agent):
    """Serves until the last event is closed. Returns how many invalid messages were accepted."""
    (poll_ns,) = send(agent, [HELLO, GPU, PROTOCOL_VERSION])
    send(agent, attach_message())
    send(agent, [READY, GPU])

    generation = [0, 0]
    last_poll = None
    accepted = 0
    while True:
        deadline = last_poll + poll_ns if last_poll else NO_DEADLINE
        plan, flush, *counters = send(agent, [WAIT, GPU, *generation, deadline])
        now = time.monotonic_ns()
        is_new_plan = plan != generation[0]
        generation = [plan, flush]

        if last_poll and not counters:
            return accepted
        if is_new_plan and counters:
            send(agent, [STARTED, GPU, *generation, now, STABLE_POWER, *counters])
        elif last_poll and os.path.exists(SWITCH_FILE):
            accepted += count_accepted(agent, invalid_messages(generation, last_poll, now))
        elif last_poll:
            count = with_counts(GRBM_COUNT, [now - last_poll])
            send(agent, counts_message(generation, last_poll, now, count))
        last_poll = now if counters else None


sys.exit(1 if serve(os.open(AGENT_FILE, os.O_RDONLY)) else 0)
