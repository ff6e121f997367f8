#!/bin/bash
# What `make bench` runs in the guest.
set -e
modprobe amdgpu_pmu
/build/target/release/read-cost
