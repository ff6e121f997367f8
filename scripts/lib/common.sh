# shellcheck shell=bash
# Helpers shared by the scripts that set up and use the toolchain root.

CHECKOUT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${GPMU_CACHE:-/var/cache/gpmu}
ROOT=$CACHE/root
WORK=$CACHE/work
ROOT_SETTINGS=()
# The commit that programs and files may depend on.
# shellcheck disable=SC2034 # for the scripts that use these helpers
RELEASED=9bdae66

say() { printf '==> %s\n' "$*" >&2; }
die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# Starts the calling script again through sudo, so that the password is asked for once.
become_root() {
    [ "$(id -u)" -ne 0 ] || return 0
    command -v sudo >/dev/null || die "this needs root, and sudo is not installed; run it as root"
    local name settings=()
    for name in $(compgen -e); do
        case $name in
        GPMU_* | CI | *_proxy | *_PROXY) settings+=("$name=${!name}") ;;
        esac
    done
    exec sudo env "${settings[@]}" "$0" "$@"
}

# step TITLE COMMAND...: runs a long command quietly. It shows the last line of the output
# every 20 seconds, and the end of the log on failure.
step() {
    local title=$1 log pid started=$SECONDS shown=$SECONDS
    shift
    log=$(mktemp)
    say "$title"
    IN_STEP=1 "$@" >>"$log" 2>&1 </dev/null &
    pid=$!
    # A background job of a script ignores Ctrl-C, so pass it on.
    trap 'kill "$pid" 2>/dev/null; rm -f "$log"; exit 130' INT TERM
    while kill -0 "$pid" 2>/dev/null; do
        sleep 0.2
        if ((SECONDS - shown >= 20)); then
            shown=$SECONDS
            printf '    %3d s  %.90s\n' $((SECONDS - started)) "$(tail -n 1 "$log")" >&2
        fi
    done
    trap - INT TERM
    if ! wait "$pid"; then
        tail -n 60 "$log" >&2
        die "failed: $title (the whole log is in $log)"
    fi
    rm -f "$log"
}

# together COMMAND...: runs functions at once, and fails if any does. The output of each is shown
# when it ends, or within a `step` as it comes.
together() {
    local name pid pids=() status=0
    for name in "$@"; do
        (
            [ -z "${IN_STEP:-}" ] || { "$name" </dev/null; exit; }
            log=$(mktemp)
            trap 'cat "$log"; rm -f "$log"' EXIT
            # The function needs a subshell. Otherwise an `exit` in it would run the trap while the
            # output still goes to the log.
            ("$name") >"$log" 2>&1 </dev/null
        ) &
        pids+=($!)
    done
    trap 'pkill -P "$(IFS=, && echo "${pids[*]}")"; exit 130' INT TERM
    for pid in "${pids[@]}"; do wait "$pid" || status=1; done
    trap - INT TERM
    return $status
}

# in_root [BWRAP_OPTION... --] COMMAND...: runs a command in the toolchain root.
# The checkout is /src and read-only; build products go to /build.
in_root() {
    local extra=() name
    if [[ $1 == --* ]]; then
        while [ "$1" != -- ]; do
            extra+=("$1")
            shift
        done
        shift
    fi
    for name in $(compgen -e); do
        case $name in
        GPMU_* | CI | TERM | *_proxy | *_PROXY) extra=(--setenv "$name" "${!name}" "${extra[@]}") ;;
        esac
    done
    mkdir -p "$WORK"
    bwrap --die-with-parent --unshare-pid --bind "$ROOT" / --dev /dev --proc /proc --ro-bind /sys /sys \
        --perms 1777 --tmpfs /tmp --dev-bind-try /dev/kvm /dev/kvm \
        --ro-bind-try /etc/resolv.conf /etc/resolv.conf --ro-bind-try /etc/hosts /etc/hosts \
        --ro-bind-try /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt \
        --ro-bind "$CHECKOUT" /src --bind "$WORK" /build --chdir /src --clearenv \
        --setenv PATH /usr/sbin:/usr/bin --setenv HOME /build --setenv LC_ALL C.UTF-8 \
        --setenv CARGO_HOME /build/cargo --setenv CARGO_TARGET_DIR /build/target \
        --setenv DEBIAN_FRONTEND noninteractive "${ROOT_SETTINGS[@]}" "${extra[@]}" "$@"
}
