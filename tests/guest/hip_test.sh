#!/bin/bash
# Debian's HIP and ROCr, unmodified, on the simulated GPU.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

# count_waves_by_engine XCCS ENGINES WAVES: runs the example with 1001 workgroups, which are that many
# waves. The whole count must be exact, and the engines' parts must add up to it.
count_waves_by_engine() {
    local xcc engine terms=(sq_waves) arguments total parts
    for ((xcc = 0; xcc < $1; xcc++)); do
        for ((engine = 0; engine < $2; engine++)); do
            terms+=("sq_waves,xcc=$xcc,se=$engine,by_se")
        done
    done
    mapfile -t arguments < <(events "${terms[@]}")
    read -r total parts <<<"$(counts -a "${arguments[@]}" gpmu sim exec -- hip-example 1001 2>/tmp/stderr)"
    equal "$total" "$3"
    equal "$((${parts// /+}))" "$3"
    contains "$(cat /tmp/stderr)" "1001 workgroups, $3 waves"
    contains "$(cat /tmp/stderr)" "executes no kernel"
}

test_perf_counts_a_hip_programs_waves_on_an_instinct() {
    load gfx942
    count_waves_by_engine 8 4 4004
}

test_perf_counts_a_hip_programs_waves_on_a_radeon() {
    load gfx1100
    count_waves_by_engine 1 6 8008
}

run_tests
