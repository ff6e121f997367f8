//! Shell scripts that stand in for the programs that need a GPU.
//!
//! A script reports what it saw in files beside itself, such as `radv.variables` beside `radv`.

use super::{GPMU, Tree};

/// A stand-in for a Vulkan program on RADV, for captures with waves, which the shim cannot make.
///
/// `radv CAPTURE COUNT [ARGUMENT]` submits or presents `COUNT` times. Where RADV would save a
/// capture, it copies the file `CAPTURE` and prints RADV's message.
pub const RADV: &str = r#"
env | grep -E '^(MESA_VK|RADV)_' | sort >"$0.variables"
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
    sleep 0.02
done
"#;

/// The start of a stand-in for rocprofv3, which treats its arguments as the real one does.
///
/// The stand-in is of the release in the file `rocprofv3.release`, such as `7.0`, or else of the
/// newest. It refuses a flag that this release lacks. Each run writes its arguments to
/// `rocprofv3.arguments`, one on a line, and appends them as one line to `rocprofv3.runs`.
///
/// It then runs the program. What follows finds its status in `$status`, the folder of `-d` in
/// `$out`, and what all files begin with in `$prefix`.
const ROCPROFV3: &str = r#"
release=$(cat "$0.release" 2>/dev/null || echo 10.1)
number=$((${release%.*} * 100 + ${release#*.}))
flags='--kernel-trace --memory-copy-trace --marker-trace --hip-runtime-trace --output-format --pmc'
flags="$flags --kernel-include-regex --kernel-iteration-range"
if [ $number -ge 700 ]; then
    flags="$flags --version --att --att-target-cu --att-buffer-size --att-shader-engine-mask"
    flags="$flags --att-activity --att-perfcounter-ctrl --att-perfcounters --att-gpu-index"
fi
[ $number -lt 701 ] || flags="$flags --attach --attach-duration-msec"
[ $number -lt 713 ] || flags="$flags --att-perfcounter-target-only"
if [ $number -ge 714 ]; then
    flags="$flags --attach-sync-output"
    flags="$flags --spm --spm-beta-enabled --spm-sample-interval --spm-sample-interval-unit"
fi
if [ "$1" = --help ]; then
    echo "usage: rocprofv3 $flags"
    exit
elif [ "$1" = --version ]; then
    [ $number -lt 700 ] || echo "    rocm_version: $release.0"
    exit
fi

printf '%s\n' "$@" >"$0.arguments"
echo "$*" >>"$0.runs"
name=%hostname%/%pid% format=rocpd counters= is_traced= matches=yes
while [ $# -gt 0 ] && [ "$1" != -- ]; do
    case $1 in
    -d) out=$2 ;;
    -o) name=$2 ;;
    --output-format) format=$2 ;;
    --kernel-trace) is_traced=yes ;;
    --kernel-include-regex=nothing) matches= ;;
    [A-Z]*_*) counters="$counters $1" ;;
    --*)
        case " $flags " in
        *" ${1%%=*} "*) ;;
        *) echo "rocprofv3: error: unrecognized arguments: $1" >&2 && exit 2 ;;
        esac
        ;;
    esac
    shift
done
status=0
if [ $# -gt 0 ]; then
    shift
    "$@"
    status=$?
elif [ -e "$0.cannot-attach" ]; then
    echo 'RuntimeError: Calling attach returned non-zero status 1' >&2
    exit 1
fi
# The real one writes from inside the program, so one that is killed leaves nothing.
[ $status -lt 128 ] && [ -n "$matches" ] || exit $status
prefix=$out/$(echo "$name" | sed "s/%hostname%/node1/; s/%pid%/$$/")
mkdir -p "${prefix%/*}"
"#;

/// Returns a stand-in for rocprofv3 that runs the program, and then the script `deliver`.
pub fn rocprofv3_script(deliver: &str) -> String {
    format!("{ROCPROFV3}{deliver}\nexit $status\n")
}

/// Writes a stand-in for rocprofv3, and returns its path.
///
/// With `--att`, it writes gpmu's sample as the thread trace: the streams under the prefix, and the
/// decoded folder directly in the output folder. Otherwise it writes one dispatch of 250 ns, with
/// 32 KiB of LDS that is set at launch, for which each counter is 64.
pub fn rocprofv3(tree: &Tree) -> String {
    let deliver = r#"
if grep -q -x -e --att "$0.arguments"; then
    "$gpmu" trace sample "$out" -f --rounds 1
    for file in "$out"/synthetic_*; do
        mv "$file" "${prefix}_${file##*/synthetic_}"
    done
    exit $status
fi
[ "$format" = json ] || exit $status

names= records= id=0
for counter in $counters; do
    id=$((id + 1))
    names="$names${names:+,}{\"id\": {\"handle\": $id}, \"name\": \"$counter\"}"
    records="$records${records:+,}{\"counter_id\": {\"handle\": $id}, \"value\": 64}"
done
# Each run comes later than the one before.
start=$(($(wc -l <"$0.runs") * 1000))
dispatch="{\"start_timestamp\": $start, \"end_timestamp\": $((start + 250)), \"dispatch_info\": {
    \"agent_id\": {\"handle\": 9}, \"kernel_id\": 1, \"dispatch_id\": 1,
    \"group_segment_size\": 32768, \"workgroup_size\": {\"x\": 256, \"y\": 1, \"z\": 1},
    \"grid_size\": {\"x\": 4096, \"y\": 1, \"z\": 1}}}"
counted=
[ -z "$counters" ] || counted="{\"dispatch_data\": $dispatch, \"records\": [$records]}"
cat >"${prefix}_results.json" <<END
{"rocprofiler-sdk-tool": [{
  "metadata": {"pid": $$},
  "counters": [$names],
  "kernel_symbols": [
    {"kernel_id": 1, "kernel_name": "_Z5scalePf.kd", "formatted_kernel_name": "scale(float*)",
     "arch_vgpr_count": 8, "accum_vgpr_count": 0, "sgpr_count": 16}],
  "callback_records": {"counter_collection": [$counted]},
  "buffer_records": {"kernel_dispatch": [${is_traced:+$dispatch}]}
}]}
END
"#;
    let script = rocprofv3_script(&format!("gpmu={GPMU}{deliver}"));
    tree.script("rocprofv3", &script)
}
