//! `gpmu record`, the file that it writes, and the commands that read that file.

#[path = "../common/mod.rs"]
mod common;

mod compiled;
mod file;
mod modes;
mod parts;
mod simulated;

/// A stand-in for rocprofv3's kernel trace and counters. It notes its arguments, runs the program,
/// and writes one dispatch of 250 ns. With `--pmc`, that dispatch has 64 waves.
const ROCPROFV3: &str = r#"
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

cat >"$out/7_kernel_trace.csv" <<END
Kind,Agent_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp
KERNEL_DISPATCH,Agent 1,1,"scale(float*)",100,350
END
if [ -n "$counters" ]; then
    cat >"$out/7_counter_collection.csv" <<END
Agent_Id,Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value
Agent 1,1,"scale(float*)",SQ_WAVES,64
END
fi
exit $status
"#;
