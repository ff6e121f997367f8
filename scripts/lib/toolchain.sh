# shellcheck shell=bash
# Finds the compilers that built a kernel. A Rust module links only if it has the very same rustc.

# The module's source needs this version of Rust.
OLDEST_RUSTC=1.82

# fail PROBLEM REMEDY
fail() {
    printf 'amdgpu_pmu: %s\n' "$1" >&2
    printf 'Remedy: %s\n' "$2" >&2
    exit 1
}

# kernel_setting CONFIG_FILE NAME: prints the value of CONFIG_NAME, without its quotes.
kernel_setting() { sed -n -E "s/^CONFIG_$2=\"?([^\"]*)\"?\$/\\1/p" "$1"; }

# is_at_least VERSION OLDEST
is_at_least() { printf '%s\n' "$2" "$1" | sort -C -V; }

# programs_named NAME: prints the programs on the path and in /usr/bin that have this name, alone or
# with a version after it, such as Ubuntu's rustc-1.93. DKMS may run with a short path.
programs_named() {
    PATH=$PATH:/usr/bin compgen -c "$1" | grep -x -E "$1(-[0-9.]+)?" | sort -u -V |
        while read -r name; do PATH=$PATH:/usr/bin type -a -P "$name"; done
}

# Prints every rustc that may have built a kernel, unless RUSTC names the one to use.
rust_compilers() {
    if [ -n "${RUSTC:-}" ]; then
        echo "$RUSTC"
        return
    fi
    programs_named rustc
    printf '%s\n' /usr/lib/rust-*/bin/rustc "${RUSTUP_HOME:-${HOME:-}/.rustup}"/toolchains/*/bin/rustc
}

# choose_rustc RELEASE VERSION_TEXT: sets RUSTC to the compiler that prints this version.
choose_rustc() {
    local compiler version number found=
    read -r _ number _ <<<"$2"
    while read -r compiler; do
        version=$("$compiler" --version 2>/dev/null </dev/null) || continue
        if [ "$version" = "$2" ]; then
            is_at_least "$number" "$OLDEST_RUSTC" ||
                fail "kernel $1 was built with '$2', and the module needs Rust $OLDEST_RUSTC or later." \
                    "boot a newer kernel, or count without the module: gpmu --direct stat"
            RUSTC=$compiler
            return
        fi
        [[ $found == *"'$version'"* ]] || found+="${found:+, }'$version'"
    done < <(rust_compilers)
    fail "kernel $1 was built with '$2', and its modules need the same compiler; found ${found:-no rustc}." \
        "install the distribution's rustc (Ubuntu: rustc-${number%.*}), or name that compiler: make RUSTC=PATH"
}

# Sets BINDGEN, and makes it load a libclang that it works with.
choose_bindgen() {
    local library
    BINDGEN=${BINDGEN:-$(programs_named bindgen | sed -n 1p || true)}
    command -v "$BINDGEN" >/dev/null || fail "bindgen is not installed." "install the bindgen package."

    # bindgen loads the newest libclang that it finds. Before 0.72.1 it gives empty structures with
    # libclang 22 or later, so name an older one where there is one.
    if [ -n "${LIBCLANG_PATH:-}" ] || is_at_least "$("$BINDGEN" --version | cut -d ' ' -f 2)" 0.72.1; then
        return
    fi
    for library in /usr/lib/llvm-{21..15}/lib/libclang-*.so.1; do
        if [ -e "$library" ]; then
            export LIBCLANG_PATH=$library
            return
        fi
    done
}

# choose_toolchain RELEASE CONFIG_FILE: sets KERNEL_CC, RUSTC and BINDGEN for that kernel.
# shellcheck disable=SC2034 # for the caller
choose_toolchain() {
    [ "$(kernel_setting "$2" RUST)" = y ] ||
        fail "kernel $1 was built without Rust (CONFIG_RUST)." \
            "boot a kernel that has it, such as Debian's backports kernel, or count without the module: gpmu --direct stat"
    if [ "$(kernel_setting "$2" CC_IS_CLANG)" = y ]; then
        KERNEL_CC=clang
    else
        KERNEL_CC=$(kernel_setting "$2" CC_VERSION_TEXT | cut -d ' ' -f 1)
    fi
    choose_rustc "$1" "$(kernel_setting "$2" RUSTC_VERSION_TEXT)"
    choose_bindgen
}
