"""conda-install.py DIRECTORY PACKAGE...: installs programs that Debian lacks from conda-forge."""

import asyncio
import sys

import rattler


async def install(directory: str, packages: list[str]) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, directory, show_progress=False)


asyncio.run(install(sys.argv[1], sys.argv[2:]))
