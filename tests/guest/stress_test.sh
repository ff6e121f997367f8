#!/bin/bash
# Stress tests, for the kernel with lockdep, KASAN and kmemleak.
# A report from any of them fails the run.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

mount -t debugfs none /sys/kernel/debug

test_the_checkers_are_on() {
    contains "$(cat /proc/lockdep_stats)" "debug_locks:                             1"
    grep -q kasan_report /proc/kallsyms
    test -e /sys/kernel/debug/kmemleak
}

test_ten_thousand_rounds_of_open_read_and_close_with_agent_kills() {
    local agent stress kills=0 online=/sys/devices/system/cpu/cpu1/online
    load gfx1201,gfx942 cpu=1 load_wait_ms=60000
    /build/target/release/stress 10000 >/tmp/stress.txt &
    stress=$!
    while kill -0 $stress 2>/dev/null; do
        sleep 4
        if ((kills % 4 == 2)); then
            echo 0 >$online
            echo 1 >$online
        fi
        agent=$(agent_pid)
        kill -KILL "$agent"
        # The agent's files stay open until its last thread has ended.
        eventually test ! -e "/proc/$agent"
        start_agent
        eventually agent_pid
        kills=$((kills + 1))
    done
    wait $stress
    note "$(cat /tmp/stress.txt), $kills kills"
    holds "$kills >= 10"
    eventually gpmu stat -e grbm_count -- true
    equal "$(json '.[0].count' stat -e sq_waves -- "${UNEVEN[@]}")" 32000
}

test_sampling_while_multiplexing() {
    load gfx1201
    mapfile -t arguments < <(events ta_{busy,total_wavefronts,buffer_load_wavefronts,buffer_store_wavefronts})
    perf record -q -B -N --synth=no --no-bpf-event -g -o /tmp/perf.data -a "${arguments[@]}" \
        -e '{cpu-clock/freq=50/,amdgpu_pmu/sq_waves/}:S' gpmu sim run --ms 3000
    contains "$(perf script -i /tmp/perf.data -F event | sort -u)" ta_total_wavefronts
}

test_ioc_period_races_with_sampling_and_multiplexing() {
    load gfx1201
    gpmu sim run --ms 60000 --no-linger &
    note "$(/build/target/release/period-stress 20)"
}

test_a_hundred_loads_and_unloads() {
    local cycle
    unload
    for cycle in {1..100}; do
        modprobe amdgpu_pmu
        test -e $PMUS/amdgpu_pmu
        ((cycle % 2)) || gpmu stat -e sq_waves -- true
        rmmod amdgpu_pmu
    done
}

test_nothing_leaked_and_lockdep_is_still_on() {
    unload
    # kmemleak reports only what is five seconds old, and has not changed between two scans.
    for _ in 1 2 3; do
        sleep 6
        echo scan >/sys/kernel/debug/kmemleak
    done
    equal "$(cat /sys/kernel/debug/kmemleak)" ""
    contains "$(cat /proc/lockdep_stats)" "debug_locks:                             1"
}

run_tests
