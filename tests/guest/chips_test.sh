#!/bin/bash
# Every simulated chip, through the module: the parts add up, and each selector finds its own instance.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

mapfile -t MODELS < <(json '.[].name | select(. != "gfx942-cpx")' sim list)
load "$(IFS=, && echo "${MODELS[*]}")"

l2_event() { if [ -e "$PMUS/$1/events/tcc_req" ]; then echo tcc_req; else echo gl2c_req; fi; }
pmu_name() { if [ "$1" -eq 0 ]; then echo amdgpu_pmu; else echo "amdgpu_pmu_$1"; fi; }

test_the_parts_at_each_level_add_up_to_the_whole() {
    local gpu level names work
    for gpu in "${!MODELS[@]}"; do
        names=sq_waves,ta_total_wavefronts,$(l2_event "$(pmu_name "$gpu")")
        work=(--gpu "$gpu" --waves 100003 --se-weights "1,2,3,4" --ms 10)
        gpmu sim truth --format json "${work[@]}" >/tmp/truth.json
        for level in se sa wgp cu inst; do
            gpmu stat --format json --gpu "$gpu" --by $level -e "$names" -- gpmu sim run "${work[@]}" --no-linger 2>/dev/null
        done >/tmp/parts.json
        # Each of the 3 events must add up at each of the 5 levels.
        # shellcheck disable=SC2016
        equal "$(jq -s --slurpfile truth /tmp/truth.json '($truth[0] | INDEX(.name)) as $truth
            | [.[] | group_by(.name)[] | select((map(.value) | add) == $truth[.[0].name].value)] | length' /tmp/parts.json)" 15
    done
    note "${#MODELS[@]} chips"
}

# A fingerprint is 100000 * (xcc + 1) + 10000 * se + 1000 * sa + the instance, as the hardware numbers them.
test_each_selector_returns_its_own_instance() {
    local gpu pmu
    gpmu devices --units --format json >/tmp/units.json
    for gpu in "${!MODELS[@]}"; do
        pmu=$(pmu_name "$gpu")
        gpmu stat --format json --gpu "$gpu" --by cu -e ta_busy -- gpmu sim run --gpu "$gpu" --kind fingerprint --ms 5 --no-linger >/tmp/cus.json
        # shellcheck disable=SC2016
        jq -e --slurpfile counted /tmp/cus.json --arg pmu "$pmu" 'map(select(.pmu == $pmu)
            | 100000 * (.xcc + 1) + 10000 * .physical_se + 1000 * (.physical_sa // 0) + 4 * (.physical_wgp // 0) + .physical_cu)
            | [., $counted[0]] | transpose
            | length > 0 and all(.[0] == .[1].value or (.[1].value == 0 and (.[1].reason | contains("fused off"))))' /tmp/units.json ||
            fail "$pmu: $(jq -c 'map(.value)' /tmp/cus.json)"
    done
}

test_perf_skips_the_fused_off_engine() {
    load navi21
    logged "Dimension limits: XCC=0 SE=2 SA=1 WGP=4 CU=59"
    mapfile -t arguments < <(events sq_waves,{by_se,se=1,se=2} ta_busy,{'se=1,sa=1,wgp=4,cu=1',cu=21,by_cu} gl2c_hit,inst=15)
    equal "$(counts -a "${arguments[@]}" gpmu sim run --kind fingerprint)" "100000 120000 130000 121017 120001 100000 100015"
    refused "" perf stat -a -e amdgpu_pmu/sq_waves,se=3/ true
    logged "dimension out of range: se=3 (max: 2)"
}

test_the_eight_xccs_of_a_gfx942_add_up() {
    load gfx942
    # The four engines of XCC n have the weight n + 1.
    mapfile -t arguments < <(events sq_waves sq_waves,xcc={0..7},by_xcc sq_waves,xcc=1,se=1,by_se)
    equal "$(counts -a "${arguments[@]}" gpmu sim run --waves 36000 --se-weights "$(printf '%s,' {1..8}{,,,} | sed 's/,$//')")" \
        "36000 1000 2000 3000 4000 5000 6000 7000 8000 500"
}

test_level_counters_are_accumulated_by_the_hardware() {
    local truth
    truth=$(json '.[] | select(.name == "sq_inst_level_vmem").value' sim truth)
    read -r level group_level hires instructions <<<"$(counts -a -e amdgpu_pmu/sq_inst_level_vmem/ \
        -e '{amdgpu_pmu/sq_inst_level_vmem/,amdgpu_pmu/sq_accum_prev_hires/}' -e amdgpu_pmu/sq_insts_vmem/ gpmu sim run)"
    equal "$level $group_level $hires $((level / instructions))" "$truth $truth $truth 320"
}

run_tests
