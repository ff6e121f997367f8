#!/bin/bash
# The real perf stat on a simulated gfx1201: selectors, refusals and ways of running it.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

load gfx1201

test_selectors_give_the_documented_counts() {
    mapfile -t arguments < <(events sq_waves sq_waves,{aggregate,se=1,config1=0x0100,'se=2,sa=1',config1=0x00010200} \
        sq_waves,{'se=1,by_se','se=1,aggregate','se=0,by_se','se=1,sa=0,by_sa',by_wgp,se=0,'se=0,sa=0,wgp=2'} \
        config=30 block=5,select=4)
    equal "$(counts -a "${arguments[@]}" "${UNEVEN[@]}")" \
        "32000 32000 800 800 1200 1200 6400 6400 3200 3200 400 32000 400 32000 32000"
}

test_gpmu_can_see_a_zero_and_warns_of_the_difference() {
    equal "$(json '.[0].value' stat -e amdgpu_pmu/sq_waves,se=0/ -- "${UNEVEN[@]}" 2>/tmp/warning)" 400
    contains "$(cat /tmp/warning)" "the whole GPU in perf"
}

test_the_common_events_equal_the_simulators_truth() {
    local names=(sq_waves sq_insts_valu sq_insts_salu sq_busy_cycles ta_busy ta_total_wavefronts gl2c_hit gl2c_miss
        gl2c_req grbm_busy grbm_gui_active) truth clock
    mapfile -t arguments < <(events "${names[@]}" grbm_count)
    truth=$(gpmu sim truth --format json | jq -r 'INDEX(.name) as $all | $ARGS.positional | map($all[.].value) | join(" ")' --args "${names[@]}")
    read -r -a counted <<<"$(counts -a "${arguments[@]}" gpmu sim run)"
    clock=${counted[11]}
    equal "${counted[*]:0:11}" "$truth"
    holds "${counted[6]} + ${counted[7]} == ${counted[8]} && ${counted[7]} > 0 && $clock > ${counted[9]}"
}

test_l2_slices_and_channels_add_up() {
    mapfile -t arguments < <(events gl2c_req gl2c_req,{'se=0,sa=1',inst=31,'se=3,by_se'})
    read -r whole slice channel engine <<<"$(counts -a "${arguments[@]}" gpmu sim run)"
    holds "$whole > 0 && $slice * 8 == $whole && $channel * 32 == $whole && $engine * 4 == $whole"
}

test_without_dash_a_and_without_the_pmus_name() {
    equal "$(counts -e amdgpu_pmu/sq_waves,se=1/ -e sq_waves "${UNEVEN[@]}")" "800 32000"
}

test_beside_cpu_clock() {
    read -r clock waves <<<"$(counts -a -e cpu-clock -e amdgpu_pmu/sq_waves/ "${UNEVEN[@]}")"
    holds "$clock > 0 && $waves == 32000"
}

test_intervals_add_up() {
    perf stat -a -I 100 --no-scale -x ';' -o /tmp/intervals.csv -e amdgpu_pmu/sq_waves/ "${UNEVEN[@]}" --ms 500
    read -r busy total <<<"$(awk -F ';' 'NF > 2 { busy += $2 + 0 > 0; total += $2 } END { print busy, total }' /tmp/intervals.csv)"
    holds "$busy >= 4 && $total == 32000"
}

test_two_cpus_do_not_count_double() {
    equal "$(counts -C 0,1 -e amdgpu_pmu/sq_waves/ "${UNEVEN[@]}")" 32000
    equal "$(counts -C 1 -e amdgpu_pmu/sq_waves/ "${UNEVEN[@]}")" "<not counted>"
}

test_eight_processes_at_once() {
    # shellcheck disable=SC2054 # the commas are part of the events
    local number terms=(sq_waves sq_waves,{se=1,'se=1,by_se',by_se,'se=3,by_se',by_wgp,'se=2,sa=1',aggregate})
    local expected=(32000 800 6400 3200 12800 400 1200 32000)
    for number in {0..7}; do hold "p$number" -e "amdgpu_pmu/${terms[number]}/"; done
    for number in {0..7}; do held "p$number"; done
    "${UNEVEN[@]}"
    for number in {0..7}; do
        release "p$number"
        equal "$(field 1 "p$number")" "${expected[number]}"
    done
}

test_bad_dimensions_are_refused_with_the_reason() {
    local terms reason
    while IFS='|' read -r terms reason; do
        refused "out of range" perf stat -a -e "amdgpu_pmu/$terms/" true
        logged "$reason"
        refused "$reason" gpmu stat -e "amdgpu_pmu/$terms/" -- true
    done <<'EOF'
sq_waves,se=5|dimension out of range: se=5 (max: 3)
grbm_count,se=1|counter 'grbm_count' does not support requested dimensions
sq_waves,config1=0x800000000000|reserved bits are set
sq_waves,by_se,aggregate|give only one of aggregate and the by_ flags
config=400|does not exist on gfx12.0
EOF
}

test_an_unprivileged_user_is_refused_and_wakes_no_gpu() {
    local nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups) paranoid jobs
    sleep 0.2
    jobs=$(json '.[0].jobs' sim status)
    for paranoid in 3 2 1; do
        echo $paranoid >/proc/sys/kernel/perf_event_paranoid
        refused "perf_event_paranoid" "${nobody[@]}" perf stat -a -e amdgpu_pmu/sq_waves/ true
        refused "needs root or CAP_PERFMON" "${nobody[@]}" gpmu stat -- true
    done
    refused "only root" "${nobody[@]}" gpmu agent
    equal "$(json '.[0].jobs' sim status)" "$jobs"
    contains "$("${nobody[@]}" --inh-caps +perfmon --ambient-caps +perfmon gpmu stat -e grbm_count -- true)" measured
}

test_per_task_events_are_refused() {
    refused "" perf stat -p $$ -e amdgpu_pmu/sq_waves/ true
    logged "GPU counters belong to no task"
}

test_gpmu_counts_a_short_job_exactly() {
    for _ in {1..5}; do
        equal "$(json '.[0] | "\(.value) \(.status)"' stat -e sq_waves -- gpmu sim run --waves 1234 --ms 5 --no-linger)" "1234 measured"
    done
}

test_counts_stay_right_across_many_wraps() {
    local work=(--waves 3000000000000 --ms 4000) row
    row=$(json '.[0] | "\(.count) \(.status)"' stat -e sq_waves -- gpmu sim run "${work[@]}")
    equal "$row" "3000000000000 measured"
    note "each counter wrapped $((3000000000000 / 32 >> 32)) times"
}

test_saturation_is_reported_and_then_avoided() {
    load gfx1201+saturate
    gpmu stat --format json -e sq_insts_valu -- gpmu sim run --kind compute --ms 4000 --no-linger >/tmp/saturated.json
    contains "$(jq -r '.[0] | "\(.status) \(.reason)"' /tmp/saturated.json)" "scaled"
    contains "$(jq -r '.[0].reason' /tmp/saturated.json)" "saturated"
    equal "$(dmesg | grep -c 'a 32-bit counter saturated')" 1
    local truth value
    truth=$(json '.[] | select(.name == "sq_insts_valu").value' sim truth --kind compute --ms 4000)
    value=$(jq '.[0].value' /tmp/saturated.json)
    holds "$value > 0.99 * $truth && $value < 1.01 * $truth"
}

run_tests
