#!/bin/bash
# The tests that depend on the kernel's version, for the other kernel series.
exec /src/tests/guest/all.sh load perf sharing record many kfd
