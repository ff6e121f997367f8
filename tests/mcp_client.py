"""Drives every tool of `gpmu mcp` with the official client. The arguments are those below."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

GPMU, FOLDER, RECORDING, RADV, CAPTURE = sys.argv[1:]
SAMPLE = f"{FOLDER}/sample"
used = set()


@contextlib.asynccontextmanager
async def server(*flags):
    async with stdio_client(StdioServerParameters(command=GPMU, args=["mcp", *flags])) as streams, ClientSession(*streams) as session:
        await session.initialize()
        yield session


async def call(session, tool, **arguments):
    """The answer, or the text of the error."""
    used.add(tool)
    result = (await session.call_tool(tool, arguments)).model_dump(by_alias=True)
    assert len(result["content"][0]["text"]) < 40_000
    return result["content"][0]["text"] if result["isError"] else result["structuredContent"]


def command_line(*words):
    return json.loads(subprocess.check_output([GPMU, "--format", "json", *words]))


async def main():
    start = {"path": f"{FOLDER}/out", "kind": "vulkan-frames", "command": [RADV, CAPTURE, "100000"]}
    async with server() as session:
        opened = await call(session, "open", path=SAMPLE)
        assert opened["simulated"] and opened["rows"][0]["run"] == 1
        assert (await call(session, "summary", path=SAMPLE))["findings"][0]["kind"] == "memory-wait"
        assert (await call(session, "hotspots", path=SAMPLE, limit=1))["rows"][0]["stall"] == command_line("trace", "hotspots", SAMPLE)[0]["stall"]
        assert "from_a" in max((await call(session, "source", path=SAMPLE))["rows"], key=lambda row: row.get("stall", 0))["text"]
        addresses, page = [], {"next_offset": 0}
        while "next_offset" in page:
            page = await call(session, "isa", path=SAMPLE, offset=page["next_offset"], limit=20)
            addresses += [row["vaddr"] for row in page["rows"]]
        assert addresses == [row["vaddr"] for row in command_line("trace", "stats", SAMPLE, "--all")]
        assert (await call(session, "counters", path=SAMPLE, definitions="two := 1 + 1"))["rows"][-1]["sum"] == 2
        assert (await call(session, "counters", path=RECORDING))["total"] > 30
        assert (await call(session, "kernels", path=RECORDING))["rows"][0]["total_ns"] == command_line("kernels", RECORDING)[0]["total_ns"]
        assert (await call(session, "diff", path=SAMPLE, baseline=SAMPLE))["rows"][0]["change"] == "same"
        assert "no thread trace" in await call(session, "hotspots", path=RECORDING)
        assert "--allow-run" in await call(session, "profile_start", **start)
        tools = {tool.name for tool in (await session.list_tools()).tools}
    async with server("--allow-run") as session:
        pid = (await call(session, "profile_start", **start))["pid"]
        assert "next frame" in (await call(session, "profile_trigger"))["status"]
        while not any(name.endswith(".rgp") for name in os.listdir(start["path"])):
            await asyncio.sleep(0.02)
        assert (await call(session, "profile_stop"))["captures"] == 1 and not os.path.exists(f"/proc/{pid}")
        # Instructions were traced on two of the four engines, which have 16 of the 32 waves.
        assert (await call(session, "summary", path=start["path"]))["trace"]["traced_waves"] == 16
    assert used == tools
    print(len(tools), "tools")


asyncio.run(asyncio.wait_for(main(), 120))
