#!/bin/bash
# Recording through the module, and reading what perf stat wrote.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

load gfx1201

# In the emulated guest, the time stamp of a poll can be out by this much.
STAMP_ERROR_NS=200000

# smallest_margin RECORDING: prints how closely any poll comes before a kernel's start or after its end.
smallest_margin() {
    gpmu export "$1" --to json --table dispatches >/tmp/dispatches.json
    # shellcheck disable=SC2016
    gpmu export "$1" --to json --table samples | jq --slurpfile dispatches /tmp/dispatches.json '
        [map(select(.kind == "counter").end_ns) | unique[] as $poll
            | $dispatches[0][] | .start_ns - $poll, $poll - .end_ns | select(. >= 0)] | min'
}

# A poll that is stamped just outside a kernel may have a few of its counts. gpmu cannot see that, and
# gives them to the neighbour; docs/analysis.md has this limit. So record until no poll is that close.
record_with_no_poll_at_an_edge() {
    for _ in {1..12}; do
        gpmu record --force -o /tmp/app.gpmu gpmu sim app --steps 2
        if [ "$(smallest_margin /tmp/app.gpmu)" -gt $STAMP_ERROR_NS ]; then
            return
        fi
    done
    fail "every recording has a poll at the edge of a kernel"
}

test_each_kernel_has_its_own_counts_and_its_bottleneck() {
    record_with_no_poll_at_an_edge
    gpmu --format json kernels --counters /tmp/app.gpmu >/tmp/counted.json
    local name kind waves weights ms worst=0 error
    while read -r name kind waves weights ms; do
        gpmu --format json sim truth --kind "$kind" --waves "$waves" --se-weights "$weights" --ms "$ms" >/tmp/truth.json
        # The largest error of any counter, as the milliseconds of the kernel that it amounts to. The
        # truth does not know that gemm's resources limit the cycles that its waves are resident.
        # shellcheck disable=SC2016
        error=$(jq --slurpfile truth /tmp/truth.json --arg name "$name" --argjson ms "$ms" '($truth[0] | INDEX(.name)) as $truth
            | map(select(.name == $name and $truth[.metric].value != null)) as $counted
            | $counted
            | map(select($name != "gemm" or (.metric | test("wave_cycles|wait_") | not))
                | (.value - $truth[.metric].value | fabs) / ([$truth[.metric].value, 1] | max) * $ms)
            | if ($counted | length) >= 10 then max else 1e9 end' /tmp/counted.json)
        holds "$error <= 2 * $POLL_NS / 1e6"
        worst=$(awk "BEGIN { print ($error > $worst) ? $error : $worst }")
    done < <(json '.[] | "\(.name) \(.kind) \(.waves) \(.se_weights | join(",")) \(.ms)"' sim app --list)
    equal "$(json '.kernels | map([.name, .bottleneck]) | sort | tojson' report /tmp/app.gpmu)" \
        "$(json 'map([.name, .bottleneck]) | sort | tojson' sim app --list)"
    note "the worst count is off by $worst ms of its kernel"
}

test_a_full_disk_leaves_what_went_before() {
    mkdir /tmp/small
    mount -t tmpfs -o size=400k none /tmp/small
    refused "disk is full" gpmu record -o /tmp/small/a.gpmu sh -c 'gpmu sim app --steps 60; touch /tmp/finished'
    test -e /tmp/finished
    holds "$(json 'map(.calls) | add' kernels /tmp/small/a.gpmu) >= 5"
}

test_a_full_temporary_folder_loses_no_step() {
    mkdir /tmp/full
    mount -t tmpfs -o size=4k none /tmp/full
    head -c 4096 /dev/zero >/tmp/full/ballast
    TMPDIR=/tmp/full gpmu record -o /tmp/steps.gpmu gpmu sim app --steps 20 --scale 5
    equal "$(json '.[] | select(.name == "final_sum") | .calls' kernels /tmp/steps.gpmu)" 20
}

test_metrics_work_on_what_perf_stat_wrote() {
    local options
    mapfile -t arguments < <(events gl2c_hit gl2c_miss sq_waves sq_waves,se={0..3},by_se)
    for options in '-x,' '-x;' -j '-x, -I50' '-j -I50'; do
        # shellcheck disable=SC2086 # there are several options
        perf stat -a $options -o /tmp/perf.txt "${arguments[@]}" "${UNEVEN[@]}"
        # perf scales a count for the gaps in which other events were being programmed.
        equal "$(json '[(.[0].value | round), (.[1].value / 100 | round) * 100] | tojson' kernels -m l2_hit_percent,waves /tmp/perf.txt)" "[75,32000]"
        equal "$(json '[.summary.simulated, .balance[0].percent] | tojson' report /tmp/perf.txt)" "[true,[10.0,20.0,30.0,40.0]]"
    done
}

run_tests
