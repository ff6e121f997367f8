"""Drives every tool of `gpmu mcp` with the official client, in that client's default mode.

The arguments are the binary, a folder that has a synthetic trace in `sample`, a recording, a
stand-in for a Vulkan program, and the .rgp file that the stand-in writes.
"""

import asyncio
import json
import os
import subprocess
import sys

from mcp import Client, StdioServerParameters

GPMU, FOLDER, RECORDING, RADV, CAPTURE = sys.argv[1:]
SAMPLE = f"{FOLDER}/sample"
START = {"path": f"{FOLDER}/out", "kind": "vulkan-frames", "command": [RADV, CAPTURE, "100000"]}
MAX_ANSWER_CHARACTERS = 40_000

called_tools = set()


def connect(*flags):
    return Client(StdioServerParameters(command=GPMU, args=["mcp", *flags]))


async def call(client, tool, **arguments):
    """Returns the answer, or the text of the error."""
    called_tools.add(tool)
    result = (await client.call_tool(tool, arguments)).model_dump(by_alias=True)
    text = result["content"][0]["text"]
    assert len(text) < MAX_ANSWER_CHARACTERS
    return text if result["isError"] else result["structuredContent"]


def command_line(*words):
    return json.loads(subprocess.check_output([GPMU, "--format", "json", *words]))


async def check_thread_trace(client):
    opened = await call(client, "open", path=SAMPLE)
    assert opened["simulated"]
    assert opened["rows"][0]["run"] == 1

    summary = await call(client, "summary", path=SAMPLE)
    assert summary["findings"][0]["kind"] == "memory-wait"

    hotspots = await call(client, "hotspots", path=SAMPLE, limit=1)
    assert hotspots["rows"][0]["stall"] == command_line("trace", "hotspots", SAMPLE)[0]["stall"]

    source = await call(client, "source", path=SAMPLE)
    worst_line = max(source["rows"], key=lambda row: row.get("stall", 0))
    assert "from_a" in worst_line["text"]

    addresses = []
    page = {"next_offset": 0}
    while "next_offset" in page:
        page = await call(client, "isa", path=SAMPLE, offset=page["next_offset"], limit=20)
        addresses += [row["vaddr"] for row in page["rows"]]
    assert addresses == [row["vaddr"] for row in command_line("trace", "stats", SAMPLE, "--all")]

    counters = await call(client, "counters", path=SAMPLE, definitions="two := 1 + 1")
    assert counters["rows"][-1]["sum"] == 2

    diff = await call(client, "diff", path=SAMPLE, baseline=SAMPLE)
    assert diff["rows"][0]["change"] == "same"


async def check_recording(client):
    counters = await call(client, "counters", path=RECORDING)
    assert counters["total"] > 30

    kernels = await call(client, "kernels", path=RECORDING)
    assert kernels["rows"][0]["total_ns"] == command_line("kernels", RECORDING)[0]["total_ns"]

    gpus = await call(client, "breakdown", path=RECORDING)
    assert gpus["rows"][0]["idle_ns"] == command_line("breakdown", RECORDING)[0]["idle_ns"]
    families = await call(client, "breakdown", path=RECORDING, by="family")
    assert "gemm" in [row["name"] for row in families["rows"]]

    assert "no thread trace" in await call(client, "hotspots", path=RECORDING)


async def check_profiling(client):
    started = await call(client, "profile_start", **START)
    triggered = await call(client, "profile_trigger")
    assert "next frame" in triggered["status"]
    while not any(name.endswith(".rgp") for name in os.listdir(START["path"])):
        await asyncio.sleep(0.02)

    stopped = await call(client, "profile_stop")
    assert stopped["captures"] == 1
    assert not os.path.exists(f"/proc/{started['pid']}")

    # Instructions were traced on two of the four engines, which have 16 of the 32 waves.
    summary = await call(client, "summary", path=START["path"])
    assert summary["trace"]["traced_waves"] == 16


async def main():
    async with connect() as client:
        await check_thread_trace(client)
        await check_recording(client)
        assert "--allow-run" in await call(client, "profile_start", **START)
        tools = {tool.name for tool in (await client.list_tools()).tools}
    async with connect("--allow-run") as client:
        await check_profiling(client)
    assert called_tools == tools
    print(len(tools), "tools")


asyncio.run(asyncio.wait_for(main(), 120))
