#!/bin/bash
# Loading and unloading, sysfs, and what happens with no agent or no GPU.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

test_modprobe_returns_with_the_pmu_ready() {
    load gfx1201
    equal "$(cat $PMUS/amdgpu_pmu/{cpumask,events/sq_waves,events/ta_busy,caps/simulated} | xargs)" "0 event=0x1e event=0x22 1"
    equal "$(cat $PMUS/amdgpu_pmu/format/{xcc,se,sa,wgp,cu,aggregate,by_xcc,by_inst,inst} | xargs)" \
        "config1:0-7 config1:8-15 config1:16-23 config1:24-31 config1:32-39 config1:40 config1:41 config1:46 config1:48-55"
    logged "amdgpu_pmu: Dimension limits: XCC=0 SE=3 SA=1 WGP=3 CU=63"
    dmesg | grep "amdgpu_pmu.*dimension limits"
    contains "$(perf list amdgpu_pmu)" "amdgpu_pmu/sq_waves/"
    contains "$(modinfo -F parm amdgpu_pmu | cut -d : -f 1 | sort | xargs)" "debug load_wait_ms longest_lock_ns max_poll_ms poll_ms"
}

test_each_pmu_lists_only_the_events_of_its_chip() {
    load gfx1201,gfx942
    equal "$(find $PMUS/amdgpu_pmu/events/ -type f ! -name '*.unit' | wc -l)" 51
    equal "$(find $PMUS/amdgpu_pmu_1/events/ -type f ! -name '*.unit' | wc -l)" 270
    test ! -e $PMUS/amdgpu_pmu/events/tcc_hit
    test ! -e $PMUS/amdgpu_pmu_1/events/gl2c_hit
}

test_rmmod_is_refused_while_an_event_is_open_and_clean_after() {
    load gfx1201
    hold open -e amdgpu_pmu/sq_waves/
    held open
    refused "in use" rmmod amdgpu_pmu
    release open
    rmmod amdgpu_pmu
    test ! -e $PMUS/amdgpu_pmu
    test ! -e /proc/driver/amdgpu_pmu
    eventually agent_is_gone
}

test_an_idle_agent_holds_nothing_and_never_wakes() {
    load gfx1201,gfx942
    local busy='map([.contexts > 0, .queues, .stable_power, .counting] | join(",")) | join(" ")' before
    hold both -e 'amdgpu_pmu*/sq_waves/'
    held both
    equal "$(json "$busy" sim status)" "true,0,true,true false,1,false,true"
    release both
    sleep 0.5
    equal "$(json "$busy" sim status)" "false,0,false,false false,0,false,false"
    logged "took the stable power state"
    logged "gave back the stable power state"
    sleep 0.2
    before=$(cat "/proc/$(agent_pid)"/task/*/status | grep ctxt_switches)
    sleep 1
    equal "$(cat "/proc/$(agent_pid)"/task/*/status | grep ctxt_switches)" "$before"
}

test_with_no_gpu_the_log_says_so() {
    unload
    : >/etc/gpmu/agent.toml
    modprobe amdgpu_pmu
    logged "there is no AMD GPU in sysfs"
    logged "perf can count nothing"
    refused "" perf stat -a -e amdgpu_pmu/sq_waves/ true
    refused "the module has no GPU" gpmu stat -- true
}

test_a_bad_configuration_is_explained_in_the_log() {
    SETTINGS='stable_pwoer = false' load gfx1201
    logged "/etc/gpmu/agent.toml: line 2: unknown field"
}

test_with_no_launcher_or_a_mute_agent_the_log_says_so() {
    local launcher=/usr/libexec/amdgpu_pmu/start-agent
    mv $launcher /tmp/launcher
    load gfx1201 || true
    printf '#!/bin/sh\n' >$launcher
    chmod +x $launcher
    load gfx1201 load_wait_ms=200 || true
    mv /tmp/launcher $launcher
    logged "start-agent did not start"
    logged "no agent reported the GPUs within 200 ms"
    start_agent
    eventually test -e $PMUS/amdgpu_pmu
}

test_with_the_agent_gone_events_are_refused() {
    load gfx1201
    refused "another agent is running" gpmu agent
    kill "$(agent_pid)"
    eventually agent_is_gone
    refused "" perf stat -a -e amdgpu_pmu/sq_waves/ true
    logged "perf event refused on amdgpu_pmu: the agent is not running"
    refused "the agent is not running" gpmu stat -- true
}

test_parameters() {
    unload
    refused "Invalid argument" modprobe amdgpu_pmu poll_ms=0
    load gfx1201 poll_ms=40 debug=1
    equal "$(cat /sys/module/amdgpu_pmu/parameters/poll_ms)" 40
    equal "$(cat $PMUS/amdgpu_pmu/perf_event_mux_interval_ms)" 400
    equal "$(counts -a -e amdgpu_pmu/sq_waves/ "${UNEVEN[@]}")" 32000
    logged "perf opened sq_waves"
}

run_tests
