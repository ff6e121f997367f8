//! The sums by class of instruction, and the order and number of the rows of `stats`.

use serde_json::{Value, json};

use crate::common::{
    Tree, assert_near, column, corpus_file, find_row, integer_sum, number, rows_of, string, sum,
};
use crate::{trace, write_sample};

const COSTS: [&str; 4] = ["hits", "latency", "stall", "idle"];

#[test]
#[ignore = "needs the corpus"]
fn a_class_is_the_sum_of_rocprofv3s_figures_for_its_mnemonics() {
    let input = corpus_file("traces/ui_only/gfx950_flydsl_flash_attn");
    let instructions = trace(&format!("stats {input}"));

    let classes = trace(&format!("stats {input} --by class"));

    for (class, prefix) in [
        ("nop", "s_nop"),
        ("barrier", "s_barrier"),
        ("matrix", "v_mfma"),
        ("lds", "ds_"),
    ] {
        let mut members = instructions.clone();
        members.retain(|row| string(&row["text"]).starts_with(prefix));
        let row = find_row(&classes, "class", class);
        for cost in COSTS {
            assert_eq!(row[cost], integer_sum(&members, cost), "{class} {cost}");
        }
    }
    for cost in COSTS {
        assert_eq!(sum(&classes, cost), sum(&instructions, cost), "{cost}");
    }
    assert_near(sum(&classes, "stall_percent"), 100.0, 1e-6);
}

#[test]
fn a_wait_belongs_to_the_class_of_what_is_in_flight() {
    let tree = Tree::new();
    tree.write(
        "stats_ui_output.csv",
        "CodeObj,Vaddr,Instruction,Hitcount,Latency,Stall,Idle,Source\n\
         1,0,\"s_load_dword s0, s[0:1], 0x0\",1,4,0,0,\n\
         1,8,s_waitcnt vmcnt(0) lgkmcnt(0),1,100,100,0,\n\
         1,12,\"ds_read_b32 v0, v1\",1,4,0,0,\n\
         1,20,s_waitcnt lgkmcnt(0),1,30,30,0,\n\
         1,24,\"global_load_dword v0, v1, s[0:1]\",1,4,0,0,\n\
         1,32,\"ds_read_b32 v2, v1\",1,4,0,0,\n\
         1,40,s_waitcnt vmcnt(0) lgkmcnt(0),1,900,900,0,\n",
    );

    let classes = trace(&format!("stats {} --by class --top 3", tree.root()));

    assert_eq!(
        column(&classes, "class"),
        json!(["vmem_wait", "smem_wait", "lds_wait"])
    );
    assert_eq!(column(&classes, "stall"), json!([900, 100, 30]));
}

#[test]
fn top_keeps_the_costliest_rows_by_the_key_of_sort() {
    let tree = Tree::new();
    let sample = write_sample(&tree, "");
    for by in ["instruction", "source", "class"] {
        for cost in COSTS {
            let mut all = trace(&format!("stats {sample} --by {by}"));
            // A line has no cost of its own if only inlined code stands on it.
            all.retain(|row| !row[cost].is_null());
            all.sort_by(|a, b| number(&b[cost]).total_cmp(&number(&a[cost])));

            let top = trace(&format!("stats {sample} --by {by} --sort {cost} --top 3"));

            assert_eq!(column(&top, cost), column(&all[..3], cost), "{by} {cost}");
        }
    }
}

/// Writes the totals of a wave that waits for two loads, and returns their folder.
fn write_waits(tree: &Tree, stalls: [u32; 2]) -> &str {
    let [first, second] = stalls;
    tree.write(
        "stats_ui_output.csv",
        format!(
            "CodeObj,Vaddr,Instruction,Hitcount,Latency,Stall,Idle,Source\n\
             1,0,\"global_load_dword v0, v1, s[0:1]\",1,4,0,0,\n\
             1,8,\"global_load_dword v2, v1, s[2:3]\",1,4,0,0,\n\
             1,16,s_waitcnt vmcnt(1),1,{first},{first},0,\n\
             1,20,s_waitcnt vmcnt(0),1,{second},{second},0,\n\
             1,24,s_endpgm,1,4,0,0,\n"
        ),
    );
    tree.root()
}

#[test]
fn diff_sums_the_changes_of_the_instructions_by_class() {
    let before_tree = Tree::new();
    let after_tree = Tree::new();
    let before = write_waits(&before_tree, [900, 700]);
    let after = write_waits(&after_tree, [100, 200]);
    let change = |rows: &[Value]| sum(rows, "stall_change");

    let classes = rows_of(&format!("diff {before} {after} --by class"));
    let instructions = rows_of(&format!("diff {before} {after}"));

    assert_eq!(classes[0]["class"], "vmem_wait");
    assert_eq!(change(&classes[..1]), -1300.0);
    assert_near(change(&classes), change(&instructions), 1e-6);
}
