#!/bin/bash
# The packages, on a guest that runs systemd.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

# This guest has the real clock, so on a busy host its emulated CPUs can make a poll late. perf
# then scales the count for the time that was lost.
raw_counts() { counts -a --no-scale "$@"; }

test_the_packages_install() {
    local modules
    modules=/usr/lib/modules/$(uname -r)
    # Indexing Debian's own modules, or building for the other kernel too, would only take time.
    mount -t tmpfs none "$modules/kernel"
    find /usr/lib/modules -mindepth 1 -maxdepth 1 ! -path "$modules" -exec mount -t tmpfs none {} \;
    # An emulated CPU needs ten minutes to compile the module, so install_test.sh tests that step.
    echo "MAKE[0]='install -D /build/stage/$(uname -r)$modules/updates/amdgpu_pmu.ko build/amdgpu_pmu.ko'" >/etc/dkms/amdgpu-pmu.conf
    dpkg -i /build/deb/*.deb || { cat /var/lib/dkms/amdgpu-pmu/*/build/make.log && false; }
    contains "$(dkms status)" "$(uname -r), x86_64: installed"
}

test_modprobe_and_perf_stat_work_with_no_step_between() {
    echo 'simulate = ["gfx1201", "gfx942"]' >>/etc/gpmu/agent.toml
    modprobe amdgpu_pmu
    equal "$(raw_counts -e amdgpu_pmu/sq_waves,se=1/ "${UNEVEN[@]}")" 800
    equal "$(raw_counts -e amdgpu_pmu_1/sq_waves/ "${UNEVEN[@]}" --gpu 1)" 32000
    gpmu doctor
}

test_the_agent_has_no_privileges() {
    local pid
    pid=$(systemctl show -P MainPID gpmu-agent)
    holds "$(stat -c %u "/proc/$pid") != 0"
    contains "$(cat "/proc/$pid/status")" $'CapEff:\t0000000000000000'
    systemd-analyze verify gpmu-agent.service
    udevadm verify /usr/lib/udev/rules.d/70-amdgpu-pmu.rules
    note "$(systemd-analyze security gpmu-agent | grep -o 'exposure level.*: [0-9.]*')"
}

# has_more_windows JOB COUNT: succeeds if the job's account has more than COUNT windows.
has_more_windows() { [ "$(json ".[0].windows > $2" job show "$1")" = true ]; }

test_the_exporter_runs_as_a_service() {
    local windows
    systemd-analyze verify gpmu-exporter.service
    echo 'GPMU_OPTIONS=--workloads=slurm -m clock_mhz --sample-interval 300' >/etc/default/gpmu-exporter
    # Simulated sensors are behind a socket that only root may use; real ones are in sysfs.
    find /run/gpmu -type s -exec chmod 666 {} +
    # Root starts the job before the exporter has a folder, which systemd then gives to its user.
    (umask 077 && gpmu job start 7)
    systemctl start gpmu-exporter
    # KFD hides its topology from a process that may not use the render nodes.
    contains "$(systemctl show -P DeviceAllow gpmu-exporter)" "char-drm rw"
    eventually scrape gpmu_power_watts
    # Debian's kernels shut out CAP_PERFMON until they are told otherwise.
    eventually scrape 'gpmu_status_info.*perf_event_paranoid'
    echo 2 >/proc/sys/kernel/perf_event_paranoid
    eventually scrape 'gpmu_metric_clock_mhz.*job_id="7"'
    eventually has_more_windows 7 0
    systemctl restart gpmu-exporter
    windows=$(json '.[0].windows' job show 7)
    eventually scrape 'gpmu_metric_clock_mhz.*job_id="7"'
    eventually has_more_windows 7 "$windows"
    systemctl stop gpmu-exporter
    equal "$(json '.[0] | .sampled_percent > 0 and .metric_clock_mhz > 0' job stop 7)" true
}

test_systemd_restarts_a_killed_agent() {
    systemctl kill -s KILL gpmu-agent
    eventually gpmu stat -e grbm_count -- true
}

test_reloading_at_once_works() {
    rmmod amdgpu_pmu
    modprobe amdgpu_pmu
    equal "$(raw_counts -e amdgpu_pmu/sq_waves/ "${UNEVEN[@]}")" 32000
}

test_udev_starts_the_agent_if_the_module_cannot() {
    load gfx1201 start_agent=0
    eventually gpmu stat -e grbm_count -- true
}

test_removing_the_packages_leaves_nothing() {
    unload
    dpkg --purge amdgpu-pmu-dkms gpmu
    equal "$(dkms status)" ""
    refused "not found" modprobe amdgpu_pmu
    test ! -e /usr/libexec/amdgpu_pmu
}

run_tests
