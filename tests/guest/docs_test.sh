#!/bin/bash
# The manual's commands that need the module. `cargo test --test manual` runs the others.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

test_every_perf_command_of_the_manual_counts() {
    local line output expected ran=0
    load gfx1201
    cd "$(mktemp -d)" || return
    printf '#!/bin/sh\nexec %s\n' "${UNEVEN[*]}" >program
    chmod +x program
    while read -r line; do
        # Given a pipe, perf record would write its data there.
        bash -c "$line" >output.txt 2>&1 </dev/null || fail "$line: $(cat output.txt)"
        output=$(cat output.txt)
        case $line in
        "perf stat"*) expected='[1-9][0-9,]* +(simulated +)?amdgpu_pmu/' ;;
        "perf record"*) expected='\([1-9][0-9]* samples\)' ;;
        *) expected='[0-9]: +[1-9]' ;;
        esac
        [[ $output =~ $expected && $output != *"not supported"* ]] || fail "$line: $output"
        ran=$((ran + 1))
    done < <(grep -h -E '^perf (stat|record|script) [^,]' /src/README.md /src/docs/*.md | grep -v '─')
    holds "$ran >= 8"
}

test_perf_prints_what_the_manual_shows() {
    local shown printed
    load gfx1201
    # shellcheck disable=SC2016 # the backticks end the block
    shown=$(sed -n '/<!-- perf output -->/,/^```$/p' /src/docs/dimensions.md | grep amdgpu_pmu)
    perf stat -a -o /tmp/perf.txt --event=amdgpu_pmu/sq_waves,se={0,1,2,3},by_se/ "${UNEVEN[@]}"
    printed=$(grep amdgpu_pmu /tmp/perf.txt | sed 's/ *$//')
    equal "$printed" "$shown"
}

run_tests
