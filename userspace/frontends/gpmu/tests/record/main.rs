//! `gpmu record`, the file that it writes, and the commands that read that file.

#[path = "../common/mod.rs"]
mod common;

mod compiled;
mod file;
mod modes;
mod parts;
mod simulated;

/// What a stand-in for rocprofv3 writes: one dispatch of 250 ns, which with `--pmc` has 64 waves.
const ONE_DISPATCH: &str = r#"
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
"#;

/// Writes that stand-in, and returns its path.
fn rocprofv3(tree: &common::Tree) -> String {
    let script = common::stand_ins::rocprofv3_script(ONE_DISPATCH);
    tree.script("rocprofv3", &script)
}
