#!/bin/bash
# What `make bench` runs outside the guest. Runs in the toolchain root.
bin=/build/target/release
status=0
$bin/agent-cost || status=1
$bin/telemetry-cost $bin/gpmu || status=1
$bin/scope-cost || status=1
$bin/kernels-cost $bin/gpmu "$GPMU_PYTHON" /build || status=1
$bin/trace-cost $bin/gpmu /build || status=1
$bin/import-cost $bin/gpmu /build || status=1
$bin/pytorch-cost $bin/gpmu "$GPMU_PYTHON" /build || status=1
$bin/recording-cost $bin/gpmu /build/released/target/release/gpmu /build || status=1
$bin/ring-cost $bin/gpmu || status=1
$bin/growth $bin/gpmu /build || status=1
GPMU=$bin/gpmu node tests/browser/bench.js || status=1
exit $status
