#!/bin/bash
# install_test.sh RELEASE: tests installing and uninstalling for that kernel, the messages for an
# unsuitable kernel or compiler, and HIP programs on the installed gpmu. Runs in the toolchain root.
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
    equal "$(find "$root" -type f ! -name 'gpmu*.1' | wc -l)" 14
    contains "$(cat "$root/usr/local/share/man/man1/gpmu-trace-stats.1")" iteration
    contains "$(cat "$root/usr/local/lib/systemd/system/gpmu-agent.service")" "ExecStart=/usr/local/bin/gpmu agent"
    make -s uninstall "${place[@]}"
    equal "$(find "$root" -type f)" ""
    make -s install "${place[@]}"
    echo 'stable_power = false' >>"$root/etc/gpmu/agent.toml"
    make -s install "${place[@]}"
    make -s uninstall "${place[@]}"
    equal "$(find "$root" -type f -exec tail -n 1 {} +)" "stable_power = false"
}

test_c_and_cpp_programs_use_the_scope_library() {
    local root
    root=$(mktemp -d)
    make -s install-gpmu DESTDIR="$root" PREFIX=/usr
    export PATH=$root/usr/bin:$PATH PKG_CONFIG_PATH=$root/usr/lib/pkgconfig LD_LIBRARY_PATH=$root/usr/lib
    cmake -S tests/scopes -B "$root/cpp" -DCMAKE_PREFIX_PATH="$root/usr"
    cmake --build "$root/cpp"
    # shellcheck disable=SC2046 # the flags are several words
    gcc -Wall -Wextra -Werror -o "$root/c" tests/scopes/itself.c $(pkg-config --cflags --libs gpmu-scope)
    "$root/cpp/scopes"
    gpmu --sim gfx1201 record -o "$root/cpp.gpmu" "$root/cpp/scopes"
    equal "$(json 'map("\(.name) \(.calls)") | sort | join(", ")' kernels --by scope "$root/cpp.gpmu")" \
        'main 1, main/a "quoted" mark 1, main/step 3, worker 1'
    "$root/c" "$root/c.gpmu" "$root/c.json"
    equal "$(jq -r '.scopes | map(.name) | join(", ")' "$root/c.json")" "outer, outer/inner"
}

test_the_packaged_gpmu_works_outside_the_checkout() {
    local root address
    root=$(mktemp -d)
    dpkg-deb -x /build/deb/gpmu_*.deb "$root"
    cd "$root" || return
    export PATH=$root/usr/bin:$PATH
    equal "$(json '.[0].value' --sim gfx1201 stat -e sq_waves -- "${UNEVEN[@]}")" 32000
    gpmu --sim gfx1201 record -- gpmu sim app
    contains "$(gpmu report profile.gpmu)" memory-bound
    read -r address < <(exec timeout 20 gpmu view profile.gpmu)
    contains "$(busybox wget -q -O - "$address")" "<title>"
    kill $!
    # shellcheck disable=SC2016 # for the inner shell
    equal "$(bash -c '. usr/share/bash-completion/completions/gpmu; COMP_WORDS=(gpmu trace hot) COMP_CWORD=2; _gpmu gpmu hot trace; echo "$COMPREPLY"')" hotspots
    contains "$(zcat usr/share/man/man1/gpmu-record.1.gz)" ring
}

test_the_package_builds_with_dkms() {
    local root version
    root=$(mktemp -d)
    dpkg-deb -x /build/deb/amdgpu-pmu-dkms_*.deb "$root"
    version=$(basename "$root"/usr/src/*)
    mkdir "$root/tree"
    dkms build --sourcetree "$root/usr/src" --dkmstree "$root/tree" -m amdgpu-pmu -v "${version##*-}" -k "$RELEASE"
    contains "$(modinfo -F vermagic "$root"/tree/amdgpu-pmu/*/"$RELEASE"/*/module/*)" "$RELEASE"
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

test_the_kernels_compiler_is_found_under_a_versioned_name() {
    local programs
    programs=$(mktemp -d)
    printf '#!/bin/sh\necho "rustc 1.99.0 (newer)"\n' >"$programs/rustc"
    printf '#!/bin/sh\necho "rustc 1.93.1 (kernel)"\n' >"$programs/rustc-1.93"
    chmod +x "$programs"/*
    . scripts/lib/toolchain.sh
    PATH=$programs:$PATH choose_rustc "$RELEASE" "rustc 1.93.1 (kernel)"
    equal "$RUSTC" "$programs/rustc-1.93"
}

test_ubuntus_missing_metadata_package_is_named() {
    local headers
    headers=$(headers_with '')
    ln -s ../linux-lib-rust-7.0.0-14-generic/rust "$headers/rust"
    GPMU_HEADERS=$headers refused "install linux-lib-rust-7.0.0-14-generic" scripts/kernel-tree 7.0.0-14-generic
}

test_hip_programs_with_streams_events_and_graphs_run_on_every_chip_that_hip_knows() {
    local chip least
    export PATH=/build/stage/$RELEASE/usr/bin:$PATH
    for chip in gfx90a gfx942 gfx1030 gfx1100; do
        least=$(gpmu --sim $chip stat -o /tmp/count.json --format json -e sq_waves -- gpmu sim exec -- hip-streams 2>&1 | grep -x '[0-9]*')
        # HIP fills and copies memory with a few kernels of its own.
        equal "$(jq ".[0] | .status == \"measured\" and .value >= $least and .value < $least + 1000" /tmp/count.json)" true
    done
    refused "usage: hip-example" gpmu --sim gfx942 sim exec -- hip-example
    equal "$(gpmu --sim gfx942 sim exec -- sh -c 'exit 7' || echo $?)" 7
}

test_missing_headers_and_old_kernels_get_a_remedy() {
    refused "install linux-headers-9.9.9" make -s module KVER=9.9.9 BUILD=/tmp/out
    GPMU_HEADERS=$(headers_with '') refused "needs Linux 6.12 or later" make -s module KVER=6.8.0 BUILD=/tmp/out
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
