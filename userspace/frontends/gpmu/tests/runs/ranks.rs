//! The ranks of a job, and which of them the others wait for.

use serde_json::json;

use crate::common::*;
use crate::finding_kinds;
use crate::trace::{GEMM, Trace};

const STEPS: u64 = 12;
const STEP_US: u64 = 1000;

/// Each step computes for as long as `compute_us` says, and then is in an all-reduce to its end.
fn rank(number: u32, clock_offset_us: u64, compute_us: impl Fn(u64) -> u64) -> Trace {
    let mut trace = Trace::default();
    trace.rank = Some(number);
    trace.clock_offset_us = clock_offset_us;
    for step in 0..STEPS {
        let start = step * STEP_US;
        let arrival = start + compute_us(step);
        trace.kernel(GEMM, start..arrival);
        trace.all_reduce("[0, 1, 2]", arrival..start + STEP_US);
    }
    trace
}

fn folder_of(ranks: &[Trace]) -> Tree {
    let tree = Tree::new();
    for (position, trace) in ranks.iter().rev().enumerate() {
        trace.save(&tree, &format!("host_{position}.pt.trace.json"));
    }
    tree
}

#[test]
fn the_slowest_rank_is_found_whatever_the_clocks_of_the_machines() {
    for clock_offset_us in [0, 700, 3_000_000] {
        let job = folder_of(&[
            rank(0, 0, |_| 500),
            rank(1, 0, |_| 900),
            rank(2, clock_offset_us, |_| 600),
        ]);

        let gpus = rows(&["breakdown", job.root()]);

        assert_eq!(column(&gpus, "rank"), json!([0, 1, 2]));
        assert_eq!(column(&gpus, "slowest"), json!([false, true, false]));
        let waited_ns = [400_000 * STEPS, 0, 300_000 * STEPS];
        assert_eq!(column(&gpus, "waited_ns"), json!(waited_ns));
        assert_eq!(gpus[1]["delayed_others_ns"], 700_000 * STEPS);
        let report = json_report(job.root());
        let straggler = find_row(array(&report["findings"]), "kind", "straggler");
        assert_contains(&straggler["title"], "rank 1");
    }
}

#[test]
fn ranks_that_take_turns_at_being_late_have_no_straggler() {
    let late_in_turn = |number: u32| {
        rank(number, 0, |step| {
            if step % 3 == u64::from(number) {
                900
            } else {
                500
            }
        })
    };
    let job = folder_of(&[0, 1, 2].map(late_in_turn));

    assert_eq!(finding_kinds(job.root()), ["communication-bound"]);
}

#[test]
fn the_collectives_of_unrelated_runs_are_not_paired() {
    let mut other = Trace::default();
    other.rank = Some(1);
    for step in 0..STEPS {
        let start = 50_000 + step * step * 700;
        other.all_reduce("[0, 1, 2]", start..start + 300);
    }
    let job = folder_of(&[rank(0, 0, |_| 500), other]);

    let gpus = rows(&["breakdown", job.root()]);
    let text = stdout(&run_ok(&["breakdown", job.root()]));

    assert_eq!(column(&gpus, "waited_ns"), json!([null, null]));
    assert_contains(text, "24 end with none on the other GPUs");
}

#[test]
fn a_rank_can_be_chosen() {
    let job = folder_of(&[rank(0, 0, |_| 500), rank(1, 0, |_| 900)]);

    let gpus = rows(&["breakdown", "--gpu", "rank 1", job.root()]);

    assert_eq!(column(&gpus, "compute_ns"), json!([900_000 * STEPS]));
}

#[test]
#[ignore = "needs GPMU_PYTHON"]
fn the_manuals_query_finds_the_slow_rank_in_parquet() {
    const RUN_QUERY: &str = "
import duckdb, os, sys
os.chdir(sys.argv[1])
print(duckdb.sql(sys.argv[2]).fetchall()[0])";
    let manual = std::fs::read_to_string(checkout("docs/python.md")).unwrap();
    let (_, rest) = manual.split_once("```sql").unwrap();
    let (query, _) = rest.split_once("```").unwrap();
    let tree = Tree::new();
    for (number, compute_us) in [(0, 500), (1, 900), (2, 600)] {
        let input = rank(number, 0, |_| compute_us).save(&tree, &format!("{number}.json"));
        let folder = tree.at(&format!("tables/{number}")) + "/";
        run_ok(&["export", &input, "--to", "parquet", "-o", &folder]);
    }

    let first_row = python(RUN_QUERY, &[tree.root(), query]);

    assert_eq!(first_row.trim(), format!("('{GEMM}', 1, 4.8)"));
}
