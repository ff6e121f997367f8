#!/bin/bash
# Installing and uninstalling, and what a kernel or compiler that will not do is told. The argument
# is a kernel's release. Runs in the toolchain root.
# shellcheck source=tests/guest/lib.sh
. /src/tests/guest/lib.sh

RELEASE=$1

# Prints a directory of headers whose configuration has been through this sed script.
headers_with() {
    local headers
    headers=$(mktemp -d)
    sed "$1" "/lib/modules/$RELEASE/build/.config" >"$headers/.config"
    echo "$headers"
}

test_uninstall_removes_all_but_an_edited_configuration() {
    local root place
    root=$(mktemp -d)
    place=(KVER="$RELEASE" BUILD=/build/module DESTDIR="$root")
    make -s install "${place[@]}"
    equal "$(find "$root" -type f | wc -l)" 7
    contains "$(cat "$root/usr/local/lib/systemd/system/gpmu-agent.service")" "ExecStart=/usr/local/bin/gpmu agent"
    make -s uninstall "${place[@]}"
    equal "$(find "$root" -type f)" ""
    make -s install "${place[@]}"
    echo 'stable_power = false' >>"$root/etc/gpmu/agent.toml"
    make -s install "${place[@]}"
    make -s uninstall "${place[@]}"
    equal "$(find "$root" -type f -exec tail -n 1 {} +)" "stable_power = false"
}

test_install_before_make_says_so() {
    refused "run 'make' first" make -s install-module KVER="$RELEASE" BUILD=/tmp/nothing DESTDIR=/tmp/nowhere
}

test_a_kernel_without_rust_gets_a_remedy() {
    GPMU_HEADERS=$(headers_with '/^CONFIG_RUST=/d') refused "gpmu --direct" make -s module KVER="$RELEASE" BUILD=/tmp/out
}

test_a_wrong_rustc_gets_a_remedy() {
    GPMU_HEADERS=$(headers_with 's/"rustc 1[.0-9]*/"rustc 1.2.3/') refused "built with 'rustc 1.2.3" make -s module KVER="$RELEASE" BUILD=/tmp/out
    RUSTC=/no/rustc refused "install the distribution's rustc" make -s module KVER="$RELEASE" BUILD=/tmp/out
}

test_missing_headers_and_old_kernels_get_a_remedy() {
    refused "install linux-headers-9.9.9" make -s module KVER=9.9.9 BUILD=/tmp/out
    GPMU_HEADERS=$(headers_with '') refused "needs Linux 7.2 or later" make -s module KVER=6.17.0 BUILD=/tmp/out
}

test_metadata_that_a_distribution_ships_is_used_as_it_is() {
    local shipped out
    shipped=$(scripts/kernel-tree "$RELEASE")
    out=$(mktemp -d)
    ln -s "$shipped" "$out/headers"
    equal "$(GPMU_HEADERS=$out/headers scripts/kernel-tree 9.9.9)" "$out/headers"
    GPMU_HEADERS=$out/headers make -s module KVER=9.9.9 BUILD="$out"
    contains "$(modinfo -F vermagic "$out/9.9.9/amdgpu_pmu.ko")" "$RELEASE"
}

run_tests
