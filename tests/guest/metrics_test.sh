#!/bin/bash
# Metrics through the module, beside perf and an exporter that counts too.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

test_stat_agrees_with_perf_while_the_exporter_counts() {
    load gfx1201
    gpmu serve -m default --sample-interval 100 &
    eventually scrape gpmu_metric_clock_mhz
    local hit miss waves valu ours
    mapfile -t arguments < <(events gl2c_hit gl2c_miss sq_waves sq_insts_valu)
    read -r hit miss waves valu <<<"$(counts -a --no-scale "${arguments[@]}" \
        gpmu stat --format json -o /tmp/ours.json -m l2_hit_percent,waves,valu_per_wave gpmu sim run --ms 1500)"
    read -r -a ours <<<"$(jq -r 'map(.value) | join(" ")' /tmp/ours.json)"
    holds "(${ours[0]} / (100 * $hit / ($hit + $miss)) - 1) ^ 2 < 1e-8"
    holds "(${ours[1]} / $waves - 1) ^ 2 < 1e-6 && (${ours[2]} / ($valu / $waves) - 1) ^ 2 < 1e-8"
    note "perf counted $waves waves, and gpmu ${ours[1]}"
    gpmu sim run --ms 3000 &
    eventually scrape 'gpmu_metric_l2_hit_percent.* 7[45]'
}

test_every_field_of_an_instinct_is_sampled() {
    load gfx950
    gpmu sim run --ms 60000 --waves 1000000000 &
    eventually sh -c 'gpmu --format json telemetry | grep -q "gpu_busy_percent.:100"'
    equal "$(json 'map(.value | numbers) | length' stat --sample -m rdc)" 55
}

test_the_exporter_outlives_the_module() {
    load gfx1201
    gpmu serve -m clock_mhz --sample-interval 300 &
    eventually scrape gpmu_metric_clock_mhz
    unload
    eventually scrape 'gpmu_status_info.*module is not loaded'
    load gfx1201
    eventually scrape gpmu_metric_clock_mhz
}

has_series() { [ "$(scrape gpmu_metric_clock_mhz | wc -l)" = "$1" ]; }

test_the_exporter_samples_the_partitions_of_each_new_mode() {
    load gfx942
    gpmu serve -m clock_mhz --sample-interval 2000 &
    eventually has_series 1
    for partitions in 8 1; do
        # KFD refuses while a window is being counted.
        eventually gpmu sim fault repartition
        eventually has_series $partitions
    done
}

# Root may have the kernel send a uevent of its own making, and so the one that follows a reset.
test_the_exporter_counts_the_resets_that_the_kernel_announces() {
    local card=/tmp/sysfs/class/drm/card0/device
    mkdir -p $card
    echo 0x1002 >$card/vendor
    echo PCI_SLOT_NAME=0000:03:00.0 >$card/uevent
    echo 0 >$card/gpu_busy_percent
    setpriv --reuid 65534 gpmu --sysfs /tmp/sysfs serve -I 100 &
    eventually scrape gpmu_gpu_busy_ratio
    python3 /src/tests/guest/announce_reset.py 0000:04:00.0 0000:03:00.0 0000:03:00.0
    eventually scrape 'gpmu_gpu_resets_total.* 2$'
}

run_tests
