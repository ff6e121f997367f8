#!/bin/bash
# Faults of the agent and the GPU. The simulated clock counter has a fixed rate, so its count tells
# how much time was truly covered.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

CLOCK_GHZ=2.46

# count_during SCRIPT LEAST_LOST_MS CAUSE: runs SCRIPT while perf and gpmu count the clock. Each
# must report as lost the time that its count does not cover, to within two polls, and no interval
# may fall or jump.
count_during() {
    perf stat -a -I 100 --no-scale -x ';' -o /tmp/perf.csv -e amdgpu_pmu/grbm_count/ \
        perf stat -a --no-scale -x ';' -o /tmp/total.csv -e amdgpu_pmu/grbm_count/ \
        gpmu stat --format json -o /tmp/gpmu.json -e grbm_count -- bash -c "sleep 0.3; $1"
    local count enabled lost reason error
    read -r count enabled lost reason <<<"$(jq -r '.[0] | "\(.count) \(.enabled_ns) \(.lost_ns) \(.reason)"' /tmp/gpmu.json)"
    error=$(awk "BEGIN { printf \"%d\", $lost - ($enabled - $count / $CLOCK_GHZ) }")
    holds "${error#-} <= 2 * $POLL_NS && $lost >= $2 * 1e6"
    contains "$reason" "$3"
    [[ $3 == *impossible* || $(dmesg) != *"bad message"* ]] || fail "the module rejected a message"
    # The first column of perf's output is the count, and the fourth is the running time.
    local perf_error
    perf_error=$(awk -F ';' -v rate="$CLOCK_GHZ" 'NF > 2 { printf "%d", $1 / rate - $4 }' /tmp/total.csv)
    holds "${perf_error#-} <= 2 * $POLL_NS"
    # An interval may hold no more than its own time and the lag before it, which is at most 60 ms.
    # Its columns are the time, the count and, in the fifth, the running time.
    awk -F ';' -v rate="$CLOCK_GHZ" 'NF > 2 {
            most = ($1 - time) * 1e9 + 6e7; time = $1
            if ($2 / rate < 0 || $2 / rate > most || $5 > most) exit 1
        }' /tmp/perf.csv || fail "an interval jumped: $(cat /tmp/perf.csv)"
    note "gpmu lost $((lost / 1000000)) ms, off by $((error / 1000)) us; perf is off by $((perf_error / 1000)) us"
}

# The last three intervals of count_during must have counts.
resumed() {
    holds "$(grep ';' /tmp/perf.csv | tail -n 3 | awk -F ';' '{ sum += $2 } END { print sum + 0 }') > 1e8"
}

# The last whole interval of count_during must have no count.
stayed_down() {
    contains "$(grep ';' /tmp/perf.csv | tail -n 2 | head -n 1)" "<not counted>"
}

test_the_agent_is_killed() {
    load gfx1201
    count_during "kill -KILL $(agent_pid); sleep 0.6" 600 "the agent is not running"
    stayed_down
    logged "the agent has gone"
}

test_the_agent_is_restarted() {
    load gfx1201
    count_during "kill -KILL $(agent_pid); sleep 0.4; setsid -f /usr/libexec/amdgpu_pmu/start-agent; sleep 1" \
        400 "the agent is not running"
    resumed
}

# gpmu reads nothing meanwhile, so the late poll covers the stall for it. perf -I has been told
# that the time is lost, and must not see it come back as a jump.
test_the_agent_stalls() {
    load gfx1201
    count_during "kill -STOP $(agent_pid); sleep 0.6; kill -CONT $(agent_pid); sleep 0.5" 0 ""
    contains "$(cat /tmp/perf.csv)" "<not counted>"
    resumed
}

test_a_stall_too_long_for_a_32_bit_counter_is_lost_not_wrong() {
    load gfx1201
    local stall
    stall="gpmu sim run --ms 2000 --no-linger & sleep 0.5; kill -STOP $(agent_pid); sleep 0.6; kill -CONT $(agent_pid); wait"
    contains "$(json '.[0] | "\(.status) \(.lost_ns > 6e8) \(.reason)"' stat -e sq_insts_valu -- bash -c "$stall")" \
        "scaled true a poll came so late"
}

test_opening_waits_for_a_stalled_agent_only_so_long() {
    load gfx1201
    kill -STOP "$(agent_pid)"
    local output
    output=$(gpmu stat -- true 2>&1) || true
    kill -CONT "$(agent_pid)"
    contains "$output" "the agent did not answer in time"
}

test_a_job_times_out_and_then_finishes() {
    SETTINGS='timeout_ms = 200' load gfx1201
    count_during "gpmu sim fault stall --ms 700; sleep 1.3" 650 "did not finish a poll in time"
    resumed
}

test_our_own_job_hangs_and_nothing_more_is_submitted() {
    load gfx1201
    count_during "gpmu sim fault hang; sleep 0.6" 550 "may have hung the GPU"
    stayed_down
    local jobs
    jobs=$(json '.[0].jobs' sim status)
    refused "restart the agent" gpmu stat -- true
    equal "$(json '.[0] | "\(.jobs) \(.contexts) \(.stable_power)"' sim status)" "$jobs 0 false"
}

test_the_gpu_is_reset() {
    load gfx1201
    count_during "gpmu sim fault reset; sleep 0.8" 100 "the GPU was reset"
    resumed
}

test_a_kfd_queue_stalls_and_then_is_reset() {
    SETTINGS='timeout_ms = 100' load gfx942
    # The counter is the sum over eight XCCs at 2.1 GHz.
    CLOCK_GHZ=16.8
    count_during "gpmu sim fault stall --ms 500; sleep 1.2" 450 "did not finish a poll in time"
    resumed
    count_during "gpmu sim fault reset; sleep 1" 100 "the GPU was reset"
    resumed
}

test_the_gpu_suspends() {
    load gfx1201
    count_during "gpmu sim fault suspend; sleep 1.2" 500 "cleared or reprogrammed"
    resumed
}

test_the_gpu_disappears_and_comes_back() {
    load gfx1201
    count_during "gpmu sim fault unplug --ms 500; sleep 1.6" 500 "the GPU is gone"
    resumed
}

test_another_profiler_reprograms_the_counters() {
    load gfx1201
    count_during "gpmu sim fault reprogram; sleep 1.2" 500 "another profiler"
    resumed
    # A cleared 32-bit counter must not pass for one that wrapped.
    equal "$(json '.[0].count' stat -e sq_waves -- sh -c "${UNEVEN[*]}; gpmu sim fault reprogram; sleep 0.1")" 32000
}

test_the_power_state_is_refused() {
    load gfx1201
    gpmu sim fault refuse-power --ms 60000
    refused "" perf stat -a -e amdgpu_pmu/sq_waves/ true
    logged "perf event refused on amdgpu_pmu: the stable power state was refused"
    refused "the stable power state was refused" gpmu stat -- true
    load gfx1201
    count_during "gpmu sim fault refuse-power --ms 800; gpmu sim fault reset; sleep 2.4" 600 "power state was refused"
    resumed
}

test_a_power_state_that_is_taken_away_is_lost_time_and_is_taken_again() {
    load gfx1201
    count_during "gpmu sim fault refuse-power --ms 100; sleep 1" 100 "power state was refused"
    resumed
    logged "the stable power state was taken away"
}

test_hidden_waves_are_not_counted() {
    load gfx942
    gpmu sim fault hide-waves
    local waves busy
    read -r _ waves busy <<<"$(counts -a -e amdgpu_pmu/sq_waves/ -e amdgpu_pmu/grbm_gui_active/ gpmu sim run)"
    equal "$waves" "counted>"
    holds "$busy > 0"
    logged "shader counters stayed at 0 while waves ran"
    equal "$(json '.[0].status' stat -e sq_waves -- gpmu sim run)" suspect
}

test_a_worker_that_dies_ends_the_agent_with_a_failure() {
    load gfx1201,gfx942 start_agent=0
    # strace counts the calls of each thread, and only a worker makes so many.
    strace -f -o /dev/null -e trace=ioctl -e inject=ioctl:error=ENOMEM:when=40+ gpmu agent 2>/tmp/agent.log &
    local agent=$! status=0
    eventually test -e $PMUS/amdgpu_pmu_1
    perf stat -a -e amdgpu_pmu/sq_waves/ sleep 1
    wait $agent || status=$?
    equal $status 1
    contains "$(cat /tmp/agent.log)" "the worker of amdgpu_pmu has died"
}

test_without_the_stable_power_state_a_zero_is_never_silent() {
    SETTINGS='stable_power = false' load gfx1201
    equal "$(counts -a -e amdgpu_pmu/sq_waves/ -e amdgpu_pmu/sq_insts_valu/ gpmu sim run --waves 4096)" "4096 <not counted>"
    logged "counting without the stable power state"
    equal "$(json 'map("\(.value) \(.status)") | join(", ")' stat -e sq_waves,sq_insts_valu,gl2c_hit -- gpmu sim run --waves 4096)" \
        "4096 measured, 0 suspect, 0 suspect"
    # Most polls of this kernel see waves that run, and none that are launched.
    local few=(gpmu sim run --waves 4 --ms 200)
    equal "$(counts -a -e amdgpu_pmu/sq_waves/ -e amdgpu_pmu/sq_insts_valu/ "${few[@]}")" "4 <not counted>"
    equal "$(json '.[0] | "\(.value) \(.status)"' stat -e sq_waves,sq_insts_valu -- "${few[@]}")" "4 measured"
}

test_the_agent_sends_invalid_messages() {
    load gfx1201 start_agent=0
    python3 /src/tests/guest/fake_agent.py &
    eventually test -e $PMUS/amdgpu_pmu/caps/arch
    CLOCK_GHZ=1
    count_during "touch /tmp/send-invalid; sleep 0.5; rm /tmp/send-invalid; sleep 0.5" \
        450 "an impossible count or message"
    resumed
    wait $!
    logged "the agent sent a bad message: it has a count that no GPU could reach"
}

run_tests
