#!/bin/bash
# Many GPUs, partitions and CPU hotplug.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

test_discrete_gpus_come_before_integrated_ones() {
    load gfx1103,gfx1201,gfx90a
    equal "$(json 'map("\(.pmu)=\(.arch)@\(.pci_address)/\(.simd_count)") | join(" ")' devices)" \
        "amdgpu_pmu=gfx1201@0000:02:00.0/128 amdgpu_pmu_1=gfx90a@0000:03:00.0/416 amdgpu_pmu_2=gfx1103@0000:01:00.0/24"
    local work='gpmu sim run --gpu 0 --waves 100; gpmu sim run --gpu 1 --waves 20; gpmu sim run --gpu 2 --waves 3'
    equal "$(counts -a -e amdgpu_pmu/sq_waves/ -e amdgpu_pmu_1/sq_waves/ -e amdgpu_pmu_2/sq_waves/ sh -c "$work")" "100 20 3"
    equal "$(counts -a -e 'amdgpu_pmu*/sq_waves/' sh -c "$work" | tr ' ' '\n' | awk '{ sum += $1 } END { print sum }')" 123
}

test_sixty_four_partitions_each_count_their_own_work() {
    load 8xgfx942-cpx poll_ms=200 load_wait_ms=60000
    equal "$(find $PMUS -name 'amdgpu_pmu*' | wc -l)" 64
    equal "$(cat $PMUS/amdgpu_pmu_43/caps/{pci_address,partition} | xargs)" "0000:06:00.0 3"
    # shellcheck disable=SC2016
    equal "$(json 'map(.count) == [range(64) | if . % 9 == 0 then 1000 + . else 0 end]' stat -e sq_waves -- \
        sh -c 'for n in $(seq 0 9 63); do gpmu sim run --gpu $n --waves $((1000 + n)) --ms 1 --no-linger; done')" true
}

test_pmus_keep_their_gpus_when_the_agent_finds_them_in_another_order() {
    load gfx1103
    kill "$(agent_pid)"
    eventually agent_is_gone
    # A discrete GPU arrives, and sorts first.
    echo 'simulate = ["gfx1103,gfx1201"]' >/etc/gpmu/agent.toml
    start_agent
    eventually test -e $PMUS/amdgpu_pmu_1/caps/arch
    equal "$(cat $PMUS/amdgpu_pmu{,_1}/caps/arch | xargs)" "gfx1103 gfx1201"
    equal "$(counts -a -e amdgpu_pmu/sq_waves/ -e amdgpu_pmu_1/sq_waves/ gpmu sim run --gpu 0 --waves 77)" "0 77"
}

test_counting_goes_on_when_its_cpu_goes_offline() {
    local online=/sys/devices/system/cpu/cpu1/online
    load gfx1201 cpu=1
    equal "$(cat $PMUS/amdgpu_pmu/cpumask)" 1
    local work="${UNEVEN[*]} --ms 2000 & sleep 0.5; echo 0 >$online; wait"
    local counted
    counted=$(counts -a --no-scale -e amdgpu_pmu/sq_waves/ -e '{amdgpu_pmu/sq_waves,se=1/,amdgpu_pmu/sq_waves,by_se/}' sh -c "$work") || true
    echo 1 >$online
    equal "$counted" "32000 800 3200"
    equal "$(cat $PMUS/amdgpu_pmu/cpumask)" 0
    equal "$(counts -a -e amdgpu_pmu/sq_waves/ "${UNEVEN[@]}")" 32000
}

run_tests
