# shellcheck shell=bash
# The toolchain root: a Debian trixie tree with the compilers, perf, QEMU and stock kernels.

SUITE=trixie
# The kernel crate only links with the rustc that built the kernel, which is the suite's own.
# So name each backport, and never upgrade wholesale.
PACKAGES=(
    make gcc libc6-dev bc bison flex libelf-dev libssl-dev libdw-dev pahole kmod cpio xz-utils zstd
    python3-minimal busybox-static ca-certificates procps jq shellcheck
    rustc cargo rust-src rust-clippy rustfmt bindgen systemd udev dbus dkms libamdhip64-5 hipcc
    "linux-perf/$SUITE-backports" "linux-libc-dev/$SUITE-backports" "seabios/$SUITE-backports"
    "qemu-system-x86/$SUITE-backports" "qemu-system-common/$SUITE-backports"
    "qemu-system-data/$SUITE-backports"
)
# shellcheck disable=SC2034 # for the caller
TEST_PACKAGES=(
    prometheus promtool tmux g++ cmake pkgconf clang-22 lld-22 llvm-22 clang-tools-22 python3-venv
    chromium fonts-dejavu-core nodejs npm strace libroctx-dev
    mesa-vulkan-drivers mesa-drm-shim vulkan-validationlayers libvulkan-dev glslang-tools
)
PYTHON_PACKAGES=(perfetto protobuf duckdb pandas pandas-stubs pyarrow maturin mcp grpcio-tools ruff mypy py-rattler)
KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

install_host_tools() {
    [ "$(uname -m)" = x86_64 ] || die "the guest and its toolchain are x86-64; this machine is $(uname -m)"
    if command -v mmdebstrap >/dev/null && command -v bwrap >/dev/null && [ -e "$KEYRING" ] &&
        [ -e /etc/ssl/certs/ca-certificates.crt ]; then
        return
    fi
    command -v apt-get >/dev/null ||
        die "install mmdebstrap, bubblewrap and Debian's archive keyring, then run this again"
    step "Installing mmdebstrap and bubblewrap on this machine" env DEBIAN_FRONTEND=noninteractive sh -c \
        'apt-get update; apt-get install -y mmdebstrap bubblewrap debian-archive-keyring ca-certificates'
}

# Prints $GPMU_MIRROR, or the host's Debian mirror, or nothing, which leaves the choice to mmdebstrap.
mirror() {
    if [ -n "${GPMU_MIRROR:-}" ]; then
        echo "$GPMU_MIRROR"
    else
        # shellcheck disable=SC2016 # apt expands the field
        apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | grep -E '^https?:' | head -n 1 || true
    fi
}

bootstrap() {
    local settings source
    settings=$(mktemp)
    apt-config dump 2>/dev/null | grep -E '^Acquire::(Check-|https?::Proxy)' >"$settings" || true
    printf 'APT::Install-Recommends "false";\nAPT::Sandbox::User "root";\nAcquire::Retries "3";\n' >>"$settings"
    source=$(mirror)
    rm -rf "$ROOT.new"
    mmdebstrap --variant=apt --mode=root --keyring="$KEYRING" --aptopt="$settings" \
        --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' \
        --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
        --include=ca-certificates "$SUITE" "$ROOT.new" ${source:+"$source"}
    rm -f "$settings"
    [ -n "$source" ] || source=$(grep -o -m 1 -E 'https?://[^ ]+' "$ROOT.new/etc/apt/sources.list")
    printf 'deb %s %s main\n' "$source" "$SUITE" "$source" "$SUITE-backports" >"$ROOT.new/etc/apt/sources.list"
    mv "$ROOT.new" "$ROOT"
}

apt_in_root() {
    in_root --cap-add ALL --tmpfs /etc/ssl/certs --ro-bind-try /etc/ssl/certs/ca-certificates.crt /run/ca.crt -- \
        apt-get -o Acquire::https::CAInfo=/run/ca.crt -y "$@"
}

install_packages() {
    apt_in_root update
    apt_in_root install "$@"
    apt_in_root clean
}

# Prints the newest kernel of each series, newest first, for which the archive has an image, its
# headers and the source of exactly that version.
available_kernels() {
    local release version series seen=
    for release in $(in_root apt-cache pkgnames linux-binary- |
        sed -n -E 's/^linux-binary-([0-9.]+\+deb[0-9]+-amd64)$/\1/p' | sort -rV); do
        series=$(echo "$release" | grep -o -E '^[0-9]+\.[0-9]+')
        [ "$series" != "$seen" ] || continue
        version=$(in_root apt-cache madison "linux-headers-$release" | awk 'NR == 1 { print $3 }')
        [ -n "$version" ] || continue
        if [[ $(in_root apt-cache madison "linux-source-$series") == *" $version "* ]]; then
            echo "$release"
            seen=$series
        fi
    done
}

# ensure_packages SET DESCRIPTION PACKAGE...
ensure_packages() {
    if [ "$(cat "$ROOT/.packages-$1" 2>/dev/null)" != "${*:3}" ]; then
        step "Installing $2 in the root (once; a minute or two)" install_packages "${@:3}"
        echo "${*:3}" >"$ROOT/.packages-$1"
    fi
}

# The tests read our exports with the formats' own libraries, and build a kubelet with Google's gRPC.
ensure_python() {
    if [ "$(cat "$WORK/python/.packages" 2>/dev/null)" != "${PYTHON_PACKAGES[*]}" ]; then
        step "Installing ${PYTHON_PACKAGES[*]} from PyPI (once)" in_root sh -c \
            'python3 -m venv /build/python && /build/python/bin/pip install --cert /etc/ssl/certs/ca-certificates.crt "$@"' sh "${PYTHON_PACKAGES[@]}"
        echo "${PYTHON_PACKAGES[*]}" >"$WORK/python/.packages"
    fi
}

ensure_cargo_deny() {
    [ -x "$WORK/conda/bin/cargo-deny" ] || step "Installing cargo-deny from conda-forge (once)" in_root \
        env SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt /build/python/bin/python scripts/conda-install.py /build/conda 'cargo-deny 0.19.*'
}

# The checkout is read-only in the root. Node also looks for packages in /node_modules.
ensure_node() {
    if ! cmp -s "$CHECKOUT/package-lock.json" "$WORK/node/.installed"; then
        mkdir -p "$WORK/node"
        cp "$CHECKOUT"/package{,-lock}.json "$WORK/node"
        step "Installing the page's checkers from npm (once)" in_root \
            npm ci --prefix /build/node --ignore-scripts --no-audit --cafile /etc/ssl/certs/ca-certificates.crt
        cp "$CHECKOUT/package-lock.json" "$WORK/node/.installed"
    fi
    ln -sfn /build/node/node_modules "$ROOT/node_modules"
}

ensure_root() {
    install_host_tools
    mkdir -p "$CACHE"
    [ -d "$ROOT" ] || step "Creating a Debian $SUITE root in $ROOT (once; about a minute)" bootstrap
    ensure_packages base "the compilers, perf and QEMU" "${PACKAGES[@]}"
}

# ensure_kernel N: sets KERNEL to the release of the Nth newest series, and installs it.
# The choice is made once and kept; delete the cache to make it again.
ensure_kernel() {
    local choice=$ROOT/.kernel-$1
    if [ ! -s "$choice" ]; then
        step "Looking for a kernel and its source in the archive" apt_in_root update
        KERNEL=$(available_kernels | sed -n "$1p")
        [ -n "$KERNEL" ] || die "$SUITE-backports has fewer than $1 kernel series with matching source today"
        step "Installing Debian's kernel $KERNEL (once)" install_packages \
            "linux-binary-$KERNEL" "linux-modules-$KERNEL" "linux-headers-$KERNEL"
        in_root depmod "$KERNEL"
        echo "$KERNEL" >"$choice"
    fi
    KERNEL=$(cat "$choice")
}

# own_kernel_is_built NAME CONFIG...: whether scripts/kernels/build has made it from these files.
own_kernel_is_built() { (cd "$CHECKOUT" && cat "${@:2}") | cmp -s - "$WORK/kernels/$1/.built"; }

# Sets KERNEL to "debug": a kernel with lockdep and KASAN, from the source of the newest series.
ensure_debug_kernel() {
    local configs=(scripts/kernels/{guest,debug}.config)
    ensure_kernel 1
    if ! own_kernel_is_built debug "${configs[@]}"; then
        step "Unpacking the source of kernel $KERNEL" in_root scripts/kernel-tree "$KERNEL"
        step "Installing clang" install_packages clang
        step "Building a kernel with lockdep and KASAN (once; about 15 minutes)" in_root \
            scripts/kernels/build "/var/cache/amdgpu_pmu/$KERNEL/source" /build/kernels/debug clang "${configs[@]}"
    fi
    KERNEL=debug
}

# Sets KERNEL to "oldest": the oldest series that the module supports. Debian ships it without Rust,
# so it is built from Debian's source.
ensure_oldest_kernel() {
    local package=linux-source-6.12 config=scripts/kernels/guest.config
    if ! own_kernel_is_built oldest "$config"; then
        step "Installing $package" install_packages "$package"
        step "Building Linux 6.12 with Rust (once; about 10 minutes)" in_root \
            scripts/kernels/build "/usr/src/$package.tar.xz" /build/kernels/oldest gcc "$config"
    fi
    KERNEL=oldest
}
