//! Programs that behave as those which need a GPU.

use super::{GPMU, Tree};

/// As RADV: `radv CAPTURE COUNT` submits or presents so often, and says where each capture is.
pub const RADV: &str = r#"env | grep -E '^(MESA_VK|RADV)_' | sort >"$0.variables"; echo $$ >"$0.pid"; printf '%s\n' "$3" >"$0.argument"
[ "$MESA_VK_TRACE" != rgp ] || echo 'radv: Thread trace support is enabled (initial buffer size: 32 MiB)' >&2
save() { file=${0%/*}/radv_2026.01.01_00.00.00_$2.rgp; cp "$1" "$file"; echo "RGP capture saved to '$file'" >&2; }
for n in $(seq "$2"); do
    if [ "$MESA_VK_TRACE_PER_SUBMIT" = true ]; then save "$1" "submit$n"; elif rm "$MESA_VK_TRACE_TRIGGER" 2>/dev/null; then save "$1" "frame$n"; fi
    echo "$n" >"$0.count"; sleep 0.02
done"#;

/// As rocprofv3, with the sample for its trace.
pub fn rocprofv3(tree: &Tree) -> String {
    let script = format!(
        r#"printf '%s\n' "$@" >"$0.arguments"
while [ $# -gt 0 ] && [ "$1" != -- ]; do [ "$1" != -d ] || out=$2; [ "$1" != --kernel-include-regex=nothing ] || exit 0; shift; done
[ $# -eq 0 ] || {{ shift; "$@"; }}
{GPMU} trace sample "$out" -f --rounds 1"#
    );
    tree.script("rocprofv3", &script)
}
