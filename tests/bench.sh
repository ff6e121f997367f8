#!/bin/bash
# What `make bench` runs outside the guest. Runs in the toolchain root.
bin=/build/target/release
status=0
$bin/agent-cost || status=1
$bin/telemetry-cost $bin/gpmu || status=1
$bin/exporter-cost $bin/gpmu "$GPMU_PYTHON" tests/kubelet/server.py || status=1
$bin/scope-cost || status=1
tests/hip/traced/build /build/hip/traced $bin || status=1
$bin/tracer-cost $bin/gpmu /build/hip/traced/traced || status=1
tests/vulkan/build /build/vulkan || status=1
LP_NUM_THREADS=0 $bin/layer-cost $bin/gpmu /build/vulkan/compute || status=1
$bin/kernels-cost $bin/gpmu "$GPMU_PYTHON" /build || status=1
$bin/trace-cost $bin/gpmu /build || status=1
$bin/import-cost $bin/gpmu /build || status=1
$bin/pytorch-cost $bin/gpmu "$GPMU_PYTHON" /build || status=1
$bin/recording-cost $bin/gpmu /build/released/target/release/gpmu /build || status=1
$bin/ring-cost $bin/gpmu || status=1
$bin/growth $bin/gpmu /build || status=1
hour=/build/hour.gpmu
rm -f $hour
$bin/record-an-hour $bin/gpmu $hour || status=1
GPMU=$bin/gpmu TMPDIR=/build node tests/browser/bench.js $hour || status=1
rm -f $hour
exit $status
