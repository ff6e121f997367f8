//! Shell scripts that stand in for the programs that need a GPU.
//!
//! A script reports what it saw in files beside itself, such as `radv.pid` beside `radv`.

use super::{GPMU, Tree};

/// A stand-in for a Vulkan program on RADV.
///
/// `radv CAPTURE COUNT [ARGUMENT]` submits or presents `COUNT` times. Where RADV would save a
/// capture, it copies the file `CAPTURE` and prints RADV's message.
pub const RADV: &str = r#"
env | grep -E '^(MESA_VK|RADV)_' | sort >"$0.variables"
echo $$ >"$0.pid"
printf '%s\n' "$3" >"$0.argument"
if [ "$MESA_VK_TRACE" = rgp ]; then
    echo 'radv: Thread trace support is enabled (initial buffer size: 32 MiB)' >&2
fi

save() {
    file=${0%/*}/radv_2026.01.01_00.00.00_$2.rgp
    cp "$1" "$file"
    echo "RGP capture saved to '$file'" >&2
}

for n in $(seq "$2"); do
    if [ "$MESA_VK_TRACE_PER_SUBMIT" = true ]; then
        save "$1" "submit$n"
    elif rm "$MESA_VK_TRACE_TRIGGER" 2>/dev/null; then
        save "$1" "frame$n"
    fi
    echo "$n" >"$0.count"
    sleep 0.02
done
"#;

/// Returns a stand-in for rocprofv3 that notes its arguments, runs the program, and then runs the
/// script `deliver`. That finds the output folder in `$out`, and `$counters` is set by `--pmc`.
pub fn rocprofv3_script(deliver: &str) -> String {
    format!(
        r#"
echo "$*" >"$0.arguments"
while [ "$1" != -- ]; do
    case $1 in
    -d) out=$2 ;;
    --pmc) counters=yes ;;
    esac
    shift
done
shift
"$@"
status=$?
{deliver}
exit $status
"#
    )
}

/// Writes a stand-in for `rocprofv3 --att`, and returns its path.
///
/// The stand-in runs the program, if there is one, and writes gpmu's sample as the thread trace.
/// With the kernel filter `nothing` it does neither.
pub fn rocprofv3(tree: &Tree) -> String {
    let script = format!(
        r#"
printf '%s\n' "$@" >"$0.arguments"
while [ $# -gt 0 ] && [ "$1" != -- ]; do
    case $1 in
    -d) out=$2 ;;
    --kernel-include-regex=nothing) exit 0 ;;
    esac
    shift
done
if [ $# -gt 0 ]; then
    shift
    "$@"
fi
{GPMU} trace sample "$out" -f --rounds 1
"#
    );
    tree.script("rocprofv3", &script)
}
