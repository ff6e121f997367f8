//! `--from`, `--to`, `--kernel` and `--gpu` choose a part of a capture.

use serde_json::json;

use crate::common::{
    Tree, assert_contains, assert_lacks, assert_near, column, data_file, find_row, integer_sum,
    number, parse_json, rows_of, rows_where, run_line, run_ok, stderr_of, stdout_of, sum, words,
};

const VERSIONS: [&str; 2] = ["version-1.gpmu", "version-2.gpmu"];

#[test]
fn two_ranges_that_meet_have_each_dispatch_and_each_count_once() {
    for file in VERSIONS.map(data_file) {
        let calls = |part: &str| integer_sum(&rows_of(&format!("kernels {file} {part}")), "calls");
        let waves = |part: &str| {
            let samples = rows_of(&format!("export {file} --table samples --to json {part}"));
            sum(&rows_where(&samples, "name", "sq_waves"), "value")
        };

        assert!(calls("--to 70ms") > 0 && calls("--from 70ms") > 0);
        assert_eq!(calls("--to 70ms") + calls("--from 70ms"), calls(""));
        assert!(waves("--to 70ms") > 0.0 && waves("--from 70ms") > 0.0);
        assert_eq!(waves("--to 70ms") + waves("--from 70ms"), waves(""));
    }
}

#[test]
fn a_chosen_kernel_gets_the_counts_that_it_has_among_all_even_after_an_export() {
    for file in VERSIONS.map(data_file) {
        let tree = Tree::new();
        let part = tree.at("part.gpmu");
        run_ok(&["export", &file, "-k", "^transpose", "-o", &part]);
        let all = rows_of(&format!("kernels {file} -m waves"));
        let expected = find_row(&all, "name", "transpose");

        for input in [format!("{file} --kernel ^transpose"), part] {
            let chosen = rows_of(&format!("kernels {input} -m waves"));

            assert_eq!(column(&chosen, "name"), json!(["transpose"]));
            assert_near(
                number(&chosen[0]["value"]),
                number(&expected["value"]),
                1e-6,
            );
            assert_eq!(chosen[0]["status"], expected["status"]);
        }
    }
}

#[test]
fn every_command_takes_the_same_choices() {
    let tree = Tree::new();
    let file = tree.at("trace.csv");
    let trace = "Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp
Agent 4,early,1000000000,1000001000
Agent 4,middle,2000000000,2000001000
Agent 5,late,3000000000,3000001000\n";
    tree.write("trace.csv", trace);
    for command in ["report", "kernels", "export", &format!("diff {file}")] {
        for (part, wanted) in [
            ("--to 0.5s", "early"),
            ("--from 500ms --to 1.5s", "middle"),
            ("--from 2s", "late"),
            ("-k ^m", "middle"),
            ("--gpu 5", "late"),
            ("--gpu 1", "late"),
            ("--gpu 0 --from 1s", "middle"),
        ] {
            let text = stdout_of(&format!("--format json {command} {file} {part}"));

            let names = ["early", "middle", "late"].into_iter();
            let found = Vec::from_iter(names.filter(|name| words_of(&text).contains(name)));
            assert_eq!(found, [wanted], "{command} {part}: {text}");
        }
    }
}

fn words_of(text: &str) -> Vec<&str> {
    text.split(|character: char| !character.is_alphabetic())
        .collect()
}

#[test]
fn a_gpu_is_chosen_with_its_counters() {
    let tree = Tree::new();
    let file = tree.at("two.gpmu");
    let line = format!("--sim 2xgfx1201 record -o {file} gpmu sim app --steps 1 --gpu 1");
    run_ok(&words(&line));

    let both = rows_of(&format!("kernels {file} --by gpu -m waves"));
    let second = rows_of(&format!("kernels {file} --by gpu -m waves --gpu 1"));
    let first = run_line(&format!("--format json report {file} --gpu 0"));

    assert_eq!(second, rows_where(&both, "gpu", "amdgpu_pmu_1"));
    assert_lacks(parse_json(&first), "gemm");
}

#[test]
fn a_choice_that_leaves_nothing_is_an_error_that_says_what_there_is() {
    let file = data_file("version-2.gpmu");
    for (part, wanted) in [
        ("--from 1h", "--from"),
        ("--from 2s --to 1s", "--from"),
        ("-k nothing", "nothing"),
        ("-k nothing --gpu 0", "in the chosen part of"),
        ("-k (", "unclosed group"),
        ("--gpu 3", "amdgpu_pmu"),
    ] {
        let line = format!("kernels {file} {part}");

        assert!(!run_line(&line).status.success(), "{part}");
        assert_contains(stderr_of(&line), wanted);
    }
}

#[test]
fn a_lack_of_a_part_is_not_called_a_lack_of_the_capture() {
    let file = data_file("version-2.gpmu");

    let of_part = stderr_of(&format!("kernels {file} --from 70ms --to 70.001ms"));

    assert_contains(
        of_part,
        &format!("the chosen part of {file} has no kernels"),
    );
}
