#!/bin/bash
# gpmu doctor must name each planted problem, with its remedy.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

# finds CHECK DETAIL REMEDY [PREFIX...]: gpmu doctor must fail or warn with that finding.
finds() {
    local findings
    findings=$("${@:4}" gpmu doctor --format json || true)
    # shellcheck disable=SC2016
    jq -e --arg check "$1" --arg detail "$2" --arg remedy "$3" \
        'any(.status != "ok" and .check == $check and (.detail | contains($detail)) and (.remedy | contains($remedy)))' \
        <<<"$findings" || fail "$findings"
}

test_a_healthy_system_has_no_findings() {
    load gfx1201,gfx1100
    equal "$(json 'map(.status) | "\(length) \(unique)"' doctor)" '8 ["ok"]'
    equal "$(json 'map(select(.check == "health")) | length' doctor)" 2
    load gfx942
    contains "$(json 'map(select(.status != "ok") | .detail) | join(", ")' doctor)" "is experimental"
}

test_no_gpu_and_no_module() {
    unload
    finds gpu "no AMD GPU" "modprobe amdgpu"
    finds module "installed but not loaded" "sudo modprobe amdgpu_pmu"
    refused "" gpmu doctor
    local index
    index=/usr/lib/modules/$(uname -r)/modules.dep
    finds module "is not installed" "make install" unshare -m sh -c "mount --bind /dev/null $index; \"\$@\"" -
    echo '# CONFIG_RUST is not set' >/tmp/config
    finds module "built without Rust" "gpmu --direct" unshare -m sh -c \
        "mount --bind /dev/null $index; mount -t tmpfs none /boot; cp /tmp/config /boot/config-$(uname -r); \"\$@\"" -
}

test_no_agent() {
    load gfx1201
    kill "$(agent_pid)"
    eventually agent_is_gone
    finds agent "not running" "start-agent"
}

test_a_halted_agent() {
    load gfx1201+hang
    finds agent "may have hung the GPU" "restart gpmu-agent"
}

test_no_permission() {
    load gfx1201
    finds permissions "may not open" "cap_perfmon" setpriv --reuid 65534 --regid 65534 --clear-groups
}

test_the_power_state() {
    load gfx1201+refuse-power
    finds "power state" "was refused" "profile_standard"
    SETTINGS='stable_power = false' load gfx1201
    finds "power state" "may read zero" "stable_power = true"
}

test_a_bad_configuration() {
    SETTINGS='timeout_ms = "soon"' load gfx1201
    finds configuration "line 2" "/etc/gpmu/agent.toml"
}

test_a_gpu_that_direct_is_using() {
    load gfx1201
    finds lock "gpmu --direct stat" "let it finish" gpmu --direct stat -o /dev/null --
}

run_tests
