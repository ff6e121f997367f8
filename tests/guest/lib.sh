# shellcheck shell=bash
# What the guest tests share. A test is a function named test_*; `run_tests` runs those of its file.

# shellcheck disable=SC2034 # for the tests
{
    POLL_NS=10000000
    PMUS=/sys/bus/event_source/devices
    # This workload gives the four engines of a gfx1201 3200, 6400, 9600 and 12800 waves.
    UNEVEN=(gpmu sim run --waves 32000 --se-weights "1,2,3,4")
}

fail() {
    echo "$*" >&2
    exit 1
}

# equal ACTUAL EXPECTED
equal() { [ "$1" = "$2" ] || fail "got '$1', expected '$2'"; }

# contains TEXT PART
contains() { [[ $1 == *"$2"* ]] || fail "'$2' is not in: $1"; }

# logged TEXT: the kernel must have logged TEXT since the test began.
logged() { contains "$(dmesg)" "$1"; }

# holds CONDITION: an expression in awk must be true.
holds() { awk "BEGIN { exit !($1) }" || fail "this does not hold: $1"; }

# note TEXT: adds a figure to the test's line of output.
note() { echo "$*" >>/tmp/notes; }

# refused TEXT COMMAND...: the command must fail, and print TEXT.
refused() {
    local output
    if output=$("${@:2}" 2>&1); then fail "'${*:2}' succeeded: $output"; fi
    contains "$output" "$1"
}

# eventually COMMAND...: repeats the command, which must succeed within 20 seconds. In a loaded guest
# one try can take many seconds and end with a stale answer, so each is judged by when it began.
eventually() {
    local began=$SECONDS end=$((SECONDS + 20))
    until "$@" >/dev/null 2>&1; do
        ((began < end)) || fail "timed out waiting for: $*"
        sleep 0.05
        began=$SECONDS
    done
}

agent_pid() { pgrep -f '^/usr/bin/gpmu agent$'; }
agent_is_gone() { ! agent_pid; }
start_agent() { setsid -f /usr/libexec/amdgpu_pmu/start-agent; }

unload() {
    [ ! -d /sys/module/amdgpu_pmu ] || eventually rmmod amdgpu_pmu
    eventually agent_is_gone
}

# load GPUS [PARAMETER...]: loads the module afresh. $SETTINGS is added to the agent's configuration.
load() {
    unload
    printf 'simulate = ["%s"]\n%s\n' "$1" "${SETTINGS:-}" >/etc/gpmu/agent.toml
    modprobe amdgpu_pmu "${@:2}"
}

# events TERMS...: prints perf's -e arguments for these events of the first PMU, one on each line.
events() { printf -- '-e\namdgpu_pmu/%s/\n' "$@"; }

# counts PERF_STAT_ARGUMENT...: prints the counts of a perf stat on one line.
counts() {
    local file
    file=$(mktemp)
    perf stat -x ';' -o "$file" "$@" >&2
    awk -F ';' 'NF > 2 { printf "%s%s", separator, $1; separator = " " }' "$file"
}

# json FILTER GPMU_ARGUMENT...: prints a jq query of gpmu's output.
json() { gpmu --format json "${@:2}" | jq -r "$1"; }

# hold NAME PERF_STAT_ARGUMENT...: starts a perf stat that counts until `release NAME`.
hold() {
    rm -f "/tmp/$1".*
    mkfifo "/tmp/$1.fifo"
    perf stat -a -x ';' -o "/tmp/$1.csv" "${@:2}" sh -c ": >/tmp/$1.ready; read -r _ </tmp/$1.fifo" &
    echo $! >"/tmp/$1.pid"
}

# held NAME: waits until that perf stat has opened its events.
held() { eventually test -e "/tmp/$1.ready"; }

# release NAME: ends that perf stat.
release() {
    echo >"/tmp/$1.fifo"
    wait "$(cat "/tmp/$1.pid")"
}

# field N NAME: prints column N of what the perf stat NAME printed.
field() { awk -F ';' -v n="$1" 'NF > 2 { printf "%s%s", separator, $n; separator = " " }' "/tmp/$2.csv"; }

# scrape TEXT: prints the lines of the exporter's page that start with TEXT.
scrape() { busybox wget -q -O - http://127.0.0.1:9741/metrics | grep "^$1"; }

# The simulator notes each access that could hang a real GPU. No test may cause one.
no_violations() {
    if agent_pid >/dev/null && gpmu sim status >/dev/null 2>&1; then
        equal "$(json '[.[].violations | values] | join("; ")' sim status)" ""
    fi
}

in_guest() { [ -x /guest/run ]; }

# Runs each test in a subshell, and prints a line for it. With $ONLY set, runs only the tests that
# have that text in their names.
run_tests() {
    local name status failed=0 passed=0
    while read -r name; do
        [[ $name == *${ONLY:-}* ]] || continue
        ! in_guest || dmesg -C
        : >/tmp/notes
        (
            set -e -o pipefail
            shopt -s inherit_errexit
            trap 'jobs -p | xargs -r kill 2>/dev/null' EXIT
            "$name"
            ! in_guest || no_violations
        ) >/tmp/test.log 2>&1 </dev/null
        status=$?
        if [ "$status" -eq 0 ]; then
            passed=$((passed + 1))
            echo "ok    ${name#test_}$(sed 's/^/; /' /tmp/notes | tr -d '\n')"
        else
            failed=$((failed + 1))
            echo "FAIL  ${name#test_}"
            { tail -n 40 /tmp/test.log && in_guest && dmesg | tail -n 15; } | sed 's/^/      /'
        fi
    done < <(grep -o -E '^test_[a-z0-9_]+' "$0")
    echo "$passed passed, $failed failed"
    [ "$failed" -eq 0 ] && [ "$passed" -gt 0 ]
}
