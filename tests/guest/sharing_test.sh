#!/bin/bash
# Sharing: multiplexing, groups, and several users at once.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

load gfx1201

# multiplex COUNT PATTERN [PERF_ARGUMENT...]: counts the first COUNT events whose names match PATTERN.
# Every scaled count must be within 5% of the simulator's truth.
multiplex() {
    local work=(--waves 100000000 --ms 7200) worst
    gpmu sim truth --format csv "${work[@]}" | awk -F , -v pattern="$2" '$1 ~ pattern && $2 > 0' | head -n "$1" >/tmp/truth.csv
    mapfile -t names < <(cut -d , -f 1 /tmp/truth.csv)
    equal "${#names[@]}" "$1"
    mapfile -t arguments < <(events "${names[@]}")
    perf stat -a -x , -o /tmp/scaled.csv "${arguments[@]}" "${@:3}" gpmu sim run "${work[@]}" --no-linger
    # In the joined rows, column 2 is the truth, 4 is perf's count, and 8 is the percentage of the
    # time that it ran. An event that ran for over 60% was hardly multiplexed, which also fails.
    worst=$(grep , /tmp/scaled.csv | head -n "$1" | paste -d , /tmp/truth.csv - |
        awk -F , '{
                error = ($4 - $2) / $2
                error = error < 0 ? -error : error
                if (error > worst) worst = error
                if ($8 > 60) worst = 9
            }
            END { print 100 * worst }')
    holds "$worst < 5"
    note "the worst of $1 is off by $worst%"
}

test_three_times_as_many_events_as_slots() { multiplex 24 '^sq'; }

test_a_pinned_event_loses_only_the_restart_gaps() {
    multiplex 21 '^sq_[^w]|^sqc|^sq_wa(it|ve[^s])' -e amdgpu_pmu/sq_waves/D
    IFS=, read -r count _ _ _ percent _ < <(tail -n 1 /tmp/scaled.csv)
    holds "$percent >= 99 && $count > 0.99e8 && $count < 1.01e8"
    # perf rounds that down to a whole number, so ask gpmu for the figure.
    local others
    others=$(printf 'sq_insts_%s,' valu salu smem lds flat tex_{load,store} wave32{,_lds,_valu})
    read -r lost enabled <<<"$(json '.[0] | "\(.lost_ns) \(.enabled_ns)"' stat -e sq_waves:D -e "$others" -- gpmu sim run --ms 2000)"
    holds "$lost > 0 && $lost < $enabled / 200"
    note "the pinned event lost $((lost / 1000)) us of $((enabled / 1000000)) ms"
}

test_a_group_that_cannot_fit_is_refused() {
    local group='{amdgpu_pmu/ta_busy/,amdgpu_pmu/ta_total_wavefronts/,amdgpu_pmu/ta_buffer_load_wavefronts/}'
    contains "$(perf stat -a -e "$group" true 2>&1 || true)" "not supported"
    logged "the group needs more than the 2 slots of block TA"
    refused "needs more than the 2 slots" gpmu stat -e "$group" -- true
}

test_events_that_differ_only_in_dimensions_share_a_slot() {
    equal "$(json 'map(.status) | "\(length) \(unique)"' stat --by cu -e '{ta_busy,ta_total_wavefronts}' -- "${UNEVEN[@]}")" '128 ["measured"]'
}

test_a_group_is_counted_together_while_others_are_multiplexed() {
    local others=(gl2c_ea_{rdreq,wrreq,rdreq_128b,wrreq_64b})
    mapfile -t arguments < <(events "${others[@]}")
    read -r hit miss requests _ <<<"$(counts -a --no-scale -e '{amdgpu_pmu/gl2c_hit/,amdgpu_pmu/gl2c_miss/,amdgpu_pmu/gl2c_req/}' \
        "${arguments[@]}" gpmu sim run --ms 1500)"
    # Each instance of each poll can round differently.
    holds "$requests > 1e9 && ($hit + $miss - $requests) ^ 2 < 1000 ^ 2"
}

test_opening_and_closing_others_never_resets_an_event() {
    hold long --no-scale -e amdgpu_pmu/sq_waves/
    held long
    for event in sq_insts_valu ta_busy gl2c_hit sq_waves; do
        holds "$(counts -a -e "amdgpu_pmu/$event/" "${UNEVEN[@]}") > 0"
    done
    release long
    equal "$(field 1 long)" 128000
    holds "$(field 5 long) >= 99"
}

test_a_monitor_and_several_perf_stats_work_at_once() {
    local number terms=(sq_insts_valu ta_total_wavefronts gl2c_req) monitor
    gpmu stat -I 200 --format csv -o /tmp/monitor.csv -e sq_waves &
    monitor=$!
    eventually test -s /tmp/monitor.csv
    for number in 0 1 2; do hold "p$number" --no-scale -e "amdgpu_pmu/${terms[number]}/"; done
    for number in 0 1 2; do held "p$number"; done
    gpmu sim run --ms 300
    for number in 0 1 2; do
        release "p$number"
        equal "$(field 1 "p$number")" "$(json ".[] | select(.name == \"${terms[number]}\").value" sim truth --ms 300)"
    done
    kill -TERM $monitor
    wait $monitor
    equal "$(awk -F , '
        NR == 1 { for (n = 1; n <= NF; n++) if ($n == "count") column = n }
        { total += $column }
        END { print total }' /tmp/monitor.csv)" 32000
}

test_direct_and_the_module_give_the_same_counts() {
    local count=(stat --by se -e "sq_waves,sq_insts_valu,ta_busy,gl2c_hit" -- "${UNEVEN[@]}")
    local filter='map([.name, .se, .value, .status]) | tojson'
    local through_module
    through_module=$(json "$filter" "${count[@]}")
    contains "$through_module" '["sq_waves",3,12800,"measured"]'
    eventually flock -n /run/gpmu/renderD255.lock true
    equal "$(json "$filter" --direct "${count[@]}")" "$through_module"
}

test_the_agent_and_direct_exclude_each_other_and_name_the_holder() {
    hold module -e amdgpu_pmu/sq_waves/
    held module
    refused "in use by pid $(agent_pid) (/usr/bin/gpmu agent)" gpmu --direct stat -- true
    release module
    eventually flock -n /run/gpmu/renderD255.lock true
    refused "" gpmu --direct stat -- perf stat -a -e amdgpu_pmu/sq_waves/ true
    logged "(gpmu --direct stat"
}

run_tests
