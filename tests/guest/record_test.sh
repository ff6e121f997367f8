#!/bin/bash
# Sampling with perf record.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

load gfx1201
# perf record reads every kernel symbol three times, which takes an emulated CPU many seconds.
head -n 100 /proc/kallsyms >/tmp/kallsyms
mount --bind /tmp/kallsyms /proc/kallsyms
trap 'umount /proc/kallsyms' EXIT

record() { perf record -q -B -N --synth=no --no-bpf-event -o /tmp/perf.data -a "$@"; }

# Prints the number of samples of an event, and the sum of their periods.
periods() {
    perf script -i /tmp/perf.data -F event,period |
        awk -v event="$1" 'index($0, event) { count++; sum += $1 } END { print count, sum }'
}

test_the_periods_add_up_to_the_count() {
    local started=${EPOCHREALTIME/./} polls
    record -e amdgpu_pmu/sq_waves,se=1/ -e amdgpu_pmu/sq_waves,se=3,by_se/ "${UNEVEN[@]}" --ms 500
    polls=$(((${EPOCHREALTIME/./} - started) * 1000 / POLL_NS))
    read -r samples sum <<<"$(periods se=1)"
    # Samples come only with new counts, so at most one for each poll of the 500 ms.
    holds "$sum == 800 && $samples > 10 && $samples <= 53 && $samples < $polls"
    equal "$(periods by_se | cut -d ' ' -f 2)" 12800
    contains "$(perf report -i /tmp/perf.data --stdio 2>&1)" "Event count (approx.): 800"
    contains "$(perf report -i /tmp/perf.data --header-only 2>&1)" "simulated=1"
    note "$samples samples in 500 ms"
}

test_a_low_frequency_and_a_period_are_honoured() {
    record -F 5 -e amdgpu_pmu/sq_waves/ "${UNEVEN[@]}" --ms 1000
    read -r samples sum <<<"$(periods sq_waves)"
    holds "$sum == 32000 && $samples >= 3 && $samples <= 8"
    record -c 8000 -P -e amdgpu_pmu/sq_waves/ "${UNEVEN[@]}" --ms 500
    read -r samples sum <<<"$(periods sq_waves)"
    holds "$sum == 32000 && $samples >= 3 && $samples <= 4"
}

test_ioc_period_changes_the_period_of_an_open_event() {
    read -r before after sum <<<"$(python3 /src/tests/guest/change_period.py)"
    holds "$before == 1 && $after > 10 && $sum == 64000"
}

test_a_period_that_would_not_be_recorded_is_refused() {
    refused "" record -c 100 -e amdgpu_pmu/sq_waves/ true
    logged "add -P to -c"
}

test_leader_sampling_from_cpu_clock() {
    record -F 100 -e '{cpu-clock,amdgpu_pmu/sq_waves/}:S' sh -c "${UNEVEN[*]} --ms 300; sleep 0.1"
    equal "$(periods sq_waves | cut -d ' ' -f 2)" 32000
}

test_samples_can_be_stamped_with_the_boot_clock() {
    local before after first
    before=$(cut -d ' ' -f 1 /proc/uptime)
    record -k CLOCK_BOOTTIME -e amdgpu_pmu/sq_waves/ "${UNEVEN[@]}"
    after=$(cut -d ' ' -f 1 /proc/uptime)
    first=$(perf script -i /tmp/perf.data -F time | awk 'NR == 1 { print $1 + 0 }')
    holds "$before < $first && $first < $after"
}

run_tests
