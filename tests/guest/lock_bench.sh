#!/bin/bash
# What `make bench` runs in a guest whose clock counts instructions, unless KVM works.
set -e
# An emulator that runs both CPUs on one thread would count the other CPU's time as the lock's.
echo 0 >/sys/devices/system/cpu/cpu1/online
ulimit -n 16384
modprobe amdgpu_pmu debug=1
/build/target/release/lock-cost
