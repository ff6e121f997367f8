#!/bin/bash
# The life cycle of the agent's KFD queues, and of the helper processes that hold them.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

helper_pids() { pgrep -x gpmu-queue; }
has_no_helper() { ! helper_pids; }

test_after_a_reset_counting_resumes_on_every_gpu() {
    load 2xgfx942
    local script="gpmu sim fault reset; sleep 1; gpmu sim run; gpmu sim run --gpu 1"
    equal "$(counts -a --no-scale -e amdgpu_pmu/sq_waves/ -e amdgpu_pmu_1/sq_waves/ sh -c "$script")" "32000 32000"
    logged "amdgpu_pmu: it was reset, which unmapped its doorbell"
    logged "amdgpu_pmu_1: another GPU was reset"
}

test_a_reset_between_two_sessions_costs_nothing() {
    load gfx942
    gpmu stat -e sq_waves -- true
    eventually has_no_helper
    gpmu sim fault reset
    equal "$(json '.[0] | "\(.value) \(.status)"' stat -e sq_waves -- gpmu sim run)" "32000 measured"
}

test_a_helper_that_is_killed_is_replaced() {
    load gfx942
    local script="pkill -KILL -x gpmu-queue; sleep 1; gpmu sim run"
    equal "$(json '.[0] | "\(.count) \(.status)"' stat -e sq_waves -- sh -c "$script")" "32000 scaled"
    logged "its helper process ended with signal: 9"
}

test_helpers_end_with_their_agent() {
    load gfx942
    hold open -e amdgpu_pmu/sq_waves/
    held open
    helper_pids
    kill -KILL "$(agent_pid)"
    eventually has_no_helper
    release open
}

test_a_gpu_can_be_partitioned_anew_between_sessions() {
    load gfx942
    hold open -e amdgpu_pmu/sq_waves/
    held open
    refused "KFD has a client" gpmu sim fault repartition
    release open
    eventually gpmu sim fault repartition
    # The first event after the change finds it, and is refused.
    refused "" perf stat -a -e amdgpu_pmu/sq_waves/ true
    logged "partitioned anew"
    eventually test -e $PMUS/amdgpu_pmu_7
    equal "$(counts -a -e amdgpu_pmu/sq_waves/ gpmu sim run)" 32000
    equal "$(counts -a -e amdgpu_pmu_7/sq_waves/ gpmu sim run --gpu 7)" 32000
}

run_tests
